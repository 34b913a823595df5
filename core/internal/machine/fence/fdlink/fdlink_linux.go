package fdlink

import (
	"os"

	"golang.org/x/sys/unix"
)

const closedOnExec = unix.MSG_CMSG_CLOEXEC

// Pair returns the two ends of a link.
func Pair() (near, far *os.File, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(pair[0]), "link"), os.NewFile(uintptr(pair[1]), "link"), nil
}
