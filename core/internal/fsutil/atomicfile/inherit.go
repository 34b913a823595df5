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
func Inherit(heir, old *os.File) {
	if info, err := old.Stat(); err == nil {
		owner := info.Sys().(*syscall.Stat_t)
		if heir.Chown(int(owner.Uid), int(owner.Gid)) != nil {
			_ = heir.Chown(-1, int(owner.Gid)) // only root can give a file away
		}
	}
	names := sized(func(buffer []byte) (int, error) { return unix.Flistxattr(int(old.Fd()), buffer) })
	for name := range strings.SplitSeq(string(names), "\x00") {
		// The others under security. give the old content rights, or vouch for it.
		if name == "" || strings.HasPrefix(name, "security.") && name != "security.selinux" {
			continue
		}
		value := sized(func(buffer []byte) (int, error) { return unix.Fgetxattr(int(old.Fd()), name, buffer) })
		_ = unix.Fsetxattr(int(heir.Fd()), name, value, 0)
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
