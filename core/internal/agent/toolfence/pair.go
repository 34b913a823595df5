package toolfence

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"hmz.local/core/internal/machine"
)

// keptStderr is how much of the server's last words go into a failure.
const keptStderr = 2 << 10

// A pair is a CLI and the server of its tools, as one process. When either ends, so does the other.
type pair struct {
	machine.Process // the CLI
	tools           machine.Process
	stderr          io.Writer       // the CLI's standard error
	said            machine.Excerpt // the server's standard error
	done            chan struct{}
}

// join waits for either process, and then ends the other.
func (p *pair) join() {
	defer close(p.done)
	select {
	case <-p.Process.Done():
		p.tools.Stop()
		<-p.tools.Done()
	case <-p.tools.Done():
		p.Stop()
		<-p.Process.Done()
		fmt.Fprintf(p.stderr, "\nhmz: the process that runs the agent's tools exited with status %d\n%s", p.tools.Status(), p.said.String())
	}
}

// endSoon stops the CLI, unless the pair is about to end by itself and say why.
func (p *pair) endSoon(ctx context.Context) {
	select {
	case <-p.done:
	case <-ctx.Done():
	case <-time.After(time.Second):
	}
	p.Stop()
}

func (p *pair) Done() <-chan struct{}  { return p.done }
func (p *pair) CPUTime() time.Duration { return p.Process.CPUTime() + p.tools.CPUTime() }
func (p *pair) Jobs() []string         { return slices.Concat(p.Process.Jobs(), p.tools.Jobs()) }
func (p *pair) Close() error           { return errors.Join(p.Process.Close(), p.tools.Close()) }

func (p *pair) Sweep() bool {
	cliIsWhole := p.Process.Sweep()
	toolsAreWhole := p.tools.Sweep()
	return cliIsWhole && toolsAreWhole
}
