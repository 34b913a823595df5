package effect

import "errors"

type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// Fatal marks err as one that ends the run, so that no attempt() swallows it:
// a stop, the run's own budget, or a record that cannot be written.
func Fatal(err error) error { return fatalError{err} }

// IsFatal reports whether [Fatal] marked err or an error that it wraps.
func IsFatal(err error) bool {
	_, ok := errors.AsType[fatalError](err)
	return ok
}

type callError struct {
	error
	call string
}

func (e callError) Unwrap() error { return e.error }

// EndCall marks err as one that ends a call, as its own budget does. No
// attempt() inside the call swallows it, but the caller's may.
func EndCall(call string, err error) error { return callError{err, call} }

// EndedCall returns the call that [EndCall] marked err with, or "".
func EndedCall(err error) string {
	marked, _ := errors.AsType[callError](err)
	return marked.call
}
