// Package environment is a working directory on a machine: where agents work, and where a
// flow runs commands and reads and writes files. The other packages of env build on it.
package environment

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence/layout"
)

// An Environment is a working directory on a machine.
type Environment struct {
	Machine   machine.Machine
	Dir       string   // absolute
	Vars      []string // what every command inherits
	CheckVars []string // what a flow's exec and verify get besides
	// On another machine, [Environment.Reach] makes Vars of its own, less Hushed, and Named.
	Named, Hushed []string
	Withheld      []string // the names of that machine's secrets, which Reach leaves out too
	Store         string   // the machine's folder for clones, scratch folders and worktrees
	Derived       bool     // it is, or lies in, one of those
	Root          string   // the role's folder, or the one of those, that Dir lies in

	Site  Site // nil is unfenced
	Grant grant.Grant
	// Hidden, unless nil, returns the paths that no fence shows and no copy takes along.
	Hidden func() []string

	// UserVariables names all that hmz was given, and Masker hides the secrets among
	// them. They serve to explain a failure.
	UserVariables []string
	Masker        secret.Masker

	TempDir string     // of its fences, if not the run's
	copy    *copyCache // nil in a role's own folder
}

// At returns an environment like e in another folder. own says that the folder
// is in a clone, a scratch folder or a worktree of its own.
func (e *Environment) At(dir string, own bool) *Environment {
	derived := *e
	derived.Dir, derived.Derived = dir, e.Derived || own
	if own {
		derived.Root = dir
		derived.copy = &copyCache{}
	}
	return &derived
}

// In returns an environment like e in a clone, a scratch folder or a worktree at root. dir is root, or lies in it.
func (e *Environment) In(root, dir string) *Environment {
	return e.At(root, true).At(dir, false)
}

// Reach returns e fit for use. If its machine is another, that waits for the link.
func (e *Environment) Reach(ctx context.Context) (*Environment, error) {
	far, isFar := e.Machine.(machine.Remote)
	if !isFar {
		return e, e.fitCopy(ctx)
	}
	facts, err := far.Facts(ctx)
	reached := *e
	inherited := scope.InheritFrom(Without(facts.Env, e.Hushed), nil)
	reached.Store = facts.Store
	reached.Vars = slices.Concat(inherited.Passed.Environ(), e.Named)
	reached.Withheld = inherited.Names(func(name string) bool {
		return slices.ContainsFunc(e.Named, func(variable string) bool { return strings.HasPrefix(variable, name+"=") })
	})
	if err != nil {
		return &reached, err
	}
	return &reached, reached.fitCopy(ctx)
}

// Without returns the NAME=value entries whose names are not among names.
func Without(vars, names []string) []string {
	return slices.DeleteFunc(slices.Clone(vars), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(names, name)
	})
}

// A Site is what a run adds to each of its fences.
type Site interface {
	// Complete fills in what the run knows, and refuses a fence that could not serve.
	Complete(request layout.Request) (layout.Request, error)
	// Tell passes a notice on to the user, unless they have had it.
	Tell(notice machine.Notice)
}

// Under returns e with its processes held to a grant.
func (e *Environment) Under(g grant.Grant) *Environment {
	held := *e
	held.Grant = g
	return &held
}

// Request asks for the fence of a command in e.
func (e *Environment) Request() layout.Request {
	return layout.Request{
		Grant: e.Grant, Workdir: e.Dir, Trees: []string{cmp.Or(e.Root, e.Dir)},
		Derived: e.StoreFolder(""), Copy: e.sideFolder(), Private: e.Private(), Scratch: e.TempDir,
	}
}

// Confine fences a command, unless the run is unfenced.
func (e *Environment) Confine(command *machine.Command, request layout.Request) error {
	if request.Git == nil {
		if err := e.relocate(command); err != nil {
			return err
		}
	}
	if e.Site == nil {
		return nil
	}
	request, err := e.Site.Complete(request)
	command.Layout, command.Tell = &request, e.Site.Tell
	command.Blocked = func(host string) { e.Site.Tell(blockedNotice(request, host)) }
	return err
}

// Private returns what e.Hidden does.
func (e *Environment) Private() []string {
	if e.Hidden == nil {
		return nil
	}
	return e.Hidden()
}

// PrivateIn returns the private paths under dir, from there.
func (e *Environment) PrivateIn(dir string) (names []string) {
	for _, hidden := range e.Private() {
		if name, inside := strings.CutPrefix(hidden, strings.TrimSuffix(dir, "/")+"/"); inside {
			names = append(names, name)
		}
	}
	return names
}

func (e *Environment) Cannot(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot %s %s: %w", verb, e.Dir, err)
}

// A Memo carries an operation's plan over a crash, so that the operation, run
// again, finishes what it began rather than start from half-changed files.
type Memo interface {
	// Recall reads what an earlier try kept, and reports whether there was any.
	Recall(plan any) bool
	// Keep returns once plan is safe on disk.
	Keep(plan any) error
}
