package fence

import (
	"errors"
	"os"
	"syscall"
)

// IsSet reports whether this process is in a fence that has the mark.
func (m Mark) IsSet() bool {
	_, err := os.Stat(m.Folder())
	return errors.Is(err, syscall.EPERM)
}

// CanMark reports whether this machine's fences carry their marks.
func CanMark() bool { return Probe().Seatbelt }
