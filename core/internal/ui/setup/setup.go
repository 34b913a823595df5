// Package setup holds what the menus and the web pages share: a flow's setup as it
// is being made, the CLIs that could fill it, and the form that adds an account.
package setup

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/core/internal/run/plan"
)

// A Setup is a flow and what the user chose for it. The run takes the rest
// from the project's defaults, so a later change to those still counts.
type Setup struct {
	Flow   string
	Agents []spec.Agent
	Envs   []spec.Env
	Params map[string]string // includes the budget's limits
	// Allow names the trusted commands, and the forge, that the user let through, for one run.
	Allow []string

	// These two are not remembered.
	Destination Destination
	Branch      string // "" is a name of hmz's choosing
}

// Request returns the request that runs the setup on a task.
func (s Setup) Request(workspace, task string) plan.Request {
	request := plan.Request{Workspace: workspace, Flow: s.Flow, Task: task, Allow: slices.Clone(s.Allow)}
	s.direct(&request)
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
	if err != nil || flow == "" || flowverse.IsGit(flow) { // reading a flow from git would wait for the network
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
	Declared *interp.Flow
	Preset   settings.FlowDefaults // the project's defaults for the flow
	// PresetDestination is where the project's defaults have the work go.
	PresetDestination Destination

	known bool // a setup was remembered, and it still fits the flow
}

// NewDraft starts from how the flow was last set up. If only that record cannot be read, it returns both a draft and the error.
func NewDraft(workspace, name string, user *settings.Settings) (*Draft, error) {
	f, errFlow := flowverse.Find(workspace, name)
	defaults, errDefaults := settings.LoadDefaults(workspace)
	if err := errors.Join(errFlow, errDefaults); err != nil {
		return nil, err
	}
	last, known, err := user.Remembered(workspace, flowverse.Shown(name))
	d := &Draft{Setup: Setup{Flow: name, Params: map[string]string{}}, Declared: f, Preset: defaults.For(name, f.Ref, f.Name), known: known}
	d.PresetDestination = InWorkspace
	if defaults.Branch {
		d.PresetDestination = OnBranch
	}
	// Remembered choices are kept only for the roles and params that the flow still declares.
	for _, role := range f.Roles {
		if agent, ok := AgentOf(role, last.Agents); ok {
			d.Agents = append(d.Agents, agent)
		}
	}
	d.Envs = slices.DeleteFunc(last.Envs, func(e spec.Env) bool {
		return !slices.ContainsFunc(f.Envs, func(role decl.EnvRole) bool { return role.Name == e.Role })
	})
	for key, value := range last.Params {
		if d.Check(key, value) == nil {
			d.Params[key] = value
		} else {
			d.known = false // the value no longer fits, so the user must see the form
		}
	}
	return d, err
}

// AgentOf returns the first agent that the sources give a role. It ignores a CLI that the flow itself requires.
func AgentOf(role decl.Role, sources ...[]spec.Agent) (spec.Agent, bool) {
	agent, ok := plan.Choose(decl.Role{Name: role.Name, Optional: role.Optional}, sources...)
	agent.Role = role.Name
	return agent, ok
}

// Agent returns who fills a role: the user's choice, else the project's.
func (d *Draft) Agent(role decl.Role) spec.Agent {
	agent, _ := AgentOf(role, d.Agents, d.Preset.Agents)
	return agent
}

// SetAgent fills a role, or with no CLI empties it.
func (d *Draft) SetAgent(agent spec.Agent) {
	d.Agents = slices.DeleteFunc(d.Agents, func(a spec.Agent) bool { return a.Role == agent.Role })
	if agent.CLI != "" {
		d.Agents = append(d.Agents, agent)
	}
}

// SetEnv fills an environment, or with no backend empties it.
func (d *Draft) SetEnv(env spec.Env) {
	d.Envs = slices.DeleteFunc(d.Envs, func(e spec.Env) bool { return e.Role == env.Role })
	if env.Backend != "" {
		d.Envs = append(d.Envs, env)
	}
}

// Remember keeps the setup for the next run in a workspace.
func (s Setup) Remember(workspace string) error {
	return settings.Remember(workspace, flowverse.Shown(s.Flow), settings.FlowDefaults{Agents: s.Agents, Envs: s.Envs, Params: s.Params})
}

// Suggest fills each empty required role with an agent last used here, or else with the first CLI that fits.
func (d *Draft) Suggest(workspace string, r *Roster) {
	last, _ := r.User.LastFlow(workspace) // after an error, only the CLIs are suggested
	used, _, _ := r.User.Remembered(workspace, last)
	for _, l := range r.CLIs {
		used.Agents = append(used.Agents, spec.Agent{CLI: l.Name})
	}
	for _, role := range d.Declared.Roles {
		at := slices.IndexFunc(used.Agents, func(a spec.Agent) bool { return Unfit(r.CLI(a.CLI), role) == nil })
		if at >= 0 && !role.Optional && d.Agent(role).CLI == "" {
			agent := used.Agents[at]
			agent.Role = role.Name
			d.SetAgent(agent)
		}
	}
}

// Check returns the error that a run would give for this value of a param or a budget limit.
func (d *Draft) Check(key, value string) error {
	if err := CheckAlone(key, value); err != nil {
		return err
	}
	if limit, ok := strings.CutPrefix(key, spec.BudgetPrefix); ok {
		var limits budget.Limits
		err := limits.Set(limit, value)
		if limits.Nothing() {
			return fmt.Errorf("a budget of %s allows no turn; raise it", limits)
		}
		return err
	}
	alone := decl.Flow{Name: d.Declared.Name}
	if at := slices.IndexFunc(d.Declared.Params, func(p decl.Param) bool { return p.Name == key }); at >= 0 {
		alone.Params = d.Declared.Params[at : at+1]
	}
	_, err := alone.Bind(map[string]string{key: value})
	return err
}

// values returns the params and limits in force: the user's, else the project's.
func (d *Draft) values() map[string]string {
	values := maps.Clone(d.Preset.Params)
	maps.Copy(values, d.Params)
	return values
}

// LacksBudget reports whether the flow is endless and has no limit yet.
func (d *Draft) LacksBudget() bool {
	var limits budget.Limits
	for key, value := range d.values() {
		if limit, ok := strings.CutPrefix(key, spec.BudgetPrefix); ok {
			_ = limits.Set(limit, value) // the value was checked when it was read or typed
		}
	}
	return d.Declared.Endless && !limits.Any()
}

// EnvOf returns the machine that envs gives a role, as -e takes it after "ROLE=", or "".
func EnvOf(role string, envs []spec.Env) string {
	if at := slices.IndexFunc(envs, func(e spec.Env) bool { return e.Role == role }); at >= 0 {
		return strings.TrimPrefix(envs[at].String(), role+"=")
	}
	return ""
}

// Lack returns the label of the first row that must still be filled, and why.
func (d *Draft) Lack() (label string, why error) {
	for _, role := range d.Declared.Roles {
		if !role.Optional && role.CLI == "" && d.Agent(role).CLI == "" {
			return role.Name, fmt.Errorf("role %s has no agent; press enter to choose one", role.Name)
		}
	}
	for _, role := range d.Declared.Envs {
		if !role.Optional && EnvOf(role.Name, slices.Concat(d.Envs, d.Preset.Envs)) == "" {
			return role.Name, fmt.Errorf("environment %s has no machine; press enter to choose one", role.Name)
		}
	}
	values := d.values()
	for _, p := range d.Declared.Params {
		value, given := values[p.Name]
		if !given && p.Required {
			return p.Name, fmt.Errorf("param %s needs a value", p.Name)
		}
		if err := d.Check(p.Name, value); given && err != nil {
			return p.Name, err
		}
	}
	if d.LacksBudget() {
		return "duration", errors.New("this flow runs until its budget is spent, so it needs one")
	}
	return "", nil
}

// Spell writes a param's value as it would be typed.
func Spell(p decl.Param, value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case []string:
		return strings.Join(value, ",")
	case float64:
		if p.Type == "duration" {
			text := time.Duration(value * float64(time.Second)).String()
			return budget.Decimal(strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(text))
		}
		return budget.Decimal(strconv.FormatFloat(value, 'f', -1, 64))
	}
	return fmt.Sprint(value)
}

