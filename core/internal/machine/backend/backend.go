// Package backend gets machines from ssh, Docker, Swarm, Slurm and Apple's
// container, through their own commands, and gives them back.
//
// A backend is one file. It declares a struct of options that implements [options],
// and registers it from init with [settings.RegisterBackend]. If it starts machines
// of its own, it implements [engine] and leaves the rest to acquireFrom.
//
// A container, service or job is named humanize-PROVIDER-ROLE-HEX8, cut to 63 characters. The provider is the runtime's
// name, or "local". Its labels give the user's uid, the hmz that made it, and what it holds; a job has them URL-encoded
// in its comment. What a runtime has free is its own figure less what the labels say is held.
package backend

import (
	"context"
	"fmt"
	"os/exec"

	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin/failure"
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

	// Queue waits for room if the runtime is full. Without it, a full runtime is an error.
	Queue bool
	// Beside holds the [Facts.Holding] of the machines that stay until this one is
	// released. Waiting for their room would never end, so it is an error.
	Beside []string
	// Tell, unless nil, is given a line for the user whenever the reason for waiting changes.
	Tell func(text string)
	// Waiting, unless nil, is called when a wait begins, and over is called when it ends.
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
	Holding string // the name of the container, service or job that hmz started, or ""
	Workdir string // the Want's workdir; absolute in a container, while elsewhere it may begin with /~/
	// Address, unless "", is a host to link to over TCP. Shell then only starts the listener.
	Address string
	// Contained says that all files outside the workdir are lost with the machine, and that its home is /tmp.
	Contained bool
}

// options are a backend's own keys of a runtime, which say how to get a machine from it.
type options interface {
	settings.BackendOptions
	acquire(ctx context.Context, user *settings.Settings, rt settings.Runtime, want Want) (Lease, error)
}

// Acquire gets a machine from a runtime, after removing what dead runs left there. If it
// fails or is cancelled, it leaves nothing behind. user resolves the runtimes that rt names.
func Acquire(ctx context.Context, user *settings.Settings, rt settings.Runtime, want Want) (Lease, error) {
	own, ok := rt.BackendOptions.(options)
	if !ok {
		return nil, fmt.Errorf("%s: %w", rt, failure.New(failure.Unsupported, "there is no backend %.80q", rt.Backend))
	}
	lease, err := own.acquire(ctx, user, rt, want)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", rt, err)
	}
	return lease, nil
}

// A lease implements [Lease] with functions. A nil gone or release means that hmz
// cannot see the machine end, or that it started nothing there.
type lease struct {
	facts   Facts
	shell   func(line string) *exec.Cmd
	gone    func(ctx context.Context) bool
	release func(ctx context.Context) error
}

func (l *lease) Facts() Facts                  { return l.facts }
func (l *lease) Shell(line string) *exec.Cmd   { return l.shell(line) }
func (l *lease) Gone(ctx context.Context) bool { return l.gone != nil && l.gone(ctx) }

func (l *lease) Release(ctx context.Context) error {
	if l.release == nil {
		return nil
	}
	return l.release(ctx)
}
