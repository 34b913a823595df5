package fence

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A readyMount is made, and waits to be put at its rule's path.
type readyMount struct {
	Rule
	fd    int
	isDir bool
}

// cover reports an empty folder that stands in for a hidden one.
func (m readyMount) cover() bool { return m.Access == Hidden && m.isDir }

// excused reports whether err only says that what m hardens has just gone, as
// another run's scratch folder does. The kernel then drops the mounts on it.
func (m readyMount) excused(err error) bool {
	if m.Hardening && errors.Is(err, unix.EINVAL) {
		_, err = os.Lstat(m.Path)
	}
	return m.Hardening && absent(err)
}

// mount makes the file system look as policy says, which must come from
// [Policy.withDevices]. What no rule covers is left for Landlock to hide, so that
// links such as /bin still lead somewhere.
func mount(policy Policy, views []View) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making mounts private: %w", err)
	}
	for _, view := range views {
		if err := view.attach(); err != nil {
			return fmt.Errorf("showing the layers in %s: %w", view.Path, err)
		}
	}
	for _, graft := range policy.Grafts {
		if err := graft.attach(); err != nil {
			return fmt.Errorf("showing %s at %s: %w", graft.From, graft.At, err)
		}
	}
	if err := makeRoom(policy); err != nil {
		return err
	}
	mounts, err := prepareMounts(policy)
	if err != nil {
		return err
	}
	if err := pinParents(policy, mounts); err != nil {
		return err
	}
	// Landlock alone would leave a file's mode, times and attributes open.
	if err := restrict(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, attributesOf(Rule{Path: "/", Access: policy.RuleFor("/").Access})); err != nil {
		return fmt.Errorf("making / read-only: %w", err)
	}
	for _, m := range mounts {
		if err := m.attach(policy); err != nil && !m.excused(err) {
			return fmt.Errorf("mounting %s: %w", m.Path, err)
		}
	}
	for _, link := range policy.Links {
		link.restore()
	}
	for _, m := range mounts {
		if m.cover() {
			if err := restrict(m.fd, "", unix.AT_EMPTY_PATH, unix.MOUNT_ATTR_RDONLY); err != nil && !m.excused(err) {
				return fmt.Errorf("sealing %s: %w", m.Path, err)
			}
		}
		unix.Close(m.fd)
	}
	return mountProc()
}

// prepareMounts copies each path's mounts before any is covered or made read-only.
func prepareMounts(policy Policy) (mounts []readyMount, err error) {
	if policy.RuleFor("/").Access == Hidden {
		policy.Rules = append([]Rule{{Path: "/dev", Access: Hidden}}, policy.Rules...) // no change, but it needs its cover
	}
	for _, rule := range policy.Rules {
		if rule.Path == "/" {
			continue
		}
		source, kind, err := locate(cmp.Or(rule.From, rule.Path))
		// In a writable folder, what is out of reach now could be brought back by chmod.
		if absent(err) || errors.Is(err, unix.EACCES) && policy.RuleFor(filepath.Dir(rule.Path)).Access != Write {
			continue
		} else if err != nil {
			return nil, err
		}
		m := readyMount{Rule: rule, isDir: kind == unix.S_IFDIR}
		switch {
		case m.cover():
			m.fd, err = emptyFolder()
		case rule.Access == Hidden:
			m.fd, err = clone(unix.AT_FDCWD, os.DevNull, unopenable)
		default:
			m.fd, err = clone(source, "", attributesOf(rule))
		}
		unix.Close(source)
		if err != nil {
			return nil, fmt.Errorf("preparing %s: %w", rule.Path, err)
		}
		mounts = append(mounts, m)
	}
	return mounts, nil
}

// unopenable makes a copy of /dev/null refuse everyone, root too.
const unopenable = unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NODEV

func attributesOf(rule Rule) uint64 {
	switch {
	case Within(rule.Path, "/dev") && !Within(rule.Path, "/dev/shm"):
		return unix.MOUNT_ATTR_RDONLY // a device can be written to all the same
	case rule.Access.Writable():
		return unix.MOUNT_ATTR_NODEV
	}
	return unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NODEV
}

// pinParents makes mount points, which cannot be renamed, of the folders above
// each narrower rule. A writable mount then goes over these mounts: they still
// count, but a file can move across them as on one file system.
func pinParents(policy Policy, mounts []readyMount) error {
	pinned := map[string]bool{"/": true, "/dev": true}
	for _, m := range mounts {
		for dir := filepath.Dir(m.Path); m.Access != Write && !pinned[dir]; dir = filepath.Dir(dir) {
			pinned[dir] = true
			if policy.RuleFor(filepath.Dir(dir)).Access != Write {
				continue
			}
			if err := bind(dir, dir, 0); err != nil && !m.excused(err) {
				return fmt.Errorf("pinning %s: %w", dir, err)
			}
		}
	}
	return nil
}

func (m readyMount) attach(policy Policy) error {
	target, _, err := locate(m.Path)
	if above := policy.RuleFor(filepath.Dir(m.Path)).Access; absent(err) && (above == Hidden || above == Layered) {
		if err := m.makeMountPoint(); err != nil {
			return err
		}
		target, _, err = locate(m.Path)
	}
	if err != nil {
		return err
	}
	defer unix.Close(target)
	if err := unix.MoveMount(m.fd, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH); err != nil || m.Path != "/dev" {
		return err
	}
	return furnishDev()
}

func (m readyMount) makeMountPoint() error {
	if m.isDir {
		return os.MkdirAll(m.Path, 0o755)
	}
	if err := os.MkdirAll(filepath.Dir(m.Path), 0o755); err != nil {
		return err
	}
	err := unix.Mknod(m.Path, unix.S_IFREG, 0)
	if errors.Is(err, unix.EEXIST) {
		return nil // another fence with the same layer has just made it
	}
	return err
}
