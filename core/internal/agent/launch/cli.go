package launch

import (
	"context"
	"maps"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/agent/remoteshell"
	"hmz.local/core/internal/agent/toolfence"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/record/excerpt"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/host/client"
)

const (
	// searchedStderr is how much of the end of a program's standard error is searched for its error.
	searchedStderr = 32 << 10
	// keptStderr is how much of a program's standard error goes into a failure.
	keptStderr = 4 << 10
)

// A CLI is one launch: all that was set up for an agent's CLI, and the processes that
// its adapter has started. The zero CLI has nothing, and cannot start anything.
type CLI struct {
	// SkillList must follow the first prompt of a CLI that cannot find skills by itself.
	SkillList string
	// RemoteHome is nil unless a home has been set up on another machine. It outlives the CLI.
	RemoteHome *RemoteHome

	order       Order
	owner       Owner
	on          machine.Machine
	drops       int                 // the machine's count of lost links at the launch
	agent       Agent               // the order's, with the paths and variables of the CLI's machine
	home        string              // on the CLI's machine
	scratch     string              // a private folder there, for the adapter's files and hmz's
	gatewayAddr string              // leads from there to the gateway; "" if the CLI does not use that
	rewrite     account.Rewrite     // of the secrets in the CLI's own files
	substitutes map[string]string   // by one of its files of settings, a copy with tokens for the keys
	hasLogin    bool                // an account's sign-in has been lent to that machine
	shell       *remoteshell.Server // nil unless some commands run on another machine
	toolFence   *toolfence.Fence    // nil unless the tools have a fence of their own
	servers     []machine.Process   // the user's MCP servers
	cleanups    []func()            // run in this order by Close
	usedTools   atomic.Bool

	mu           sync.Mutex // guards the fields below
	conversation string     // the id of the one whose files the adapter may read
	processes    []*process
}

// onClose has Close call cleanup.
func (c *CLI) onClose(cleanup func()) { c.cleanups = append(c.cleanups, cleanup) }

// onCloseIfLinked is onClose for something that the machine removes by itself when its link is lost.
func (c *CLI) onCloseIfLinked(cleanup func()) {
	drops := c.on.Drops()
	c.onClose(func() {
		if c.on.Drops() == drops {
			cleanup()
		}
	})
}

// Close undoes the setup. The adapter's session, and so every process, must have ended.
func (c *CLI) Close() {
	for _, cleanup := range c.cleanups {
		cleanup()
	}
}

// Stale reports whether a link that the CLI depends on has been lost, so that a new launch is needed.
func (c *CLI) Stale() bool { return c.on.Drops() != c.drops || c.shell.Stale() }

// Start runs the manifest's program, and no other, for the adapter.
func (c *CLI) Start(ctx context.Context, asked plugin.Command) (client.Process, error) {
	agent, env := c.agent, c.order.Env
	listing := agent.Adapter
	if listing.CLI.Path == "" {
		return nil, failure.New(failure.Adapter, "adapter %s starts a CLI but names no program in its manifest", listing.Name)
	}
	agent.Account = agent.Account.WithContext(ctx, listing, agent.Model, c.on.IsLocal(), c.owner.Note)
	vars := slices.Clone(agent.Account.Vars)
	for name, value := range asked.Env {
		vars = append(vars, name+"="+value)
	}
	if !c.on.IsLocal() && c.order.Placement.Near == nil { // an anchored CLI gets these from Wrap
		vars = append(vars, remoteshell.Markers(c.order.Placement.Target, env.Shown())...)
	}
	program := slices.Concat([]string{listing.CLI.Path}, listing.CLI.Args)
	files := client.Files{Home: c.home, Sessions: listing.Manifest.Sessions}
	files.Own(c.ownedConversation())
	argv, err := files.Redirect(slices.Concat(program, asked.Args, agent.Account.Args), asked.Output)
	if err != nil {
		return nil, err
	}
	p := &process{stderr: stderr{heard: c.owner.Heard, kept: machine.Excerpt{Tail: searchedStderr}}, forget: c.forget}
	command := machine.Command{Argv: argv, Dir: env.Dir, Files: c.scratch, Env: vars, Stderr: &p.stderr}
	command.Planned = func() error {
		c.order.AwaitBaseline()
		return context.Cause(ctx)
	}
	request := env.Request()
	request.CLI = agent.Needs(vars)
	request.CLI.Substitutes = c.substitutes
	if c.gatewayAddr != "" {
		request.CLI.Hosts = append(request.CLI.Hosts, c.gatewayAddr)
	}
	if err := env.Confine(&command, request); err != nil {
		return nil, err
	}
	c.shell.Wrap(&command, slices.Collect(maps.Keys(asked.Env)))
	c.owner.Watching(env.Watch(c.on, &command))
	if c.toolFence == nil {
		p.Process, err = c.on.Start(ctx, command)
	} else {
		p.Process, err = c.toolFence.Start(ctx, toolfence.Launch{
			CLI: command, Program: program, Withheld: c.signInVariables(command.Env), Shared: asked.Shared, ToolHosts: c.shell.Hosts(),
		})
	}
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.processes = append(c.processes, p)
	return p, nil
}

