// Package agenttest has a fake machine and a fake adapter, with which a test takes
// turns inside its own process. Only tests import it.
package agenttest

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/failover"
	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/host/client"
)

// A Machine is the local machine, except that its processes are fakes that do nothing until they are stopped.
type Machine struct {
	machine.Local
	Temp string // holds the private folders

	mu      sync.Mutex
	started []*process
}

// PrivateDir implements [machine.Machine].
func (m *Machine) PrivateDir(context.Context) (string, error) { return os.MkdirTemp(m.Temp, "") }

// Start implements [machine.Machine].
func (m *Machine) Start(_ context.Context, command machine.Command) (machine.Process, error) {
	if command.Planned != nil {
		if err := command.Planned(); err != nil {
			return nil, err
		}
	}
	life, stop := context.WithCancel(context.Background())
	p := &process{done: life.Done(), stop: stop}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.started = append(m.started, p)
	return p, nil
}

// Processes counts those that were started, and those of them that still run.
func (m *Machine) Processes() (started, running int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.started {
		if isOpen(p.done) {
			running++
		}
	}
	return len(m.started), running
}

type process struct {
	machine.Process // nil, for the methods that a session does not call
	done            <-chan struct{}
	stop            func()
}

func (p *process) Stop()                 { p.stop() }
func (p *process) Done() <-chan struct{} { return p.done }
func (*process) Sweep() bool             { return true }
func (*process) SetIdle(bool)            {}
func (*process) Close() error            { return nil }

func isOpen(done <-chan struct{}) bool {
	select {
	case <-done:
		return false
	default:
		return true
	}
}

// Agent returns an agent whose CLI has that name, and keeps its conversations in home. It can resume and fork them.
func Agent(role, cli, home string) launch.Agent {
	manifest := plugin.Manifest{
		Name: cli, Program: cli, Home: plugin.Home{Default: home}, Sessions: []string{plugin.SessionPlaceholder + ".log"},
		Capabilities: []plugin.Capability{plugin.CanResume, plugin.CanFork},
	}
	return launch.Agent{Role: role, Adapter: adapter.Listing{Name: cli, Manifest: manifest, CLI: adapter.CLI{Path: "/fake/" + cli}}}
}

// Lineup returns first with its fallbacks, which must have other CLIs.
func Lineup(first launch.Agent, fallbacks ...launch.Agent) launch.Lineup {
	lineup := launch.Lineup{Agent: first, Fallbacks: fallbacks}
	var places []spec.Agent
	var consumers []quota.Consumer
	for _, a := range lineup.All() {
		places = append(places, spec.Agent{Role: a.Role, CLI: a.Adapter.Name})
		consumers = append(consumers, quota.Consumer{Payer: quota.Payer{CLI: a.Adapter.Name}})
	}
	lineup.Chain = failover.ChainFor(places[0], nil, places[1:])
	lineup.Chain.Consumers = consumers
	return lineup
}

// A Turn is one prompt, as the fake adapter has received it.
type Turn struct {
	plugin.Turn
	Spec    plugin.Spec
	Host    client.Host
	Process client.Process // stop it to make the CLI die
	Earlier string         // the conversation's answered prompts, a line each
}

// An Adapter answers the turns of every CLI with one function, and stands in for an [adapter.Pool].
// As a real CLI does, it keeps each conversation in a file in the CLI's home.
type Adapter func(ctx context.Context, turn Turn) (plugin.Answer, error)

// Connect returns the way to open sessions on the adapter.
func (a Adapter) Connect(context.Context, adapter.Listing) (adapter.Opener, error) {
	return a.open, nil
}

func (a Adapter) open(spec plugin.Spec, host client.Host) (adapter.Session, error) {
	c := &conversation{answer: a, spec: spec, host: host, id: spec.Resume}
	var err error
	if spec.Resume != "" {
		if c.earlier, err = os.ReadFile(c.file()); err != nil {
			return nil, failure.New(failure.Lost, "%v", err)
		}
	}
	if spec.Resume == "" || spec.Fork {
		c.id = rand.Text()
	}
	c.process, err = host.Start(context.Background(), plugin.Command{})
	return c, err
}

type conversation struct {
	answer  Adapter
	spec    plugin.Spec
	host    client.Host
	process client.Process
	id      string
	earlier []byte
}

func (c *conversation) file() string { return filepath.Join(c.spec.Home, c.id+".log") }

func (c *conversation) Turn(ctx context.Context, turn plugin.Turn) (plugin.Answer, error) {
	c.host.Identify(c.id)
	answer, err := c.answer(ctx, Turn{Turn: turn, Spec: c.spec, Host: c.host, Process: c.process, Earlier: string(c.earlier)})
	if err != nil {
		return answer, err
	}
	c.earlier = fmt.Appendln(c.earlier, turn.Prompt)
	return answer, os.WriteFile(c.file(), c.earlier, 0o600)
}

func (*conversation) Steer(context.Context, string) error { return nil }
func (*conversation) Resumable() bool                     { return true }
func (c *conversation) Usable() bool                      { return isOpen(c.process.Done()) }

func (c *conversation) Close() {
	c.process.Stop()
	c.process.Close()
}
