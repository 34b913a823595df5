// Package filelock locks files and folders against other processes, with flock(2).
// A lock lasts until every copy of its descriptor is closed, so a child can inherit one.
package filelock

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"
)

// A Mode says whether others may hold the lock at the same time.
type Mode int

// The modes of a lock.
const (
	Shared    Mode = syscall.LOCK_SH
	Exclusive Mode = syscall.LOCK_EX
)

// ErrHeld is in the error of [Try] when someone else holds the lock.
var ErrHeld error = syscall.EWOULDBLOCK

// Take waits for the lock for as long as it takes.
func Take(file *os.File, mode Mode) error {
	for {
		err := syscall.Flock(int(file.Fd()), int(mode))
		if !errors.Is(err, syscall.EINTR) {
			return os.NewSyscallError("flock", err)
		}
	}
}

// Try takes the lock only if it is free now.
func Try(file *os.File, mode Mode) error {
	return Take(file, mode|syscall.LOCK_NB)
}

// Wait waits for the lock until ctx ends. It tries once even if ctx has ended already.
func Wait(ctx context.Context, file *os.File, mode Mode) error {
	for {
		err := Try(file, mode)
		if !errors.Is(err, ErrHeld) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Open opens the lock file at path, and creates it if need be.
func Open(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
}

// Hold opens the lock file at path and waits for it alone, until ctx ends. Closing the file releases it.
func Hold(ctx context.Context, path string) (*os.File, error) {
	file, err := Open(path)
	if err != nil {
		return nil, err
	}
	if err := Wait(ctx, file, Exclusive); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
