// Package plan checks a [Request] and settles all that its run will need: the flow, who fills
// each role, the variables, the fences and the budget. [Prepare] returns that as a [Plan],
// which package execute carries out. Every front end starts its runs this way.
package plan

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"hmz.local/core/internal/agent/archive"
	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/config/version"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/forge"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/core/internal/flow/runner"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/phone"
	"hmz.local/core/internal/run/private"
	"hmz.local/core/internal/run/resume"
)

// MaxTask is the size of the largest task, in bytes.
const MaxTask = 16 << 20

// A Request is a run as a user asks for it.
type Request struct {
	Workspace string
	Flow      string
	Task      string
	Agents    []string // each as -a takes it
	Envs      []string // each as -e takes it
	Params    []string // each as -p takes it
	Allow     []string // the flow's trusted commands, each as --allow takes it
	Fallbacks []string // each as --fallback takes it
	Variables Variables
	NoFence   bool
	Profile   bool       // samples this process's descendants into the epic
	Resume    *Resume    // nil starts afresh
	Continue  *Continue  // likewise
	Human     Human      // nil means that nobody is there to ask
	Sink      event.Sink // may be nil
	Notify    string     // as --notify; "" takes the command from the settings
	Phone     bool       // as --human phone: questions wait for the phone although there is no Human

	At string // as --at; "" starts at once

	// Branch is as --branch, where "" is a name of hmz's choosing. Nil leaves it to the project's defaults.
	Branch        *string
	NoBranch      bool // as --no-branch
	PullRequest   bool // as --pr, which implies a branch
	NoPullRequest bool // as --no-pr

	// UsefulOnly refuses a resume that would end at once as the earlier run did.
	UsefulOnly bool

	// Values are more params, by name. Unlike those of Params, they are not split at commas.
	Values map[string]string
	// Delegated says that another agent asks for the run, which must then keep to the rules in delegated.go.
	// A run that resumes or continues a delegated one is delegated too.
	Delegated bool

	// Detached has questions wait for a front end, although there is no Human.
	Detached bool
	// Away begins the run as if a front end had said that the user is away.
	Away bool
	// Began, unless nil, is called once front ends can attach to the epic in dir.
	Began func(dir string)
	// Ended, unless nil, is called before the front ends learn that the run is over.
	Ended func(event.Event)
}

// A Human answers questions. It is asked one at a time.
type Human interface {
	// Ask returns io.EOF once the person has left for good.
	Ask(ctx context.Context, text string, options []string) (string, error)
}

// A Plan is a request that has passed every check. It may be executed once.
//
// No field changes after [Prepare] returns. Only what the last group points to grows as the
// run goes on, since a run meets more secrets, prices and flows than can be known beforehand.
type Plan struct {
	Request  Request // with the workspace in full, and the flow and task of a resumed run
	Settings *settings.Settings
	Flow     *interp.Flow
	Epic     string // the name that the run's epic will have
	Lineage  string // the first epic in a chain of resumes

	Agents      Agents
	Envs        []spec.Env          // the filled environment roles
	Runtimes    map[string][]Choice // for those on other machines, by role: the runtime, then its fallbacks
	Remote      bool                // an environment was given on another machine
	Store       string              // this machine's folder for clones, scratch folders and worktrees
	Vars        Vars
	Params      map[string]any
	ParamsTyped map[string]string // the text of Params and Budget, as typed or preset
	Budget      budget.Limits
	Allowed     []string // the trusted commands that the user has allowed

	Phone  *phone.Server // nil unless the settings have a phone that can be used
	Forge  *forge.Forge  // nil unless the run opens a pull request, or its flow uses the forge
	Branch *epic.Branch  // nil if the run works in the workspace itself
	// GitRemote is where the run's work may be pushed, now or later. It is nil if the workspace has no remote.
	GitRemote *epic.Remote
	// BranchTip is where earlier runs left Branch, or "". Warnings say what its copy will lack.
	BranchTip string
	Warnings  []string

	Continued *resume.Earlier // nil unless the run continues one
	// Conversations are those of the continued run, by the role whose first session goes on in each.
	Conversations map[string]archive.Conversation

	Start   Start
	Earlier *resume.Earlier // nil unless the run resumes one
	Replay  Replay
	Notes   []string // to tell the user once the run has begun
	Gaps    []string // likewise, what the fences cannot hold

	Masker  secret.Masker
	Prices  *Prices
	Sources *Sources
	Private *private.Files

	lastHome *atomic.Pointer[string] // names the home of the last runner that was started with one

	// Environments are for [Plan.StartRunner]. Package envs sets them in its own copy of the plan.
	Environments Environments

	chosen, fallbacks []spec.Agent    // as the user gave them, for the journal
	installed         []layout.Places // the files of every CLI here, which fences protect
	paramPaths        []string        // the paths in the params that the user typed
}

func (p *Plan) note(text string) { p.Notes = append(p.Notes, text) }

// Workdirs returns the folder of each filled environment role, and of the workspace. That is the user's own, also in a run on a branch.
func (p *Plan) Workdirs() map[string]string {
	dirs := map[string]string{string(effect.Workspace): p.Request.Workspace}
	for _, e := range p.Envs {
		dirs[e.Role] = e.Workdir
	}
	return dirs
}

// Trees returns the folders of [Plan.Workdirs] in order. It leaves out pools, which have none.
func (p *Plan) Trees() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Values(p.Workdirs())), func(dir string) bool { return dir == "" })
}

