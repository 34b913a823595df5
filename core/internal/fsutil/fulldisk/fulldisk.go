// Package fulldisk recognizes a full disk or a spent quota, and words the failure that ends a run for it.
package fulldisk

import (
	"errors"
	"strings"
	"syscall"

	"hmz.local/sdk/plugin/failure"
)

// Is reports whether a system call has failed for lack of space.
func Is(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// IsNamedIn reports whether a text, such as a program's output, has the system's words for lack of space.
func IsNamedIn(text string) bool {
	text = strings.ToLower(text)
	return strings.Contains(text, "no space left on device") || strings.Contains(text, "quota exceeded")
}

// Failure returns a failure of storage, which no flow can catch, so that a resume finishes the step that it cut off.
func Failure(cause error) error {
	return failure.New(failure.Storage, "the disk is full; free some space, then run hmz exec --resume (%v)", cause)
}
