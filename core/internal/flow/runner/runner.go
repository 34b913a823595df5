// Package runner finds the programs that run flows in other languages than Starlark, and starts them in a fence.
package runner

import (
	"context"
	"io"

	contract "hmz.local/sdk/plugin/runner"
)

// A Runner is a runner's program, which has been found and checked against its pin.
type Runner struct {
	contract.Manifest

	Path   string
	SHA256 string
}

// A Process is a runner that has been started with its run command. Reads and writes are its standard output and input.
type Process interface {
	io.ReadWriter
	// Close ends the process and all that it started. If it had ended by itself, the error says how, with its last words.
	Close() error
}

// A Starter starts a runner, in a fence, for the flow in the file at path.
type Starter func(ctx context.Context, r *Runner, path string) (Process, error)
