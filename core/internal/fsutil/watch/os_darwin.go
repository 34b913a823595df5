package watch

import (
	"errors"

	"golang.org/x/sys/unix"
)

// IsLocal reports whether an open file lies on a file system whose ctimes come from this machine's clock,
// and are never out of date. Those of a network or of FUSE may be neither.
func IsLocal(fd int) bool {
	var system unix.Statfs_t
	return unix.Fstatfs(fd, &system) == nil && unix.ByteSliceToString(system.Fstypename[:]) == "apfs"
}

// HasEvents reports whether the kernel tells of changes in an open folder, which it never does on macOS.
func HasEvents(int) bool { return false }

// A Queue has no events on macOS, and always says that some were lost.
type Queue struct{}

// NewQueue returns a Queue.
func NewQueue() *Queue { return &Queue{} }

// Add fails.
func (*Queue) Add(string) (id int, err error) { return 0, errors.ErrUnsupported }

// Remove does nothing.
func (*Queue) Remove(int) {}

// Drain reports that events were lost.
func (*Queue) Drain(func(Event)) (complete bool) { return false }

// Close does nothing.
func (*Queue) Close() {}
