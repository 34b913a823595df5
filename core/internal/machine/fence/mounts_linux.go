package fence

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A readyMount is a detached mount that waits to be attached at its rule's path.
type readyMount struct {
	Rule
	fd    int
	isDir bool
}

// cover reports whether m is an empty folder that covers a hidden one.
func (m readyMount) cover() bool { return m.Access == Hidden && m.isDir }

// excused reports whether err only means that the path which m hardens has just been deleted, as
// happens to another run's scratch folder. The kernel then drops the mounts on it.
func (m readyMount) excused(err error) bool {
	if m.Hardening && errors.Is(err, unix.EINVAL) {
		_, err = os.Lstat(m.Path)
	}
	return m.Hardening && absent(err)
}

// mount makes the file system look as policy says, which must come from
// [Policy.withDevices]. What no rule covers is left for Landlock to hide, so that
// links such as /bin still lead somewhere.
func mount(policy Policy, views []View, workdir string) error {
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
	if policy.RuleFor("/").Access == Hidden {
		policy.Rules = append([]Rule{{Path: "/dev", Access: Hidden}}, policy.Rules...) // it is hidden already, but needs an empty folder to hold the devices
	}
	mounts, err := prepareMounts(policy)
	defer closeMounts(mounts)
	if err != nil {
		return err
	}
	if err := pinParents(policy, mounts); err != nil {
		return err
	}
	// Landlock alone would let the process change a file's mode, times and attributes.
	if err := restrict(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, attributesOf(Rule{Path: "/", Access: policy.RuleFor("/").Access})); err != nil {
		return fmt.Errorf("making / read-only: %w", err)
	}
	if err := attachAll(policy, mounts, workdir); err != nil {
		return err
	}
	return mountProc()
}

// attachAll attaches the mounts, makes the policy's links and any hidden workdirs in the covers, and then seals those.
func attachAll(policy Policy, mounts []readyMount, workdirs ...string) error {
	for _, m := range mounts {
		if err := m.attach(policy); err != nil && !m.excused(err) {
			return fmt.Errorf("mounting %s: %w", m.Path, err)
		}
	}
	for _, link := range policy.Links {
		link.restore()
	}
	for _, dir := range workdirs {
		if policy.RuleFor(dir).Access == Hidden {
			_ = os.MkdirAll(dir, 0o755) // if this fails, so does the change to that folder
		}
	}
	for _, m := range mounts {
		if m.cover() {
			if err := restrict(m.fd, "", unix.AT_EMPTY_PATH, unix.MOUNT_ATTR_RDONLY); err != nil && !m.excused(err) {
				return fmt.Errorf("sealing %s: %w", m.Path, err)
			}
		}
	}
	return nil
}

func closeMounts(mounts []readyMount) {
	for _, m := range mounts {
		unix.Close(m.fd)
	}
}

