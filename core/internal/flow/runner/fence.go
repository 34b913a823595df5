package runner

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/sdk/plugin/failure"
)

// sealedMemory is how much memory each process of a sealed runner may take, in bytes.
const sealedMemory = 4 << 30

// describeTime is how long a sealed runner may take for any command but run. Tests shorten it.
var describeTime = 30 * time.Second

// commonVariables are those that every sealed runner gets.
// It also gets those that its manifest names, but none that looks like a secret.
var commonVariables = []string{"PATH", "HOME", "TMPDIR", "LANG", "TZ"}

type unfencedKey struct{}

// AllowUnfenced returns a context in which [Sealed] starts a runner even on a machine that cannot fence it. It is for --no-fence.
func AllowUnfenced(ctx context.Context) context.Context {
	return context.WithValue(ctx, unfencedKey{}, true)
}

// Needs returns what r must reach in any fence, to run the flow in the file at path.
func (r *Runner) Needs(path string) layout.Runner {
	return layout.Runner{Program: r.Path, Flow: path, Reads: r.Reads}
}

// Sealed starts r with args in a fence that is read-only and offline, and hides the user's files and secrets. The
// process works in workspace, but sees only the folder of the flow at path, r's Reads and the user's toolchains.
//
// Unless the command is run, the process has no input, and is ended with ctx or after 30 seconds.
func Sealed(ctx context.Context, r *Runner, workspace, path string, args ...string) (Process, error) {
	limited := []string{"/bin/sh", "-c", fmt.Sprintf(`ulimit -d %d 2>/dev/null; exec "$@"`, sealedMemory>>10), "sh", fence.Resolved(r.Path)}
	command := machine.Command{Argv: append(limited, args...), Dir: workspace, Env: r.sealedVariables()}
	var local machine.Local
	closeFences := func() {}
	switch _, err := fence.Probe().Gaps(fence.Policy{Rules: []fence.Rule{{Path: "/", Access: fence.Read}}}); {
	case err == nil:
		if local.Fences, err = layout.Open(); err != nil {
			return nil, err
		}
		closeFences = func() { _ = local.Fences.Close() } // if this fails, the next run removes the folder
		command.Layout = new(layout.SealedRequest(r.Needs(path), workspace))
		command.Tell = func(machine.Notice) {} // a run states the machine's gaps itself
	case ctx.Value(unfencedKey{}) == nil:
		return nil, failure.New(failure.Sandboxed, "hmz reads a %s flow only in a fence, since that runs its code, and %v; "+
			"if you trust the flow, run it with --no-fence", r.Language, err)
	}
	p, err := start(ctx, local, r, command)
	if err != nil {
		closeFences()
		return nil, err
	}
	p.after = append(p.after, closeFences)
	if !slices.Equal(args, []string{"run"}) {
		_ = p.CloseInput() // this fails only if the process has ended
		tooSlow := failure.New(failure.Timeout, "the %s runner took over %s to read %s; move slow work out of the file's top level", r.Language, describeTime, path)
		ctx, cancel := context.WithTimeoutCause(ctx, describeTime, tooSlow)
		p.stopWith(ctx)
		p.after = append(p.after, cancel)
	}
	return p, nil
}

// sealedVariables returns those of hmz's variables that r may have. One that looks like a secret is withheld, even if r names it.
func (r *Runner) sealedVariables() []string {
	isWanted := func(name string) bool {
		return slices.Contains(commonVariables, name) || slices.Contains(r.Variables, name)
	}
	return scope.InheritFrom(os.Environ(), nil).Passed.Only(isWanted).Environ()
}