// Environment returns a folder on a machine, with the run's variables and no fence.
func (p *Plan) Environment(on machine.Machine, dir string) *environment.Environment {
	return &environment.Environment{
		Machine: on, Dir: dir, Root: dir, Store: p.Store,
		Vars: p.Vars.commands.Environ(), CheckVars: p.Vars.Scopes.Verifier.Environ(),
		UserVariables: slices.Collect(maps.Keys(p.Vars.Scopes.Known())), Masker: p.Masker,
		Hidden: func() []string {
			hidden, _ := p.Private.Paths()
			return hidden
		},
	}
}

func (p *Plan) local(dir string) *environment.Environment { return p.Environment(machine.Local{}, dir) }

// Role returns the declaration of an agent role, or the zero Role.
func (p *Plan) Role(name string) decl.Role {
	if i := slices.Index(p.Flow.RoleNames(), name); i >= 0 {
		return p.Flow.Roles[i]
	}
	return decl.Role{}
}

// Began describes the run for its epic. It is not yet masked.
func (p *Plan) Began() epic.Began {
	began := epic.Began{
		Flow: p.Request.Flow, Ref: p.Flow.Ref, Task: p.Request.Task, Workspace: p.Request.Workspace, Folder: paths.Identity(p.Request.Workspace),
		Fenced: !p.Request.NoFence, Allowed: p.Allowed, Profile: p.Request.Profile,
		Resumable: p.Flow.CheckResumable() == nil, Grant: p.Flow.Workspace, Envs: spelt(p.Envs), Params: map[string]any{}, Budget: p.Budget, Version: version.String(),
		Branch: p.Branch, PullRequest: p.Request.PullRequest, Remote: p.GitRemote, Delegated: p.Request.Delegated,
	}
	if r := p.Flow.Runner; r != nil {
		began.Runner = &epic.Runner{Name: r.Name, Version: r.Version, SHA256: r.SHA256}
	}
	if p.Earlier != nil {
		began.PickedUp = p.Earlier.Name
		began.Continues = p.Earlier.Began.Continues
	}
	if p.Continued != nil {
		began.Continues = p.Continued.Name
	}
	if previous := p.Previous(); previous != nil && previous.Move != nil {
		began.MovedFrom = previous.Move.From
	}
	maps.Copy(began.Params, p.Params)
	for _, a := range p.Agents {
		began.Agents = append(began.Agents, epic.FilledRole{
			Role: a.Role, CLI: a.Adapter.Name, Model: a.Model, Effort: a.Effort, Account: a.Provider(), Grant: p.Role(a.Role).Grant,
			Adapter: a.Adapter.Manifest.Name, AdapterVersion: a.Adapter.Manifest.Version, AdapterSHA256: a.Adapter.SHA256,
			CLIVersion: a.Adapter.CLI.Version,
		})
	}
	return began
}

// Origin describes the run for its journal, from which a resume reads it.
func (p *Plan) Origin() resume.Origin {
	return resume.Origin{
		Lineage: p.Lineage, Flow: p.Request.Flow, Task: effect.Bytes(p.Request.Task), Params: p.ParamsTyped,
		Agents: spelt(p.chosen), Fallbacks: spelt(p.fallbacks), Envs: spelt(p.Envs), EnvFiles: p.Vars.Files, Variables: p.Vars.typed,
	}
}

// Input describes the run for its flow. note gets the remarks about each flow that this one calls.
func (p *Plan) Input(ctx context.Context, note func(string)) interp.Input {
	input := interp.Input{Task: p.Request.Task, Params: p.Params, Budget: p.Budget, Workdirs: p.Workdirs(), Agents: map[string]interp.AgentInfo{}}
	input.Name = p.Lineage
	if p.Branch != nil {
		input.Workdirs[string(effect.Workspace)] = p.Branch.Workdir
	}
	input.Start = p.StartRunner
	input.Hosts = map[string]interp.Host{}
	for _, e := range p.Envs {
		input.Hosts[e.Role] = interp.Host{Backend: e.Backend, Provider: e.Provider}
	}
	if p.Request.NoFence {
		ctx = runner.AllowUnfenced(ctx)
	}
	area := p.workArea(ctx, note)
	input.Find = func(caller *interp.Flow, ref string) (*interp.Flow, error) {
		found, err := p.findFlow(ref, func() (*interp.Flow, error) { return p.Sources.callee(ctx, p.Request.Workspace, caller, ref) })
		if err == nil {
			p.Private.AddFlow(found, area)
		}
		return found, err
	}
	for _, a := range p.Agents {
		filled := interp.AgentInfo{CLI: a.Adapter.Name, Model: a.Model, Effort: a.Effort, Account: a.Provider(), Aliases: a.Adapter.Manifest.Aliases, Lacking: map[string]string{}}
		for _, capability := range a.Adapter.Manifest.Capabilities {
			if i := slices.IndexFunc(a.Fallbacks, func(f launch.Agent) bool { return !f.Adapter.Manifest.Can(capability) }); i >= 0 {
				filled.Lacking[string(capability)] = a.Fallbacks[i].Adapter.Name
			} else {
				filled.Capabilities = append(filled.Capabilities, string(capability))
			}
		}
		input.Agents[a.Role] = filled
	}
	return input
}

func (p *Plan) workArea(ctx context.Context, note func(string)) private.WorkArea {
	trees := p.Trees()
	inGit := func(path string, isFolder bool) bool {
		return slices.ContainsFunc(trees, func(dir string) bool {
			env := p.local(dir)
			env.Hidden = nil // the private files are locked while they ask this
			return git.Shows(ctx, env, path, isFolder)
		})
	}
	return private.WorkArea{Dirs: trees, Home: p.Vars.Scopes.Shell["HOME"].Value, InGit: inGit, Note: note}
}

// spelt returns specs as their flags take them.
func spelt[T interface{ String() string }](specs []T) (texts []string) {
	for _, s := range specs {
		texts = append(texts, s.String())
	}
	return texts
}
