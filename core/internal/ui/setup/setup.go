// Package setup holds what the menus and the web pages share: a flow's setup as it
// is being made, the CLIs that could fill it, and the form that adds an account.
package setup

import (
	"errors"
	"maps"
	"slices"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/run"
)

// A Setup is a flow and what the user chose for it. The run takes the rest
// from the project's defaults, so a later change to those still counts.
type Setup struct {
	Flow   string
	Agents []spec.Agent
	Envs   []spec.Env
	Params map[string]string // the budget's too
	// Allow names the trusted commands that the user let through, for one run.
	Allow []string
}

// Request returns the request that runs the setup on a task.
func (s Setup) Request(workspace, task string) run.Request {
	request := run.Request{Workspace: workspace, Flow: s.Flow, Task: task, Allow: slices.Clone(s.Allow)}
	for _, agent := range s.Agents {
		request.Agents = append(request.Agents, agent.String())
	}
	for _, env := range s.Envs {
		request.Envs = append(request.Envs, env.String())
	}
	for _, key := range slices.Sorted(maps.Keys(s.Params)) {
		request.Params = append(request.Params, key+"="+s.Params[key])
	}
	return request
}

// Remembered returns how a flow, or for "" the last one, was set up in a
// workspace. It reports false if that is not enough for a run: the flow was never
// set up, has changed since, or has trusted commands to ask about. Flow is set
// even then, if it is known.
func Remembered(workspace, flow string) (Setup, bool) {
	user, err := settings.Load()
	if err == nil && flow == "" {
		flow, err = user.LastFlow(workspace)
	}
	if err != nil || flow == "" || flowverse.IsGit(flow) { // that would wait for the network
		return Setup{Flow: flow}, false
	}
	d, err := NewDraft(workspace, flow, user)
	if err != nil {
		return Setup{Flow: flow}, false
	}
	label, _ := d.Lack()
	return d.Setup, d.known && label == "" && len(d.Declared.Trusted) == 0
}

// A Draft is a setup being made.
type Draft struct {
	Setup
	Declared *flow.Flow
	Preset   settings.FlowDefaults // the project's
	known    bool                  // it was remembered, and still fits
}

// NewDraft returns a draft even beside an error, if only what was remembered is at fault.
func NewDraft(workspace, name string, user *settings.Settings) (*Draft, error) {
	f, errFlow := flowverse.Find(workspace, name)
	defaults, errDefaults := settings.LoadDefaults(workspace)
	if err := errors.Join(errFlow, errDefaults); err != nil {
		return nil, err
	}
	last, known, err := user.Remembered(workspace, flowverse.Shown(name))
	d := &Draft{Setup: Setup{Flow: name, Params: map[string]string{}}, Declared: f, Preset: defaults.For(name, f.Ref, f.Name), known: known}
	// Only what the flow still declares is taken over.
	for _, role := range f.Roles {
		if agent, ok := AgentOf(role, last.Agents); ok {
			d.Agents = append(d.Agents, agent)
		}
	}
	d.Envs = slices.DeleteFunc(last.Envs, func(e spec.Env) bool {
		return !slices.ContainsFunc(f.Envs, func(role flow.EnvRole) bool { return role.Name == e.Role })
	})
	for key, value := range last.Params {
		if d.Check(key, value) == nil {
			d.Params[key] = value
		} else {
			d.known = false // the user should see what takes its place
		}
	}
	return d, err
}

// AgentOf returns whom the sources name for a role, and not the CLI that the flow itself insists on.
func AgentOf(role flow.Role, sources ...[]spec.Agent) (spec.Agent, bool) {
	agent, ok := run.Choose(flow.Role{Name: role.Name, Optional: role.Optional}, sources...)
	agent.Role = role.Name
	return agent, ok
}

// Agent returns who fills a role: the user's choice, else the project's.
func (d *Draft) Agent(role flow.Role) spec.Agent {
	agent, _ := AgentOf(role, d.Agents, d.Preset.Agents)
	return agent
}

// SetAgent fills a role, or with no CLI empties it.
func (d *Draft) SetAgent(agent spec.Agent) {
	if d.Agents = slices.DeleteFunc(d.Agents, func(a spec.Agent) bool { return a.Role == agent.Role }); agent.CLI != "" {
		d.Agents = append(d.Agents, agent)
	}
}

// SetEnv fills an environment, or with no backend empties it.
func (d *Draft) SetEnv(env spec.Env) {
	if d.Envs = slices.DeleteFunc(d.Envs, func(e spec.Env) bool { return e.Role == env.Role }); env.Backend != "" {
		d.Envs = append(d.Envs, env)
	}
}

// Remember keeps the setup for the next run in a workspace.
func (s Setup) Remember(workspace string) error {
	return settings.Remember(workspace, flowverse.Shown(s.Flow), settings.FlowDefaults{Agents: s.Agents, Envs: s.Envs, Params: s.Params})
}