// signInVariables names the variables that choose the CLI's key or server. It leaves out any
// that the flow's commands also get with the value in vars, since the user has passed that on purpose.
func (c *CLI) signInVariables(vars []string) []string {
	ofCLI, ofCommands := settings.Environ(vars), settings.Environ(c.order.Env.Vars)
	names := slices.Concat(c.agent.Adapter.Manifest.Hush().Hushed, c.agent.Account.Variables, c.agent.Account.Held)
	return slices.DeleteFunc(names, func(name string) bool { return ofCommands[name] != "" && ofCommands[name] == ofCLI[name] })
}

// Own lets the adapter read the files of the conversation with this id.
func (c *CLI) Own(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conversation = id
}

func (c *CLI) ownedConversation() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.conversation
}

// ReadLog reads a file of the conversation, on the CLI's machine.
func (c *CLI) ReadLog(pattern string, offset int64) ([]byte, error) {
	query := machine.LogQuery{Home: c.home, ID: c.ownedConversation(), Sessions: c.agent.Adapter.Manifest.Sessions, Pattern: pattern, Offset: offset}
	return c.on.ReadLog(context.Background(), query)
}

// WriteScratch writes a file that the CLI can read, and returns its path on the CLI's machine.
// An adapter may have made the content from the user's real settings, so their secrets are concealed in it.
func (c *CLI) WriteScratch(name string, content []byte) (string, error) {
	content = []byte(c.rewrite.Conceal(string(content)))
	return path.Join(c.scratch, name), machine.WriteFiles(c.on, c.scratch, []bundle.File{{Name: name, Data: content, Mode: 0o600}})
}

// Settle makes an anchored CLI's mirror equal to its environment, by a look at every file.
func (c *CLI) Settle(ctx context.Context) error { return c.shell.Settle(ctx) }

// Flush is a cheaper Settle, which carries only the changes that either side has been notified of.
func (c *CLI) Flush(ctx context.Context) error { return c.shell.Flush(ctx) }

// SendEdits carries an anchored CLI's edits to its environment, even if ctx has ended.
func (c *CLI) SendEdits(ctx context.Context) (err error) {
	if c.shell.Stale() {
		err = failure.New(failure.Dropped, "the link to %s was lost", c.order.Placement.Target)
	} else {
		err = c.shell.Settle(context.WithoutCancel(ctx))
	}
	if err != nil {
		c.owner.Notice("edits that have not crossed are kept in " + c.shell.Mirror() + ", and go with the next turn in that folder")
	}
	return err
}

// BeginTurn tells the processes that they are no longer idle.
func (c *CLI) BeginTurn() {
	for _, p := range c.running() {
		p.SetIdle(false)
	}
}

// EndTurn sweeps the fences, and reports whether the CLI should stay for the next turn. It should
// not if a fence is no longer whole, or if that would leave a sign-in on another machine.
func (c *CLI) EndTurn() (keep bool) {
	keep = true
	for _, p := range c.running() {
		whole := p.Sweep()
		p.SetIdle(true)
		keep = keep && whole && !c.hasLogin
	}
	return keep
}

// Stop begins to end every process, and does not wait.
func (c *CLI) Stop() {
	for _, p := range c.running() {
		go p.Stop()
	}
}

// CPUTime is what the CLI and its running commands have used.
func (c *CLI) CPUTime() (total time.Duration) {
	for _, p := range c.running() {
		total += p.CPUTime()
	}
	return total + c.shell.CPUTime()
}

// UsedTool notes that the agent has called a tool, and so may have started a background job.
func (c *CLI) UsedTool() { c.usedTools.Store(true) }

// Jobs names what the agent has left running, under its CLI or under one of its MCP servers.
func (c *CLI) Jobs() (names []string) {
	if !c.usedTools.Load() {
		return nil
	}
	for _, p := range c.running() {
		names = append(names, p.Jobs()...)
	}
	for _, server := range c.servers {
		names = append(names, server.Jobs()...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(c.agent.Adapter.Manifest.Helpers, name) })
}

func (c *CLI) running() []*process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.processes)
}

func (c *CLI) forget(p *process) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.processes = slices.DeleteFunc(c.processes, func(other *process) bool { return other == p })
}

// A process is a running CLI. Any output from it counts as a sign of life.
type process struct {
	machine.Process
	stderr stderr
	forget func(*process)
}

func (p *process) Read(buffer []byte) (int, error) {
	defer p.stderr.heard()
	return p.Process.Read(buffer)
}

func (p *process) Exit() plugin.Exit {
	return plugin.Exit{Status: p.Status(), Stderr: lastWords(&p.stderr.kept)}
}

func (p *process) Close() error {
	p.forget(p)
	return p.Process.Close()
}

// A stderr keeps the end of a process's standard error.
type stderr struct {
	heard func()
	kept  machine.Excerpt
}

func (s *stderr) Write(data []byte) (int, error) {
	s.heard()
	return s.kept.Write(data)
}

// lastWords returns the part of a program's standard error that tells why it ended.
func lastWords(stderr *machine.Excerpt) string {
	return excerpt.Pick(stderr.String(), excerpt.Budget{Lines: 60, Bytes: keptStderr})
}
