// Package standalone runs one program against a target, outside any flow, for `hmz internal anchor`.
package standalone

import (
	"context"
	"fmt"
	"io"
	"path"
	"sync"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/core/internal/machine/link"
)

// A Request says what to run, and where.
type Request struct {
	Link    *link.Link
	Target  string // its name
	Workdir string // on the target, as an export may call it
	Chdir   string // within Workdir, and relative
	Argv    []string
	Finder  adapter.Finder
	Grant   *grant.Grant // nil is unfenced
	Private []string     // variables that stay here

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

// A solo is a request that has found its workdir, and its program's adapter if it has one.
type solo struct {
	Request
	there     *environment.Environment
	listing   *adapter.Listing
	installed []layout.Places
	told      sync.Map
}

func prepare(ctx context.Context, r Request) (s *solo, err error) {
	s = &solo{Request: r}
	// What was brought or edited must be seen to even after an interrupt.
	there := &environment.Environment{Machine: new(r.Link.Machine(context.WithoutCancel(ctx))), Dir: r.Link.Real(r.Workdir), Hushed: r.Hush}
	for _, folder := range []string{there.Dir, path.Join(there.Dir, r.Chdir)} {
		if _, err := there.Machine.OpenDir(folder); err != nil { // which holds nothing open
			return nil, fmt.Errorf("%s: %w; name a folder that it has with --workspace", r.Target, err)
		}
	}
	if r.Grant != nil {
		there.Site, there.Grant = s, *r.Grant
	}
	for _, listing := range r.Finder.List(ctx) {
		s.installed = append(s.installed, listing.Places())
		if s.listing == nil && listing.Manifest.Program == path.Base(r.Argv[0]) {
			s.listing = &listing
		}
	}
	s.there, err = there.Reach(ctx)
	return s, err
}

// Complete implements [environment.Site].
func (s *solo) Complete(request layout.Request) (layout.Request, error) {
	request.Installed = s.installed
	return request, nil
}

// Tell implements [environment.Site].
func (s *solo) Tell(notice machine.Notice) {
	if _, told := s.told.LoadOrStore(notice.Text, true); !told {
		s.tell(notice.Text)
	}
}

func (s *solo) tell(text string) { fmt.Fprintln(s.Err, "hmz:", text) }

// accountVariables are those that choose the program's key or endpoint.
func (s *solo) accountVariables() []string {
	if s.listing == nil {
		return nil
	}
	return s.listing.Manifest.Hush().Hushed
}

// confine fences the program, if there is a grant, with what its adapter asks for.
func (s *solo) confine(command *machine.Command, program string, writes ...string) error {
	request := s.there.Request()
	if request.CLI = new(layout.CLI); s.listing != nil {
		request.CLI = s.listing.Needs(command.Env)
	}
	request.CLI.Program, request.CLI.State = program, append(writes, request.CLI.State...)
	return s.there.Confine(command, request)
}

// relay joins a command to the streams until it ends, or ctx does.
func (s *solo) relay(ctx context.Context, on machine.Machine, command machine.Command) (status int, err error) {
	command.Stderr = s.Err
	return machine.Attach(ctx, on, command, s.In, s.Out)
}
