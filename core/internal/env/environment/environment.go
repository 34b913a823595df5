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

// An Environment is a working directory on a machine. It is not changed once it is in use: its methods return altered copies.
type Environment struct {
	Machine machine.Machine
	Dir     string // absolute
	Root    string // the folder that Dir lies in: the role's own, or the top of a clone, worktree or scratch folder
	Store   string // the machine's folder for clones, worktrees and scratch folders
	Derived bool   // Dir lies in a clone, a worktree or a scratch folder
	TempDir string // the temporary folder that its fences show; "" is the run's

	Vars      []string // NAME=value entries that every command inherits
	CheckVars []string // further entries for a flow's exec() and verify()
	// On another machine, [Environment.Reach] builds Vars from that machine's own variables. It drops the names
	// in Hushed, adds the entries in Named, and notes in Withheld the secrets that it has left out.
	Named, Hushed, Withheld []string

	Fencer Fencer // nil runs commands without a fence
	Grant  grant.Grant
	// Hidden, unless nil, returns the paths that no fence shows and no copy takes along.
	Hidden func() []string
	// UserVariables are the names of all the variables that hmz was started with, and Masker
	// hides the secrets among their values. Both serve only to explain a command's failure.
	UserVariables []string
	Masker        secret.Masker

	copy *copyCache // nil in a role's own folder
}

// At returns an environment like e in another folder. own says that dir is the top of a clone, a worktree or a
// scratch folder.
func (e *Environment) At(dir string, own bool) *Environment {
	derived := *e
	derived.Dir = dir
	derived.Derived = e.Derived || own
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

// Outside returns an environment like e in a folder of the user's, which is no copy that hmz made.
func (e *Environment) Outside(dir string) *Environment {
	outside := *e
	outside.Dir, outside.Root = dir, dir
	outside.Derived = false
	return &outside
}

// WithVars returns e with more NAME=value entries for its commands.
func (e *Environment) WithVars(vars ...string) *Environment {
	more := *e
	more.Vars = slices.Concat(e.Vars, vars)
	return &more
}

// Reach returns e ready to run commands. For another machine it waits for the link, and fills in Store and Vars.
func (e *Environment) Reach(ctx context.Context) (*Environment, error) {
	if e.Machine.IsLocal() {
		return e, e.fitCopy(ctx)
	}
	facts, err := e.Machine.Facts(ctx)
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

// A Fencer supplies what only the run knows about its fences, and takes the notices that they give.
type Fencer interface {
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

// Request describes the fence for a command in e.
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
	if e.Fencer == nil {
		return nil
	}
	request, err := e.Fencer.Complete(request)
	command.Layout = &request
	command.Tell = e.Fencer.Tell
	command.Blocked = func(host string) { e.Fencer.Tell(blockedNotice(request, host)) }
	return err
}

// Private returns the paths that no fence shows and no copy takes along.
func (e *Environment) Private() []string {
	if e.Hidden == nil {
		return nil
	}
	return e.Hidden()
}

// PrivateIn returns the private paths that lie under dir, relative to dir.
func (e *Environment) PrivateIn(dir string) (names []string) {
	for _, hidden := range e.Private() {
		if name, inside := strings.CutPrefix(hidden, strings.TrimSuffix(dir, "/")+"/"); inside {
			names = append(names, name)
		}
	}
	return names
}

// Cannot wraps err as "cannot VERB DIR: ...". It returns nil for nil.
func (e *Environment) Cannot(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot %s %s: %w", verb, e.Dir, err)
}

// A Memo keeps an operation's plan in the journal. When the operation runs again after a crash, it finishes that
// plan, and does not start afresh from half-changed files.
type Memo interface {
	// Recall reads what an earlier try kept, and reports whether there was any.
	Recall(plan any) bool
	// Keep returns once plan is safe on disk.
	Keep(plan any) error
}
