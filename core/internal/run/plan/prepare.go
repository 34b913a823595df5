package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/core/internal/flow/runner"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/private"
	"hmz.local/core/internal/run/resume"
	"hmz.local/sdk/plugin/failure"
)

// Prepare checks a request, and starts no agent and no epic. Its error lists
// every reason for refusing that it could find.
func Prepare(ctx context.Context, request Request) (*Plan, error) {
	if fence.NoRuns.IsSet() {
		return nil, errNested
	}
	p, in, err := load(ctx, request)
	if err != nil {
		return nil, err
	}
	err = complete(ctx, p, in)
	if err == nil {
		err = planStart(p)
	}
	misspelt := nearMisses(p, in)
	if err != nil {
		for _, warning := range misspelt { // one of them may be the cause
			err = errors.Join(err, errors.New(warning))
		}
		return nil, p.Masker.Error(err)
	}
	p.Notes = append(misspelt, p.Notes...)
	return p, nil
}

// inputs are what only the making of a plan needs.
type inputs struct {
	agents   []spec.Agent      // as typed
	params   map[string]string // as typed
	defaults settings.Defaults
	preset   settings.FlowDefaults // from the defaults or the resumed run, with the typed params laid over it
	finder   adapter.Finder
	listings map[string]adapter.Listing // the adapters that have been looked up, by the name that was given
	// installed asks the finder where the CLIs keep their files.
	installed func() installedCLIs

	branchByDefault bool // only the project's defaults ask for a branch
}

// load reads the request, the settings, the run to resume and the flow. It returns
// the start of a plan, in which no role is filled.
func load(ctx context.Context, request Request) (p *Plan, in *inputs, err error) {
	agents, agentsErr := spec.ParseAgents(request.Agents)
	params, paramsErr := spec.ParseParams(request.Params)
	if err := errors.Join(agentsErr, paramsErr); err != nil {
		return nil, nil, err
	}
	maps.Copy(params, request.Values)
	if request.Workspace, err = paths.Workspace(request.Workspace); err != nil {
		return nil, nil, err
	}
	p = &Plan{Request: request, Epic: epic.NewName(time.Now()), Runtimes: map[string][]Choice{}, Sources: new(Sources), Private: private.New(), lastHome: new(atomic.Pointer[string])}
	in = &inputs{agents: agents, params: params, listings: map[string]adapter.Listing{}}
	process := scope.NewProcess(os.Environ())
	if p.Vars.Files, err = request.Variables.readFiles(process, request.Variables.Files, request.Workspace); err != nil {
		return nil, nil, err
	}
	if request.NoFence {
		ctx = runner.AllowUnfenced(ctx)
	}
	if err := loadSettings(p, in); err != nil {
		return nil, nil, err
	}
	in.installed = func() (found installedCLIs) {
		found.places, found.silent = in.finder.Installed(ctx)
		return found
	}
	if err := loadFlow(ctx, p, in); err != nil {
		return nil, nil, err
	}
	return p, in, resolveVars(p, process)
}

// loadSettings must follow the .env files, which may set HUMANIZE_HOME.
func loadSettings(p *Plan, in *inputs) (err error) {
	if p.Settings, err = settings.Load(); err != nil {
		return err
	}
	if in.finder, err = adapter.NewFinder(p.Settings, p.Request.Workspace); err != nil {
		return err
	}
	home, err := paths.Home()
	if err != nil {
		return err
	}
	p.Store = fence.Resolved(filepath.Join(home, "envs"))
	if _, err := paths.Machine(); err != nil {
		return err
	}
	in.defaults, err = settings.LoadDefaults(p.Request.Workspace)
	return err
}

