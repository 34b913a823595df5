package fence

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// locate returns a handle on path, and its S_IFMT kind. It follows no link: one
// planted since the policy was made would move a rule to the planter's choice.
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
