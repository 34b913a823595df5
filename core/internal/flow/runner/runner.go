// Package runner finds the programs that run flows in other languages than Starlark, and starts them in a fence.
package runner

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/adapter/program"
	"hmz.local/core/internal/config/grant"
	contract "hmz.local/sdk/plugin/runner"
)

// A Runner is a runner's program, which has been found and checked against its pin.
type Runner struct {
	contract.Manifest

	Path   string
	SHA256 string

	pinned  string // the checksum that the project pins, if any
	sources stamps // of the one flow that this value was made for
}

// Sources returns the paths of the source files of the flow that r was described for.
func (r *Runner) Sources() []string { return slices.Sorted(maps.Keys(r.sources)) }

// Unchanged is called before each start. It returns an error if the program is no longer the build
// that the project pins, or if a source file of the flow is no longer as it was when hmz read the flow.
func (r *Runner) Unchanged() error {
	if err := program.Unchanged(r.Path, r.Path, r.pinned); err != nil {
		return err
	}
	if path := r.sources.changed(); path != "" {
		return fmt.Errorf("%s has changed since the run read its flow, and a run obeys no such edit; if the edit is yours, resume the run to use it", path)
	}
	return nil
}

// A Process is a runner that has been started with its run command. Reads and writes are its standard output and input.
type Process interface {
	io.ReadWriter
	// Close ends the process and all that it started. If it had ended by itself, the error says how, with its last words.
	Close() error
}

// A Starter starts a runner, in a fence, for the flow in the file at path.
type Starter func(ctx context.Context, r *Runner, path string, reach Reach) (Process, error)

// A Reach is the environments of the call that a runner is started for. Its process gets no others.
type Reach struct {
	Workspace Place
	Envs      []Place
	// Prefix begins the name of every environment that the call, or one inside it, derives.
	Prefix string
}

// A Place is an environment, by the name that effects have for it, with the call's grant there.
type Place struct {
	Env   string
	Grant grant.Grant
}

// Has reports whether the call has derived an environment, or has it in a role.
func (r Reach) Has(env string) bool {
	return strings.HasPrefix(env, r.Prefix) || slices.ContainsFunc(r.Envs, func(p Place) bool { return p.Env == env })
}

// Widest returns the most that the call may do in any of its environments.
func (r Reach) Widest() grant.Level {
	for _, level := range []grant.Level{grant.All, grant.Read} {
		if r.Workspace.Grant.Local == level || slices.ContainsFunc(r.Envs, func(p Place) bool { return p.Grant.Local == level }) {
			return level
		}
	}
	return grant.None
}
