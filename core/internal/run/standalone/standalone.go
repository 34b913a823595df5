// Package standalone runs one program against a target, outside any flow, for `hmz internal anchor`.
//
// The program's streams are pipes, so a CLI needs its print mode. No adapter runs, so the user gives the arguments
// that a flow would, such as one that turns off the CLI's snapshot of its shell. A lost link is not made again.
//
// An anchored program's shell is redirected as its adapter's manifest says. A program without an adapter gets a shim
// as $SHELL, and as bash on PATH. A native program gets the target's variables, and of the user's only its adapter's
// key and endpoint. At its end, a file of a --project folder that has changed only there comes back, and what --carry
// added is removed if it is unchanged. A lost link leaves what --carry added.
package standalone

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/gateway"
	"hmz.local/core/internal/agent/remoteshell"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/core/internal/machine/link"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// A Request says what to run, and where.
type Request struct {
	Link    *link.Link
	Target  string // the target's name, for messages
	Workdir string // on the target; it may be an export's virtual path
	Chdir   string // within Workdir, and relative
	Argv    []string
	Finder  adapter.Finder
	Grant   *grant.Grant // nil means no fence
	Private []string     // the names of variables that are not sent to the target

	// For an anchored program.
	Shadow string
	Force  bool

	// For a native one.
	Hush              []string
	Projects, Carries []Pair
	Installs          string

	In       io.Reader
	Out, Err io.Writer
}

// A Pair is an option's two sides of "=".
type Pair struct{ Left, Right string }

// A MissingError reports a program that is not installed.
type MissingError struct{ error }

// A launch is a request, once its workdir has been found, and its program's adapter if there is one.
type launch struct {
	Request
	env       *environment.Environment
	listing   *adapter.Listing
	installed []layout.Places
	told      sync.Map
}

func prepare(ctx context.Context, r Request) (l *launch, err error) {
	l = &launch{Request: r}
	// The machine outlives ctx, so that lent files are taken back and edits are sent even after an interrupt.
	env := &environment.Environment{Machine: new(r.Link.Machine(context.WithoutCancel(ctx))), Dir: r.Link.Real(r.Workdir), Hushed: r.Hush}
	for _, folder := range []string{env.Dir, path.Join(env.Dir, r.Chdir)} {
		if _, err := env.Machine.OpenDir(folder); err != nil { // a far folder needs no closing
			return nil, fmt.Errorf("%s: %w; name a folder that it has with --workspace", r.Target, err)
		}
	}
	if r.Grant != nil {
		env.Fencer = l
		env.Grant = *r.Grant
	}
	for _, listing := range r.Finder.List(ctx) {
		l.installed = append(l.installed, listing.Places())
		if l.listing == nil && listing.Manifest.Program == path.Base(r.Argv[0]) {
			l.listing = &listing
		}
	}
	l.env, err = env.Reach(ctx)
	return l, err
}

// Complete implements [environment.Fencer].
func (l *launch) Complete(request layout.Request) (layout.Request, error) {
	request.Installed = l.installed
	return request, nil
}

// Tell implements [environment.Fencer].
func (l *launch) Tell(notice machine.Notice) {
	if _, told := l.told.LoadOrStore(notice.Text, true); !told {
		l.tell(notice.Text)
	}
}

func (l *launch) tell(text string) { fmt.Fprintln(l.Err, "hmz:", text) }

// accountVariables returns the names of the variables that choose the program's key or endpoint.
func (l *launch) accountVariables() []string {
	if l.listing == nil {
		return nil
	}
	return l.listing.Manifest.Hush().Hushed
}

// confine gives the command a fence, if there is a grant. The fence opens what the program's adapter
// needs, and writes.
func (l *launch) confine(command *machine.Command, program string, writes ...string) error {
	request := l.env.Request()
	request.CLI = new(layout.CLI)
	if l.listing != nil {
		request.CLI = l.listing.Needs(command.Env)
	}
	request.CLI.Program = program
	request.CLI.State = append(writes, request.CLI.State...)
	return l.env.Confine(command, request)
}

// An UnfitError reports a program that cannot be anchored, or a folder that cannot be its mirror.
type UnfitError struct{ error }

// Anchored runs the program here, in a mirror of the workdir, and its shell commands on the target.
func Anchored(ctx context.Context, r Request) (status int, err error) {
	program, err := exec.LookPath(r.Argv[0])
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err != nil {
		return 0, MissingError{fmt.Errorf("%w; install it on this machine, or run the target's with --native", err)}
	}
	l, err := prepare(ctx, r)
	if err != nil {
		return 0, err
	}
	fences, err := layout.Open()
	if err != nil {
		return 0, err
	}
	defer fences.Close()
	loopback, err := gateway.Start()
	if err != nil {
		return 0, err
	}
	defer loopback.Close()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	config := remoteshell.Config{
		Name: r.Target, Target: l.env, Near: machine.Local{Fences: fences}, Mirrors: &remoteshell.Mirrors{Dir: r.Shadow, Force: r.Force},
		Shell: plugin.Shell{Variable: "SHELL", Path: true}, Private: slices.Concat(r.Private, l.accountVariables()),
		Serve: loopback.Serve, Tell: l.tell, Wait: func() func() { return func() {} }, Lost: stop,
	}
	defer config.Mirrors.Close()
	if l.listing != nil {
		config.Shell = l.listing.Manifest.Shell
	}
	if err := remoteshell.Check(ctx, config.Near, config.Shell); err != nil {
		return 0, UnfitError{fmt.Errorf("%s cannot be anchored: %w; try --native", r.Argv[0], err)}
	}
	if config.Files, err = config.Near.PrivateDir(ctx); err != nil {
		return 0, err
	}
	shell, err := remoteshell.Start(ctx, config)
	if failure.KindOf(err) == failure.Denied {
		return 0, UnfitError{err}
	} else if err != nil {
		return 0, err
	}
	defer shell.Close()
	command := machine.Command{Argv: append([]string{program}, r.Argv[1:]...), Dir: l.env.Dir, Env: os.Environ(), Files: config.Files}
	if err := l.confine(&command, program); err != nil {
		return 0, err
	}
	shell.Wrap(&command, nil)
	command.Dir = filepath.Join(command.Dir, r.Chdir)
	command.Stderr = r.Err
	status, err = machine.Attach(ctx, config.Near, command, r.In, r.Out)
	if lost := context.Cause(ctx); failure.KindOf(lost) == failure.Dropped {
		return 0, fmt.Errorf("%w; edits that had not crossed stay in %s, and cross the next time", lost, shell.Mirror())
	}
	return status, errors.Join(err, shell.Settle(context.WithoutCancel(ctx)))
}