// loadFlow finds the run to resume, the flow, and what is preset for that flow.
func loadFlow(ctx context.Context, p *Plan, in *inputs) (err error) {
	request := &p.Request
	typedRef := request.Flow // a URL may hold credentials, which only the fetch gets
	request.Flow = flowverse.Shown(typedRef)
	p.Lineage = p.Epic
	if request.Continue != nil {
		if err := loadContinued(ctx, p, in); err != nil {
			return err
		}
	} else if request.Resume != nil {
		query := resume.Query{Workspace: request.Workspace, Epic: request.Resume.Epic, Flow: request.Flow}
		if p.Earlier, err = resume.Load(ctx, query, request.Task, in.params); err != nil {
			return err
		}
		request.Flow = cmp.Or(request.Flow, p.Earlier.Flow)
		request.Task = cmp.Or(request.Task, string(p.Earlier.Task))
		p.Lineage = p.Earlier.Lineage
		p.Sources.recall(p.Earlier.History)
	}
	if err := delegate(p); err != nil {
		return err
	}
	ref := cmp.Or(typedRef, request.Flow)
	find := func() (*interp.Flow, error) { return p.Sources.pins.Find(ctx, request.Workspace, nil, ref) }
	if request.Flow == "" { // only Reaches asks this way
		p.Flow = new(interp.Flow)
	} else if p.Flow, err = p.findFlow(ref, find); err != nil {
		return err
	}
	project := in.defaults.For(request.Flow, p.Flow.Ref, p.Flow.Name)
	in.preset = project
	if p.Previous() != nil {
		if in.preset, err = p.Previous().Choices(&p.Flow.Flow); err != nil {
			return err
		}
	}
	maps.Copy(in.preset.Params, in.params)
	p.ParamsTyped = maps.Clone(in.preset.Params)
	for name, value := range p.ParamsTyped {
		// A resumed run's param that differs from the project's default was typed for that run.
		if in.params[name] != "" || p.Previous() != nil && project.Params[name] != value {
			p.paramPaths = append(p.paramPaths, pathsIn(value)...)
		}
	}
	slices.Sort(p.paramPaths)
	return nil
}

// complete fills in the rest of a plan. Its error may repeat a secret of the request or of the journal.
func complete(ctx context.Context, p *Plan, in *inputs) error {
	if err := checkDelegated(p, in); err != nil {
		return err
	}
	if err := chooseBranch(p, in); err != nil {
		return err
	}
	// The steps of this first group all run, so that one refusal lists all their faults.
	faults := []error{checkTask(p.Flow, p.Request.Task)}
	if err := budget.CheckNumber(os.Getenv("HUMANIZE_WATCHDOG")); err != nil {
		faults = append(faults, fmt.Errorf("HUMANIZE_WATCHDOG: %w", err))
	}
	faults = append(faults, bindParams(p, in.preset.Params))
	faults = append(faults, holdDelegatedParams(p))
	envs, envsErr := spec.ParseEnvs(p.Request.Envs)
	envs = append(envs, in.preset.Envs...)
	p.Remote = slices.ContainsFunc(envs, func(e spec.Env) bool { return e.Backend != spec.Local })
	faults = append(faults, planPhone(p))
	remote := seekRemote(ctx, p)
	defer func() { p.GitRemote = remote() }()
	faults = append(faults, planForge(ctx, p, remote))
	if !p.Request.NoFence { // these two wait for the system, and so does the filling of the roles
		go fence.Probe()
		in.installed = meanwhile(in.installed)
		defer in.installed()
	}
	faults = append(faults, fillAgents(ctx, p, in))
	for _, list := range p.Request.Allow {
		for name := range strings.SplitSeq(list, ",") {
			p.Allowed = append(p.Allowed, strings.TrimSpace(name))
		}
	}
	faults = append(faults, p.Flow.CheckAllowed(p.Allowed, "--allow %s"))
	separateSecrets(p)
	p.Prices = newPrices(ctx, p.Settings.Prices, p.Budget)
	for _, lineup := range p.Agents {
		faults = append(faults, p.Prices.CheckBudget(ctx, lineup, p.Budget))
	}
	if envsErr == nil {
		envsErr = fillEnvs(ctx, p, envs)
	}
	faults = append(faults, checkTokens(p))
	learnSecrets(p)
	if err := errors.Join(append(faults, envsErr, planBranch(ctx, p, in))...); err != nil {
		return err
	}

	if err := keepPrivate(ctx, p, in.params); err != nil {
		return err
	}
	if err := errors.Join(checkFences(p, in), checkHooks(ctx, p), checkSkills(ctx, p)); err != nil {
		return err
	}
	if p.Previous() == nil {
		return nil
	}
	planConversations(p)
	if p.Earlier != nil {
		if err := rehearse(ctx, p); err != nil {
			return err
		}
	}
	return repairCopies(ctx, p)
}

// meanwhile begins work, and returns a function that waits for its result.
func meanwhile[T any](work func() T) (await func() T) {
	await = sync.OnceValue(work)
	go await()
	return await
}

