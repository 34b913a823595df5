package cli

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin/failure"
)

const (
	exitOK        = 0
	exitFailed    = 1
	exitRefused   = 2
	exitBudget    = 3
	exitCannotRun = 126
	exitNoProgram = 127
	exitSignal    = 128 // plus the signal's number
)

// A refusal is bad input, found before anything was done.
type refusal struct {
	error
	syntax bool // the usage line will help
}

func (r *refusal) Unwrap() error { return r.error }

func refused(err error) error {
	if _, already := errors.AsType[*refusal](err); already || err == nil {
		return err
	}
	_, syntax := errors.AsType[*spec.SyntaxError](err)
	return &refusal{error: err, syntax: syntax}
}

func misused(format string, args ...any) error {
	return &refusal{error: fmt.Errorf(format, args...), syntax: true}
}

// An outcome is how a run ended. The person has been told of it already.
type outcome struct {
	ending event.Ending
	signal syscall.Signal // the first, or 0
	// undelivered is why its output did not all arrive.
	undelivered error
}

func (o *outcome) Error() string { return o.ending.Reason }

func (o *outcome) code() int {
	switch {
	case o.signal != 0:
		return exitSignal + int(o.signal)
	case o.undelivered != nil:
		return exitFailed
	case o.ending.Success:
		return exitOK
	case o.ending.How == event.HowStopped && o.ending.Kind == failure.Budget:
		return exitBudget
	default:
		return exitFailed
	}
}

// A statusError is the status of a command that hmz ran in the caller's place.
type statusError struct {
	cause  error // why it did not run, or nil
	status int
}

func (e *statusError) Error() string { return fmt.Sprint("exit status ", e.status) }

// exit reports what a command returned, and gives the exit code for it.
func (a *app) exit(call invocation, err error) int {
	if err == nil {
		return exitOK
	}
	if ended, ok := errors.AsType[*outcome](err); ok {
		if ended.undelivered != nil && ended.undelivered.Error() != ended.ending.Reason {
			a.complain(call, ended.undelivered)
		}
		return ended.code()
	}
	if ended, ok := errors.AsType[*statusError](err); ok {
		if ended.cause != nil {
			a.complain(call, ended.cause)
		}
		return ended.status
	}
	code := exitFailed
	if refusal, ok := errors.AsType[*refusal](err); ok {
		code = exitRefused
		if refusal.syntax {
			a.tell("usage: %s", strings.ReplaceAll(call.command.UsageText, "\n", "\n       "))
		}
	}
	a.complain(call, err)
	return code
}

func (a *app) complain(call invocation, err error) {
	a.tell("%s: error: %s", call.name, secret.HideKeys(err.Error()))
}
