// Package run turns a request into a checked, wired and recorded run. Every
// front end starts runs through it.
package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"hmz.local/core/internal/agent"
	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/toolserver"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/core/internal/record/event"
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
	Human     Human      // nil is away
	Sink      event.Sink // may be nil
	Notify    string     // as --notify; "" is the settings'

	// Detached has questions wait for a front end, although there is no Human.
	Detached bool
	// Away begins the run as if a front end had said that it is away.
	Away bool
	// Began, unless nil, is called once front ends can attach to the epic in dir.
	Began func(dir string)
	// Ended, unless nil, is called before they learn that the run is over.
	Ended func(event.Event)
}

// A Human answers questions. It is asked one at a time.
type Human interface {
	// Ask returns io.EOF once the person has left for good.
	Ask(ctx context.Context, text string, options []string) (string, error)
}

// A Run is a request that has passed every check, and may be executed once.
type Run struct {
	request Request
	name    string
	flow    *flow.Flow
	agents  []agent.Lineup   // in the order of the flow's roles
	envs    []spec.Env       // with their folders in full
	posts   map[string]*post // those of them on other machines, by role
	abroad  bool             // there may be such
	params  map[string]any
	budget  budget.Limits

	chosen      []spec.Agent      // as agents
	typedParams map[string]string // the budget's too
	lineage     string
	earlier     *earlier // nil unless it resumes one
	rewound     bool     // it does not replay all of that one
	mends       *mends   // nil until a resume has been rehearsed
	callees     map[[2]string]*flow.Flow
	sources     *sources

	user      *settings.Settings
	finder    adapter.Finder
	listings  map[string]adapter.Listing
	fallbacks map[string][]spec.Agent // from --fallback, by role
	prices    *prices
	allowed   []string
	installed []layout.Places
	gaps      []string // in the roles' fences

	process   *scope.Process
	scopes    *scope.Scopes
	envFiles  []string
	typedVars []scope.Typed
	roleVars  map[string]scope.Set
	servers   map[string][]toolserver.Server // by role
	private   private

	envStore    string
	hushed      []string // by the run's CLIs
	commandVars scope.Set
	masker      secret.Masker
	notes       []string // for the user, once the run has begun
}

// Prepare checks a request, and starts no agent and no epic. Its error lists
// every reason for refusing that it could find.
func Prepare(ctx context.Context, request Request) (*Run, error) {
	r, asked, err := read(ctx, request)
	if err != nil {
		return nil, err
	}
	err = r.check(ctx, asked)
	slips := r.nearMisses(asked.defaults)
	if err != nil {
		for _, slip := range slips { // one may be the cause
			err = errors.Join(err, errors.New(slip))
		}
		return nil, r.masker.Error(err)
	}
	r.notes = append(slips, r.notes...)
	return r, nil
}

// check settles all that the run needs. Its error may repeat a secret of the request or of the journal.
func (r *Run) check(ctx context.Context, asked wishes) error {
	preset := asked.preset
	envs, _ := spec.ParseEnvs(r.request.Envs) // castEnvs tells of a fault
	r.abroad = slices.ContainsFunc(append(envs, preset.Envs...), func(e spec.Env) bool { return e.Backend != spec.Local })
	faults := []error{r.checkTask(), checkWatchdog(), r.bind(preset.Params), r.cast(ctx, asked.agents, preset.Agents), r.checkAllowed()}
	r.separateSecrets()
	faults = append(faults, r.checkMetering(ctx), r.castEnvs(ctx, preset.Envs))
	r.learnSecrets()
	if err := errors.Join(faults...); err != nil {
		return err
	}
	if err := r.keepPrivate(ctx, asked.params); err != nil {
		return err
	}
	if err := errors.Join(r.checkFences(ctx), r.checkHooks(ctx), r.checkSkills(ctx)); err != nil {
		return err
	}
	if r.earlier == nil {
		return nil
	}
	if err := r.rehearse(ctx); err != nil {
		return err
	}
	return r.repairCopies(ctx)
}

// wishes are what was typed, and what stands in for the rest.
type wishes struct {
	agents   []spec.Agent
	params   map[string]string
	defaults settings.Defaults
	preset   settings.FlowDefaults // with params laid over it
}

// read takes in a request and all the files that bear on it.
func read(ctx context.Context, request Request) (r *Run, w wishes, err error) {
	var paramsErr error
	w.agents, err = spec.ParseAgents(request.Agents)
	if w.params, paramsErr = spec.ParseParams(request.Params); err != nil || paramsErr != nil {
		return nil, w, errors.Join(err, paramsErr)
	}
	if r, w.defaults, err = load(ctx, request, w.params); err != nil {
		return nil, w, err
	}
	w.preset = w.defaults.For(r.request.Flow, r.flow.Ref, r.flow.Name)
	if r.earlier != nil {
		r.lineage = r.earlier.Lineage
		if w.preset, err = r.earlier.preset(r.flow); err != nil {
			return nil, w, err
		}
	}
	maps.Copy(w.preset.Params, w.params)
	r.typedParams = maps.Clone(w.preset.Params)
	return r, w, r.resolveScopes()
}

func (r *Run) checkAllowed() error {
	for _, list := range r.request.Allow {
		for name := range strings.SplitSeq(list, ",") {
			r.allowed = append(r.allowed, strings.TrimSpace(name))
		}
	}
	return r.flow.CheckAllowed(r.allowed, "--allow %s")
}

// Epic returns the name that the run's epic will have.
func (r *Run) Epic() string { return r.name }

func (r *Run) checkTask() error {
	switch task := strings.TrimSpace(r.request.Task); {
	case len(r.request.Task) > MaxTask:
		return fmt.Errorf("the task is larger than %d MiB; put the rest in a file that the agent can read", MaxTask>>20)
	case task == "" && r.flow.NeedsTask:
		return fmt.Errorf("flow %s needs a task: give it after the options, or with --task-file", r.flow.Name)
	case task != "" && !r.flow.TakesTask:
		return fmt.Errorf("flow %s takes no task and would ignore this one; leave it out", r.flow.Name)
	}
	return nil
}

func checkWatchdog() error {
	if err := budget.CheckNumber(os.Getenv("HUMANIZE_WATCHDOG")); err != nil {
		return fmt.Errorf("HUMANIZE_WATCHDOG: %w", err)
	}
	return nil
}

// bind splits the params into the budget's and the flow's own, and reads both.
func (r *Run) bind(params map[string]string) error {
	var faults []error
	for _, key := range slices.Sorted(maps.Keys(params)) {
		if limit, ok := strings.CutPrefix(key, spec.BudgetPrefix); ok {
			faults = append(faults, r.budget.Set(limit, params[key]))
			delete(params, key)
		}
	}
	if r.flow.Endless && !r.budget.Any() && errors.Join(faults...) == nil {
		faults = append(faults, fmt.Errorf("flow %s runs until its budget is spent, so it needs one: add -b duration=1h or -b output_tokens=200k", r.flow.Name))
	}
	if r.budget.Nothing() {
		faults = append(faults, fmt.Errorf("a budget of %s allows no turn; raise it", r.budget))
	}
	var err error
	r.params, err = r.flow.Bind(params)
	return errors.Join(append(faults, err)...)
}