func checkTask(f *interp.Flow, task string) error {
	switch blank := strings.TrimSpace(task) == ""; {
	case len(task) > MaxTask:
		return fmt.Errorf("the task is larger than %d MiB; put the rest in a file that the agent can read", MaxTask>>20)
	case blank && f.NeedsTask:
		return fmt.Errorf("flow %s needs a task: give it after the options, or with --task-file", f.Name)
	case !blank && !f.TakesTask:
		return fmt.Errorf("flow %s takes no task and would ignore this one; leave it out", f.Name)
	}
	return nil
}

// bindParams sets the plan's budget from the params that belong to it, and its Params from the rest.
func bindParams(p *Plan, params map[string]string) (err error) {
	var faults []error
	for _, key := range slices.Sorted(maps.Keys(params)) {
		if limit, ok := strings.CutPrefix(key, spec.BudgetPrefix); ok {
			faults = append(faults, p.Budget.Set(limit, params[key]))
			delete(params, key)
		}
	}
	if p.Flow.Endless && !p.Budget.Any() && errors.Join(faults...) == nil {
		faults = append(faults, fmt.Errorf("flow %s may run until its budget is spent, so it needs one: add -b duration=1h or -b output_tokens=200k", p.Flow.Name))
	}
	if p.Budget.Nothing() {
		faults = append(faults, fmt.Errorf("a budget of %s allows no turn; raise it", p.Budget))
	}
	p.Params, err = p.Flow.Bind(params)
	return errors.Join(append(faults, err)...)
}

// keepPrivate hides the flow's own files, the .env files and the folders of its private
// params. typed are the params that the user gave, who is trusted more than the project.
func keepPrivate(ctx context.Context, p *Plan, typed map[string]string) error {
	area := p.workArea(ctx, p.note)
	p.Private.AddFlow(p.Flow, area)
	for _, file := range p.Vars.Files {
		p.Private.AddEnvFile(file, area)
	}
	var faults []error
	for _, param := range p.Flow.Params {
		dir, _ := p.Params[param.Name].(string)
		if param.Type != decl.TypePrivate || dir == "" {
			continue
		}
		if rest, inHome := strings.CutPrefix(dir, "~/"); inHome {
			dir = filepath.Join(area.Home, rest)
		} else if !filepath.IsAbs(dir) {
			dir = filepath.Join(p.Request.Workspace, dir)
		}
		dir = fence.Resolved(filepath.Clean(dir))
		p.Params[param.Name] = dir
		if _, byUser := typed[param.Name]; !byUser && p.Previous() == nil && !fence.Within(dir, p.Request.Workspace) {
			faults = append(faults, fmt.Errorf("param %s: the project's defaults cannot name %s, which is outside it; if you trust them, add -p %[1]s=%[2]s", param.Name, dir))
		} else if err := p.Private.AddFolder(dir, area); err != nil {
			faults = append(faults, fmt.Errorf("param %s: %w", param.Name, err))
		}
	}
	return errors.Join(faults...)
}

// checkSkills reads the skills of the roles that are filled.
func checkSkills(ctx context.Context, p *Plan) error {
	var faults []error
	for _, a := range p.Agents {
		if _, err := p.Sources.Skills(ctx, effect.Skills{Flow: p.Flow.Path, Refs: p.Role(a.Role).Skills}); err != nil {
			faults = append(faults, fmt.Errorf("role %s: %w", a.Role, err))
		}
	}
	return errors.Join(faults...)
}

// checkHooks plays the flow up to its first effect, to refuse a hook or a tool that a CLI cannot take.
func checkHooks(ctx context.Context, p *Plan) error {
	if !p.Flow.MayHook() {
		return nil
	}
	_, err := p.Flow.Run(ctx, p.Input(ctx, p.note), effect.Concurrently(ctx, dryRun{}))
	if _, fromFlow := errors.AsType[*interp.Error](err); fromFlow && failure.KindOf(err) == failure.Unsupported {
		return err
	}
	return nil
}

// A dryRun ends a flow at its first effect, and carries out none.
type dryRun struct{}

func (dryRun) Do(_ context.Context, step effect.Step) error {
	if _, prints := step.Effect.(*effect.Print); prints {
		return nil
	}
	return effect.Fatal(failure.New(failure.Stopped, "the check is over"))
}
