// Package filelock locks a file that is open already, and whose lock may be inherited with it.
package filelock

import (
	"errors"
	"os"
	"syscall"
)

// Take calls flock(2) until no signal interrupts it.
func Take(file *os.File, how int) error {
	for {
		if err := syscall.Flock(int(file.Fd()), how); !errors.Is(err, syscall.EINTR) {
			return os.NewSyscallError("flock", err)
		}
	}
}
