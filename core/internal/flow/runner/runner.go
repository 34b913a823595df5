// Package runner finds the programs that run flows in other languages than Starlark, and starts them in a fence.
package runner

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"hmz.local/core/internal/agent/adapter/program"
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
type Starter func(ctx context.Context, r *Runner, path string) (Process, error)