// CheckAlone refuses a param that -p would read as several.
func CheckAlone(key, value string) error {
	if read, err := spec.ParseParams([]string{key + "=" + value}); err != nil || len(read) > 1 {
		return errors.New("a comma right before NAME= would start another param; put a space after it")
	}
	return nil
}

// CheckFallback refuses a fallback that would do nothing, would lead back to itself, or could not be read back from the settings.
func CheckFallback(f settings.Fallback) error {
	if f.Place.CLI == "" || len(f.To)+f.Tries == 0 {
		return errors.New("a fallback needs the agent that it is for, and retries or an agent that takes over")
	}
	for _, agent := range append([]spec.Agent{f.Place}, f.To...) {
		if err := CheckAgent(agent); err != nil {
			return err
		}
	}
	return f.Check()
}

// IsSecretParam reports whether a form must hide a param's value, by its name or by what it holds.
func IsSecretParam(name, value string) bool {
	return secret.NamesSecretParam(name) || secret.LooksLikeKey(value)
}

// CheckAgent refuses an agent that the -a flag could not express.
func CheckAgent(agent spec.Agent) error {
	read, err := spec.ParseAgents([]string{agent.String()})
	if err == nil && (len(read) != 1 || read[0] != agent) {
		err = fmt.Errorf("%.200q would be read as something else", agent)
	}
	return err
}

// RuntimeKeys returns the settings keys that the form for a backend's runtime asks for.
func RuntimeKeys(backend string) []string {
	// The backend's own keys matter most, so those that all share go last.
	keys := slices.DeleteFunc(settings.RuntimeKeys(backend), func(key string) bool { return key == "made" })
	shared := len(settings.RuntimeKeys("")) - 1
	return slices.Concat(keys[shared:], keys[:shared])
}
