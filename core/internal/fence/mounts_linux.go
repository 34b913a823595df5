package fence

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A layer is a mount that is made, and waits to be put at its rule's path.
type layer struct {
	Rule
	fd    int
	isDir bool
}

// cover reports an empty folder that stands in for a hidden one.
func (l layer) cover() bool { return l.Access == Hidden && l.isDir }

// excused reports whether err only says that what l hardens has just gone, as
// another run's scratch folder does. The kernel then drops the mounts on it.
func (l layer) excused(err error) bool {
	if l.Hardening && errors.Is(err, unix.EINVAL) {
		_, err = os.Lstat(l.Path)
	}
	return l.Hardening && absent(err)
}

// mount makes the file system look as policy says, which must come from
// [Policy.withDevices]. What no rule covers is left for Landlock to hide, so that
// links such as /bin still lead somewhere.
func mount(policy Policy) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making mounts private: %w", err)
	}
	for _, graft := range policy.Grafts {
		if err := graft.attach(); err != nil {
			return fmt.Errorf("showing %s at %s: %w", graft.From, graft.At, err)
		}
	}
	layers, err := prepareLayers(policy)
	if err != nil {
		return err
	}
	if err := pinParents(policy, layers); err != nil {
		return err
	}
	// Landlock alone would leave a file's mode, times and attributes open.
	if err := restrict(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, attributesOf(Rule{Path: "/", Access: policy.RuleFor("/").Access})); err != nil {
		return fmt.Errorf("making / read-only: %w", err)
	}
	for _, l := range layers {
		if err := l.attach(policy); err != nil && !l.excused(err) {
			return fmt.Errorf("mounting %s: %w", l.Path, err)
		}
	}
	for _, l := range layers {
		if l.cover() {
			if err := restrict(l.fd, "", unix.AT_EMPTY_PATH, unix.MOUNT_ATTR_RDONLY); err != nil && !l.excused(err) {
				return fmt.Errorf("sealing %s: %w", l.Path, err)
			}
		}
		unix.Close(l.fd)
	}
	return mountProc()
}

// prepareLayers copies each path's mounts before any is covered or made read-only.
func prepareLayers(policy Policy) (layers []layer, err error) {
	if policy.RuleFor("/").Access == Hidden {
		policy.Rules = append([]Rule{{Path: "/dev", Access: Hidden}}, policy.Rules...) // no change, but it needs its cover
	}
	for _, rule := range policy.Rules {
		if rule.Path == "/" {
			continue
		}
		source, kind, err := locate(rule.Path)
		// In a writable folder, what is out of reach now could be brought back by chmod.
		if absent(err) || errors.Is(err, unix.EACCES) && policy.RuleFor(filepath.Dir(rule.Path)).Access != Write {
			continue
		} else if err != nil {
			return nil, err
		}
		l := layer{Rule: rule, isDir: kind == unix.S_IFDIR}
		switch {
		case l.cover():
			l.fd, err = emptyFolder()
		case rule.Access == Hidden:
			l.fd, err = clone(unix.AT_FDCWD, os.DevNull, unopenable)
		default:
			l.fd, err = clone(source, "", attributesOf(rule))
		}
		unix.Close(source)
		if err != nil {
			return nil, fmt.Errorf("preparing %s: %w", rule.Path, err)
		}
		layers = append(layers, l)
	}
	return layers, nil
}

// unopenable makes a copy of /dev/null refuse everyone, root too.
const unopenable = unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NODEV

func attributesOf(rule Rule) uint64 {
	switch {
	case Within(rule.Path, "/dev") && !Within(rule.Path, "/dev/shm"):
		return unix.MOUNT_ATTR_RDONLY // a device can be written to all the same
	case rule.Access == Write:
		return unix.MOUNT_ATTR_NODEV
	}
	return unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NODEV
}

// pinParents makes mount points, which cannot be renamed, of the folders above
// each narrower rule. A writable layer then goes over these mounts: they still
// count, but a file can move across them as on one file system.
func pinParents(policy Policy, layers []layer) error {
	pinned := map[string]bool{"/": true, "/dev": true}
	for _, l := range layers {
		for dir := filepath.Dir(l.Path); l.Access != Write && !pinned[dir]; dir = filepath.Dir(dir) {
			pinned[dir] = true
			if policy.RuleFor(filepath.Dir(dir)).Access != Write {
				continue
			}
			if err := bind(dir, dir, 0); err != nil && !l.excused(err) {
				return fmt.Errorf("pinning %s: %w", dir, err)
			}
		}
	}
	return nil
}

func (l layer) attach(policy Policy) error {
	target, _, err := locate(l.Path)
	if absent(err) && policy.RuleFor(filepath.Dir(l.Path)).Access == Hidden {
		if err := l.makeMountPoint(); err != nil {
			return err
		}
		target, _, err = locate(l.Path)
	}
	if err != nil {
		return err
	}
	defer unix.Close(target)
	if err := unix.MoveMount(l.fd, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH); err != nil || l.Path != "/dev" {
		return err
	}
	return furnishDev()
}

func (l layer) makeMountPoint() error {
	if l.isDir {
		return os.MkdirAll(l.Path, 0o755)
	}
	return errors.Join(os.MkdirAll(filepath.Dir(l.Path), 0o755), unix.Mknod(l.Path, unix.S_IFREG, 0))
}
