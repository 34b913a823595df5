// Package environment is a working directory on a machine: where agents work,
// and where a flow runs commands and touches files.
package environment

import (
	"context"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/grant"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

// keptOutput is how much of each end of a command's output a flow gets.
const keptOutput = 8 << 20

// An Environment is a working directory on a machine.
type Environment struct {
	Machine   machine.Machine
	Dir       string   // absolute
	Vars      []string // what every command inherits
	CheckVars []string // what a flow's exec and verify get besides
	// On another machine, [Environment.Reach] makes Vars of its own, less Hushed, and Named.
	Named, Hushed []string
	Store         string // the machine's folder for clones, scratch folders and worktrees
	Derived       bool   // it is, or lies in, one of those
	Root          string // the role's folder, or the one of those, that Dir lies in

	Site  Site // nil is unfenced
	Grant grant.Grant
	// Hidden, unless nil, returns the paths that no fence shows and no copy takes along.
	Hidden func() []string

	scratch string // of its fences, if not the run's
}

// Private returns what e.Hidden does.
func (e *Environment) Private() []string {
	if e.Hidden == nil {
		return nil
	}
	return e.Hidden()
}

// privateIn returns the private paths under dir, from there.
func (e *Environment) privateIn(dir string) (names []string) {
	for _, hidden := range e.Private() {
		if name, inside := strings.CutPrefix(hidden, strings.TrimSuffix(dir, "/")+"/"); inside {
			names = append(names, name)
		}
	}
	return names
}

// A Command is a program that a flow runs.
type Command struct {
	Argv    []string
	Vars    map[string]string
	Timeout time.Duration // 0 is none
	Trusted bool          // it runs outside the fence
}

// Script returns the arguments that run a shell script.
func Script(text string) []string {
	// Scripts are written for bash, but some containers have only sh.
	return []string{"/bin/sh", "-c", `command -v bash >/dev/null && exec bash -c "$1"; eval "set --; $1"`, "sh", text}
}

// An Output is how a command ended.
type Output struct {
	Status         int
	Stdout, Stderr string
}

// Exec runs a command to its end. Whatever it leaves running is ended too. On a
// timeout or a stop, the error comes with the output so far.
func (e *Environment) Exec(ctx context.Context, command Command) (Output, error) {
	if command.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, command.Timeout,
			failure.New(failure.Timeout, "the command did not finish within %s", command.Timeout))
		defer cancel()
	}
	vars := slices.Clone(e.Vars)
	if !command.Trusted {
		vars = append(vars, e.CheckVars...)
	}
	for name, value := range command.Vars {
		vars = append(vars, name+"="+value)
	}
	stdout := &machine.Excerpt{Head: keptOutput, Tail: keptOutput}
	stderr := &machine.Excerpt{Head: keptOutput, Tail: keptOutput}
	process := machine.Command{Argv: command.Argv, Dir: e.Dir, Env: vars, Stderr: stderr}
	if !command.Trusted {
		if err := e.Confine(&process, e.Request()); err != nil {
			return Output{}, err
		}
	}
	status, err := machine.Run(ctx, e.Machine, process, stdout)
	return Output{Status: status, Stdout: stdout.String(), Stderr: stderr.String()}, err
}
