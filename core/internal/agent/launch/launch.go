// Package launch sets up all that a role's CLI needs in order to run, on this machine or
// another: its program and home, its fence, its way to the gateway, its MCP servers and a
// lent sign-in. It knows nothing of turns.
//
// [Launcher.Prepare] turns an [Order] into a [CLI]. The adapter then starts processes through that.
package launch

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"path/filepath"
	"sync"

	"hmz.local/core/internal/agent/archive"
	"hmz.local/core/internal/agent/gateway"
	"hmz.local/core/internal/agent/remoteshell"
	"hmz.local/core/internal/agent/skill"
	"hmz.local/core/internal/agent/toolserver"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin"
)

// A Placement says where a session's CLI runs. The zero Placement is on its environment's machine.
type Placement struct {
	// Near, unless nil, is the machine that the CLI runs on while it is anchored to its environment.
	Near machine.Machine
	// Harness names the CLI's machine for the epic, and Target names the environment's.
	Harness, Target string
	Transient       bool // the environment's folder is deleted when the run ends
	Sidecars        []remoteshell.Sidecar
}

// Machine returns the machine of a CLI that works in env.
func (p Placement) Machine(env *environment.Environment) machine.Machine {
	return cmp.Or(p.Near, env.Machine)
}

// Extensions are the hooks, tools and skills that a flow adds to a CLI. To change them takes a new process.
type Extensions struct {
	Moments []string // at which the flow's hooks are called
	Tools   []toolserver.Tool
	Skills  []*skill.Skill
}

// The moments that hmz sees for itself, so that the CLI needs no hook for them.
const (
	AskUser      = "ask_user"
	Notification = "notification"
)

// An Order says which CLI to set up, and where.
type Order struct {
	Session    string   // the session's id, which is the same in a resumed run
	Callers    []string // the ids of the sessions whose turns wait for this one's
	Agent      Agent
	Env        *environment.Environment
	Placement  Placement
	Extensions Extensions
	From       archive.Conversation // to resume or to fork; zero for a new conversation
	Fork       bool
	// AwaitBaseline must have returned before anything starts that could change the workspace.
	AwaitBaseline func()
}

// changesOnlyByCLI reports whether nothing of the launch can change the workspace before [machine.Command.Planned] is called for the CLI.
func (o Order) changesOnlyByCLI() bool {
	isHere := o.Env.Machine.IsLocal() && o.Placement.Near == nil && len(o.Placement.Sidecars) == 0
	return isHere && len(o.Agent.Servers) == 0 && o.Agent.Adapter.CLI.Path != ""
}

// An Owner is the session that a CLI reports to. It is called from many goroutines.
type Owner interface {
	// Notice tells the user something about the session, and Note something about the run.
	Notice(text string)
	Note(text string)
	// Heard says that the CLI has printed something.
	Heard()
	// PauseWatchdog allows the CLI to be silent until resume is called.
	PauseWatchdog() (resume func())
	// Cut ends the running try.
	Cut(why error)
	// Watching passes on what can explain a failure of the process that is about to start.
	Watching(watch *environment.Watch)
	// ServerFailed says that one of the user's MCP servers did not start.
	ServerFailed(name string, notice plugin.Event)

	// Route returns a way to a model's server that the session's turns pay for.
	Route(upstream gateway.Upstream) gateway.Route
	// HookHandler serves the hooks of a CLI that calls them over MCP.
	HookHandler() http.Handler
	// UseTool runs one of the flow's tools.
	UseTool(ctx context.Context, name string, input json.RawMessage) (result string, failed bool)
}

// A Launcher holds what the CLIs of one run share. It is safe for concurrent use.
type Launcher struct {
	// Staging is a local folder that the conversations of remote CLIs pass through.
	Staging string

	mirrors remoteshell.Mirrors
	sent    sync.Map // names the programs that the user knows were sent to another machine
	lentTo  sync.Map // by an account's home, the id of the session whose machine has its sign-in

	mu      sync.Mutex
	gateway *gateway.Gateway // nil until a CLI needs it
}

// LocalHome returns the folder of this machine that has the conversations of a CLI which runs on a machine.
func (l *Launcher) LocalHome(agent Agent, on machine.Machine, workdir string) string {
	if on.IsLocal() {
		return agent.home(workdir)
	}
	return filepath.Join(l.Staging, agent.Adapter.Name)
}

// Prepare sets a CLI up, and returns the spec to open its adapter's session with.
// It returns the CLI even with an error, and the caller always closes it.
func (l *Launcher) Prepare(ctx context.Context, order Order, owner Owner) (*CLI, plugin.Spec, error) {
	if !order.changesOnlyByCLI() {
		order.AwaitBaseline()
	}
	on := order.Placement.Machine(order.Env)
	cli := &CLI{order: order, owner: owner, on: on, drops: on.Drops(), agent: order.Agent}
	if on.IsLocal() {
		cli.rewrite = order.Agent.Account.Rewrite()
	} else {
		cli.rewrite = order.Agent.Abroad.Rewrite()
	}
	s := setup{CLI: cli, launcher: l, manifest: order.Agent.Adapter.Manifest}
	for _, step := range []func(context.Context) error{
		s.locate, s.describe, s.openRoute, s.addHooks, s.addTools, s.addSkills, s.addServers, s.openRelays, s.writeSubstitutes,
		s.startShell, s.fenceTools,
	} {
		if err := step(ctx); err != nil {
			return cli, plugin.Spec{}, err
		}
	}
	return cli, s.spec, nil
}

// startGateway returns the run's gateway, which starts at its first use.
func (l *Launcher) startGateway() (_ *gateway.Gateway, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.gateway == nil {
		l.gateway, err = gateway.Start()
	}
	return l.gateway, err
}

// Close closes the mirrors and the gateway. Every CLI must have been closed.
func (l *Launcher) Close() {
	l.mirrors.Close()
	if l.gateway != nil {
		l.gateway.Close()
	}
}
