package agent

import (
	"context"
	"maps"
	"slices"
	"time"

	"hmz.local/core/internal/agent/remoteshell"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/host/client"
)

// keptStderr is how much of a CLI's last words go into a failure.
const keptStderr = 4 << 10

// Start runs the manifest's program, and no other, for the adapter.
func (h host) Start(ctx context.Context, command plugin.Command) (client.Process, error) {
	agent := h.berth.Agent
	listing := agent.Adapter
	if listing.CLI.Path == "" {
		return nil, failure.New(failure.Adapter, "adapter %s starts a CLI but names no program in its manifest", listing.Name)
	}
	agent.Account = agent.Account.WithContext(ctx, listing, agent.Model, h.far == nil, func(text string) { h.note("%s", text) })
	vars := slices.Clone(agent.Account.Vars)
	for name, value := range command.Env {
		vars = append(vars, name+"="+value)
	}
	if h.far != nil && h.placement.Near == nil { // an anchored CLI has these from its tether
		vars = append(vars, remoteshell.Markers(h.placement.Target, h.env.Shown())...)
	}
	p := &cliProcess{session: h.Session, stderr: machine.Excerpt{Tail: searchedStderr}}
	argv, err := h.redirect(slices.Concat([]string{listing.CLI.Path}, listing.CLI.Args, command.Args, agent.Account.Args), command.Output)
	if err != nil {
		return nil, err
	}
	process := machine.Command{Argv: argv, Dir: h.env.Dir, Files: h.scratch, Env: vars, Stderr: stderrOf{p}}
	request := h.env.Request()
	if request.CLI = agent.Needs(vars); h.gateAddr != "" {
		request.CLI.Hosts = append(request.CLI.Hosts, h.gateAddr)
	}
	if err := h.env.Confine(&process, request); err != nil {
		return nil, err
	}
	h.tied().Wrap(&process, slices.Collect(maps.Keys(command.Env)))
	h.watch.Store(h.env.Watch(h.Session.on, &process))
	if p.Process, err = h.startCLI(ctx, process, command); err != nil {
		return nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.processes = append(h.processes, p)
	return p, nil
}

// A cliProcess is a running CLI. Any output of its own is a sign of life.
type cliProcess struct {
	machine.Process
	session *Session
	stderr  machine.Excerpt
}

func (p *cliProcess) Read(buffer []byte) (int, error) {
	defer p.session.heard()
	return p.Process.Read(buffer)
}

func (p *cliProcess) Exit() plugin.Exit {
	return plugin.Exit{Status: p.Status(), Stderr: lastWords(&p.stderr)}
}

func (p *cliProcess) Close() error {
	s := p.session
	s.mu.Lock()
	defer s.mu.Unlock()
	s.processes = slices.DeleteFunc(s.processes, func(other *cliProcess) bool { return other == p })
	return p.Process.Close()
}

type stderrOf struct{ *cliProcess }

func (p stderrOf) Write(data []byte) (int, error) {
	p.session.heard()
	return p.stderr.Write(data)
}

func (s *Session) heard() {
	if t := s.currentTurn(); t != nil {
		t.watchdog.Load().heard()
	}
}

func (s *Session) running() []*cliProcess {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.processes)
}

func (s *Session) cpuTime() (total time.Duration) {
	for _, p := range s.running() {
		total += p.CPUTime()
	}
	return total + s.tied().CPUTime()
}