// prepareMounts makes a detached mount for each rule. It runs before anything is covered or made
// read-only, so that each copy has the path as the user has it.
func prepareMounts(policy Policy) (mounts []readyMount, err error) {
	for _, rule := range policy.Rules {
		if rule.Path == "/" {
			continue
		}
		source, kind, err := locate(cmp.Or(rule.From, rule.Path))
		// Skip a path that does not exist or cannot be reached. In a writable folder the latter is an error,
		// since the process could make it reachable with chmod.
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

// unopenable are the attributes with which a mount of /dev/null cannot be opened, even by root.
const unopenable = unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NODEV

func attributesOf(rule Rule) uint64 {
	switch {
	case Within(rule.Path, "/dev") && !Within(rule.Path, "/dev/shm"):
		return unix.MOUNT_ATTR_RDONLY // a read-only mount does not stop writes to a device
	case rule.Access.Writable():
		return unix.MOUNT_ATTR_NODEV
	}
	return unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NODEV
}

// pinParents makes mount points of the folders above each narrower rule, so that they cannot be renamed to take a file
// out from under its rule. The writable folder's mount then goes over these. They still forbid the rename, but a file
// can move across them as on one file system.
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
	if err := unix.MoveMount(m.fd, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH); err != nil {
		return err
	}
	if m.Path == "/dev" {
		return populateDev()
	}
	return nil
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

// makeRoom makes a mount point for each folder that the user lacks, and leaves no trace outside the fence.
func makeRoom(policy Policy) error {
	replaced := map[string]bool{}
	for _, rule := range policy.Rules {
		if !rule.Absent || policy.RuleFor(filepath.Dir(rule.Path)).Access == Hidden { // in a covered folder, attach makes the mount point
			continue
		}
		if parent := filepath.Dir(rule.Path); !replaced[parent] {
			if err := replaceWithTmpfs(parent); err != nil {
				return fmt.Errorf("making room for %s: %w", rule.Path, err)
			}
			replaced[parent] = true
		}
		if err := os.MkdirAll(rule.Path, 0o700); err != nil {
			return fmt.Errorf("making room for %s: %w", rule.Path, err)
		}
	}
	return nil
}

// restore makes the link again, in the mount that covers its folder. It ignores failure: another fence with
// the same layer may have made the link already, or an agent may have put something else there.
func (l Link) restore() {
	dir := filepath.Dir(l.At)
	fd, _, err := locate(dir)
	if absent(err) && os.MkdirAll(dir, 0o755) == nil {
		fd, _, err = locate(dir)
	}
	if err == nil {
		_ = unix.Symlinkat(l.To, fd, filepath.Base(l.At))
		unix.Close(fd)
	}
}

// locate returns an O_PATH descriptor for path, and its S_IFMT kind. It follows no link, because an
// agent could have planted one since the policy was made, to move a rule where it likes.
func locate(path string) (fd int, kind uint32, err error) {
	fd, err = unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if errors.Is(err, unix.ELOOP) {
		return 0, 0, fmt.Errorf("%s leads through a link; name the path that it leads to", path)
	}
	var stat unix.Stat_t
	if err == nil {
		err = unix.Fstat(fd, &stat)
	}
	if err != nil {
		return 0, 0, fmt.Errorf("%s: %w", path, err)
	}
	return fd, stat.Mode & unix.S_IFMT, nil
}

// hasNoLink reports whether as much of a path as exists is sure to be free of links. It takes one system call.
func hasNoLink(path string) bool {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err == nil {
		unix.Close(fd)
	}
	return err == nil || absent(err)
}

func absent(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) }

// clone returns a detached copy of the mounts at and below a path.
func clone(dir int, path string, attributes uint64) (int, error) {
	const whole = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	fd, err := unix.OpenTree(dir, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|whole)
	if err != nil {
		return 0, err
	}
	return fd, restrict(fd, "", whole, attributes)
}

func restrict(dir int, path string, flags uint, attributes uint64) error {
	return unix.MountSetattr(dir, path, flags, &unix.MountAttr{Attr_set: attributes})
}

func bind(source, target string, attributes uint64) error {
	fd, err := clone(unix.AT_FDCWD, source, attributes)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.MoveMount(fd, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// emptyFolder returns a detached tmpfs.
func emptyFolder() (int, error) {
	system, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return 0, err
	}
	defer unix.Close(system)
	if err := errors.Join(unix.FsconfigSetString(system, "mode", "755"), unix.FsconfigCreate(system)); err != nil {
		return 0, err
	}
	return unix.Fsmount(system, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NODEV)
}

// names lists a folder, as far as it can be read.
func names(dir string) []string {
	folder, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer folder.Close()
	found, _ := folder.Readdirnames(0)
	return found
}

var (
	ordinaryDevices = []string{"null", "zero", "full", "random", "urandom", "tty"}
	gpuPrefixes     = []string{"nvidia", "dri", "kfd", "dxg", "accel"}
)

// withDevices returns the policy with its rules reduced to [Policy.changes]. It hides all of /dev but the ordinary
// devices and those that a rule names, because root could read any file from a raw disk. It drops the rules for /proc,
// which the fence treats on its own.
func (p Policy) withDevices() Policy {
	rules := []Rule{{Path: "/dev", Access: Hidden, Hardening: true}}
	for _, name := range names("/dev") {
		if slices.Contains(ordinaryDevices, name) || slices.ContainsFunc(gpuPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			rules = append(rules, Rule{Path: "/dev/" + name, Access: Write})
		}
	}
	for _, rule := range p.Rules {
		if !Within(rule.Path, "/proc") && !slices.Contains([]string{"/dev", "/dev/shm", "/dev/pts", "/dev/ptmx"}, rule.Path) {
			rules = append(rules, rule)
		}
	}
	p.Rules = rules
	p.Rules = p.changes()
	return p
}

// populateDev adds to an empty /dev the fence's own shared memory and terminals, and the usual links.
func populateDev() error {
	const flags = unix.MS_NOSUID
	err := errors.Join(
		os.Mkdir("/dev/shm", 0o755), unix.Mount("tmpfs", "/dev/shm", "tmpfs", flags|unix.MS_NODEV, "mode=1777"),
		os.Mkdir("/dev/pts", 0o755), unix.Mount("devpts", "/dev/pts", "devpts", flags, "newinstance,ptmxmode=0666,mode=0620"),
	)
	for name, target := range map[string]string{
		"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "/proc/self/fd/0", "stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2",
	} {
		err = errors.Join(err, os.Symlink(target, "/dev/"+name))
	}
	return err
}

// mountProc mounts a /proc that shows only the fence's processes. It is writable, because CUDA names its threads
// there. The kernel's settings in it are made read-only, since uid 0 could change them even without capabilities.
func mountProc() error {
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mounting /proc: %w", err)
	}
	if os.Geteuid() != 0 {
		return nil
	}
	for _, name := range names("/proc") {
		var stat unix.Stat_t
		path := filepath.Join("/proc", name)
		if name == "1" || unix.Lstat(path, &stat) != nil {
			continue
		}
		if kind := stat.Mode & unix.S_IFMT; kind == unix.S_IFDIR || kind == unix.S_IFREG && stat.Mode&0o222 != 0 {
			if err := bind(path, path, unix.MOUNT_ATTR_RDONLY); err != nil {
				return fmt.Errorf("making %s read-only: %w", path, err)
			}
		}
	}
	return nil
}
