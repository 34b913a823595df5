package socket

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

func credentials(fd int) (uid, pid int, err error) {
	cred, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return 0, 0, err
	}
	pid, _ = unix.GetsockoptInt(fd, unix.SOL_LOCAL, unix.LOCAL_PEERPID) // 0 if the peer has left
	return int(cred.Uid), pid, nil
}

// shortcut returns a short name for dir, good until release.
func shortcut(dir string) (short string, release func(), err error) {
	private, err := os.MkdirTemp("/tmp", "hmz")
	if err != nil {
		return "", nil, err
	}
	short = filepath.Join(private, "m")
	release = func() { _ = os.RemoveAll(private) }
	if err := os.Symlink(dir, short); err != nil {
		release()
		return "", nil, err
	}
	return short, release, nil
}
