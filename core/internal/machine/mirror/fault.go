package mirror

import (
	"errors"
	"syscall"
)

// A fault is why one name could not cross.
type fault struct {
	Cause cause
	Text  string
}

type cause uint8

const (
	failed   cause = iota
	moved          // it is no longer as it was last seen
	denied         // trying again would not help
	occupied       // the folder holds something that does not cross
	tooMany
)

func (f *fault) Error() string { return f.Text }

func faultOf(err error) *fault {
	if err == nil {
		return nil
	}
	if f, ok := errors.AsType[*fault](err); ok {
		return f
	}
	f := &fault{Text: err.Error()}
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case syscall.ENOENT, syscall.ENOTDIR, syscall.EEXIST, syscall.EISDIR, syscall.ELOOP:
		f.Cause = moved
	case syscall.EACCES, syscall.EPERM, syscall.EROFS, syscall.EBUSY: // the last two from a fence's mounts
		f.Cause, f.Text = denied, errno.Error()
	case syscall.ENOTEMPTY:
		f.Cause = occupied
	}
	return f
}

func errMoved(name string) error { return &fault{moved, name + " changed meanwhile"} }

// unlessUnreadable lets what cannot be read stay as it was last seen.
func unlessUnreadable(err error) error {
	if cause := faultOf(err).Cause; cause == denied || cause == moved {
		return nil
	}
	return err
}
