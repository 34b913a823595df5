package atomicfile

import (
	"errors"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Inherit gives a file the owner, the group and the extended attributes of the one that it
// will replace, as far as this process may. ACLs are among those on Linux. Set the mode afterwards.
func Inherit(file, old *os.File) {
	if info, err := old.Stat(); err == nil {
		owner := info.Sys().(*syscall.Stat_t)
		if file.Chown(int(owner.Uid), int(owner.Gid)) != nil {
			_ = file.Chown(-1, int(owner.Gid)) // only root can give a file away
		}
	}
	names := sized(func(buffer []byte) (int, error) { return unix.Flistxattr(int(old.Fd()), buffer) })
	for name := range strings.SplitSeq(string(names), "\x00") {
		// Other security.* attributes hold capabilities or signatures of the old content, and must not pass to the new.
		if name == "" || strings.HasPrefix(name, "security.") && name != "security.selinux" {
			continue
		}
		value := sized(func(buffer []byte) (int, error) { return unix.Fgetxattr(int(old.Fd()), name, buffer) })
		_ = unix.Fsetxattr(int(file.Fd()), name, value, 0)
	}
}

// sized makes a system call that tells the size of its answer when it is given no buffer.
func sized(call func(buffer []byte) (int, error)) []byte {
	size, err := call(nil)
	if err != nil || size == 0 {
		return nil
	}
	buffer := make([]byte, size)
	size, err = call(buffer)
	if err != nil {
		return nil
	}
	return buffer[:size]
}

// Sync puts a file or a folder on the disk. It passes over a file system that cannot do that.
func Sync(file *os.File) error {
	err := file.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
