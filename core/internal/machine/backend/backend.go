// Package backend gets machines from ssh, Docker, Swarm, Slurm and Apple's
// container, through their own commands, and gives them back.
package backend

import (
	"context"
	"os/exec"
)

// A Want is what one environment asks of a runtime.
type Want struct {
	Role string
	// Workdir is as -e has it: absolute, or /~/ for the home there. With "", none is mounted.
	Workdir string

	// These are limits in a container and requests on Slurm; 0 and "" leave them to the runtime.
	CPUs, GPUs int
	Memory     int64
	Image      string

	// Queue waits for room in a runtime that is full, where otherwise that is an error.
	Queue bool
	// Beside are the [Facts.Holding] of machines that stay until this one has gone, so no wait frees them.
	Beside []string
	// Tell is given a line for the user whenever the reason for waiting changes.
	Tell func(text string)
	// Waiting, unless nil, is told when each such wait begins and when it is over.
	Waiting func(reason string) (over func())
}

// A Lease is a machine that is held until it is released.
type Lease interface {
	Facts() Facts
	// Shell returns a command that runs one line of sh there, joined to its own
	// standard streams byte for byte. It never prompts. The line has no ', \ or !.
	Shell(line string) *exec.Cmd
	// Gone reports whether the container, task or job has certainly ended.
	Gone(ctx context.Context) bool
	// Release ends what was started for the lease, and waits until it has gone.
	Release(ctx context.Context) error
}

// Facts describe a lease.
type Facts struct {
	Name    string // for a person: the host, the container or the job
	Holding string // what its engine calls it, or ""
	Workdir string // the Want's; a container's is absolute, and others may still begin with /~/
	// Address, unless "", is a host to link to over TCP. Shell then only starts the listener.
	Address string
	// Contained says that all outside the workdir goes with the machine, and that /tmp is its home.
	Contained bool
}
