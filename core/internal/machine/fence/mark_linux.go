package fence

import (
	"errors"

	"golang.org/x/sys/unix"
)

// A mark is an option of prctl that no kernel has, and that the fence's seccomp filter answers with
// an error of its own. Each mark has its own option, so that an inner fence keeps the marks of an outer one.
const (
	firstMarkOption = 0x686d7a00 // "hmz"
	errMarked       = unix.EOWNERDEAD
)

func markOptions(policy Policy) (options []uint32) {
	for _, mark := range policy.Marks() {
		options = append(options, uint32(firstMarkOption+mark))
	}
	return options
}

// IsSet reports whether this process is in a fence that has the mark.
func (m Mark) IsSet() bool {
	return errors.Is(unix.Prctl(firstMarkOption+int(m), 0, 0, 0, 0), errMarked)
}

// CanMark reports whether this machine's fences carry their marks.
func CanMark() bool { return hasSeccomp() }
