// Package interp loads and runs flows that are written in Starlark.
//
// [Source.Load] executes a file's top level, which can only compute and declare.
// [Flow.Run] calls one declared function. Whatever that function does besides
// computing is an effect, which it hands to an [effect.Queue] and then waits
// for. Given the same results in the same order, a flow asks for
// the same effects.
//
// A loaded flow is frozen, so any number of runs may share it. All the state
// of a run is reached through its Starlark threads.
package interp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/runner"
	"hmz.local/core/internal/record/board"
	"hmz.local/sdk/plugin/failure"
)

// A Flow is a declaration, with the Starlark function or the runner that runs it.
type Flow struct {
	decl.Flow

	Runner     *runner.Runner `json:"-"` // nil for a flow in Starlark
	KeepsState bool           `json:"-"` // the flow starts again from the top in a resume, with the state that it saved

	function *starlark.Function
	own      *foreignFunction // the function of a flow that a runner has declared in order to call it
	module   *Module
}

// Input is what one run of a flow starts from.
type Input struct {
	Name   string // the run's name, which a resume keeps
	Task   string
	Params map[string]any       // from [Flow.Bind]
	Agents map[string]AgentInfo // by role; an optional role may be absent
	Budget budget.Limits
	// Workdirs has each environment's folder by role, and the workspace's under "workspace". An optional role may be absent.
	Workdirs map[string]string
	Hosts    map[string]Host // by role; an environment that has none is on this machine
	Find     Finder          // finds the flows that call() names
	Recall   effect.Recall   // nil unless the run is resumed
	Board    *board.Tracker  // gets the work that the flow names; may be nil

	Start runner.Starter // starts the runner of a flow in another language
	// Declared, unless nil, is shown each flow that a runner declares in order to call it.
	Declared func(*decl.Flow)
}

// An AgentInfo is what a flow may know about the agent that fills a role.
type AgentInfo struct {
	CLI, Model, Effort string
	Account            string // "" is the CLI's own sign-in
	Aliases            []string
	Capabilities       []string          // those that the CLI and all its fallbacks have
	Lacking            map[string]string // for each other capability of the CLI, a fallback that lacks it
}

// A frame is one call of a flow, the run's own included.
type frame struct {
	id      string // the ID of the step that entered it; "" for the run's own flow
	depth   int
	caller  *frame // nil for the run's own flow
	flow    *Flow
	task    string
	params  map[string]any
	budget  budget.Limits
	bounded bool // this call or one that encloses it has a budget

	unfinished string // the reason that the flow last gave to unfinished()

	passedOn []string // the params that are the run's own, handed down unchanged

	state stateOwner

	agents    map[string]actor
	envs      map[string]envArg
	workspace envArg
	sessions  []*session // those that have had a turn, and may still be open
}

// Run calls the flow's function, and returns its result as JSON. No step is left in the queue by then, but the host must close the
// sessions that are still open. When ctx ends, the flow ends with ctx's cause. The error is an [*Error].
func (f *Flow) Run(ctx context.Context, input Input, queue effect.Queue) (json.RawMessage, error) {
	return f.runOn(ctx, newThread(maxSteps, 1000, nil), input, queue)
}

func (f *Flow) runOn(ctx context.Context, thread *starlark.Thread, input Input, queue effect.Queue) (json.RawMessage, error) {
	top, err := f.newFrame(input)
	if err != nil {
		return nil, err
	}
	guardOf(thread).more = func() *Error {
		if ctx.Err() != nil {
			return stopped(ctx)
		}
		return nil
	}
	s := &scheduler{ctx: ctx, queue: queue, find: input.Find, params: input.Params, recall: input.Recall, first: thread, waiting: map[string]*branch{}}
	s.runName = input.Name
	s.start = input.Start
	s.declared = input.Declared
	root := &branch{scheduler: s, path: "0", frame: top, task: newTask(input.Board)}
	root.begin(thread, top.run)
	s.run()

	fault := root.fault
	root.task.end(fault)
	switch {
	case fault == nil:
		return toJSONOrString(thread, root.value), nil
	case ctx.Err() != nil && !fault.fatal:
		stop := stopped(ctx)
		fault.Failure = stop.Failure
		fault.cause = stop.cause
		fault.fatal = true
	case fault.Failure.Kind == failure.Script || fault.Failure.Kind == failure.Limit && fault.fatal:
		fault = fault.locate()
	case fault.retriable && fault.Failure.Kind == failure.Failed:
		fault.Halted = true // it is no verdict that a resume would only repeat
	}
	return nil, top.withUnfinished(fault)
}

// newFrame returns the frame of the run's own flow, with its roles filled from input.
func (f *Flow) newFrame(input Input) (*frame, error) {
	top := &frame{
		flow: f, task: input.Task, params: input.Params, budget: input.Budget, bounded: input.Budget.Any(),
		agents: map[string]actor{}, envs: map[string]envArg{},
	}
	for _, role := range f.Roles {
		if filled, ok := input.Agents[role.Name]; ok {
			top.agents[role.Name] = actor{AgentInfo: filled, role: role.Name}.as(f, role)
		} else if !role.Optional {
			return nil, raise(failure.Missing, "no agent fills the role %s", role.Name)
		}
	}
	envOf := func(role decl.EnvRole) envArg {
		return envArg{environment{name: effect.Env(role.Name), workdir: input.Workdirs[role.Name], role: role, host: input.Hosts[role.Name], foreign: f.Runner != nil}.object()}
	}
	top.workspace = envOf(f.WorkspaceRole())
	for _, role := range f.Envs {
		if _, filled := input.Workdirs[role.Name]; filled {
			top.envs[role.Name] = envOf(role)
		} else if !role.Optional {
			return nil, raise(failure.Missing, "no environment fills the role %s", role.Name)
		}
	}
	return top, nil
}

// run runs the frame's flow on the thread's branch.
func (f *frame) run(thread *starlark.Thread) (starlark.Value, error) {
	if f.flow.Runner != nil {
		return f.runAfar(thread)
	}
	if b := branchOf(thread); b.mode == effect.Keyed { // the IDs of Starlark's steps do not follow from what they ask
		b.mode = effect.Ordered
		defer func() { b.mode = effect.Keyed }()
	}
	return f.play(thread, f.flow.function)
}

// play calls the flow's function, and then ends the sessions that it left open.
func (f *frame) play(thread *starlark.Thread, function starlark.Callable) (starlark.Value, error) {
	argument, err := f.newContext(thread)
	if err != nil {
		return nil, err
	}
	value, err := starlark.Call(thread, function, starlark.Tuple{argument}, nil)
	c := invocation{thread: thread, name: "session"}
	for i := 0; i < len(f.sessions) && (err == nil || catchable(c, err)); i++ { // a session_end hook may open more sessions
		errEnd := f.sessions[i].end(c, false)
		err = cmp.Or(err, errEnd)
	}
	return value, err
}

func contextAttrs() []string {
	return []string{"agents", "budget", "envs", "forge", "human", "params", "run", "task", "trusted", "usage", "workspace"}
}

// newContext builds the ctx that the flow's function gets.
func (f *frame) newContext(thread *starlark.Thread) (*object, error) {
	agents := starlark.StringDict{}
	for _, role := range f.flow.Roles {
		agents[role.Name] = starlark.None
		if a, ok := f.agents[role.Name]; ok {
			agents[role.Name] = newAgent(role.Name, a, f.workspace)
		}
	}
	envs := starlark.StringDict{}
	for _, role := range f.flow.Envs {
		envs[role.Name] = starlark.None
		if env, ok := f.envs[role.Name]; ok {
			envs[role.Name] = env.object
		}
	}
	params, err := f.paramsObject(thread)
	if err != nil {
		return nil, err
	}
	ctx := newObject("ctx", starlark.StringDict{
		"task":      starlark.String(f.task),
		"params":    params,
		"run":       starlark.String(runName(thread)),
		"agents":    newObject("ctx.agents", agents),
		"envs":      newObject("ctx.envs", envs),
		"workspace": f.workspace.object,
		"budget":    newBudget(f.budget),
		"usage":     builtin("usage", usage),
		"trusted":   builtin("trusted", f.trusted),
		"human":     newHuman(),
		"forge":     newForge(&f.flow.Flow),
	})
	if f.flow.Runner != nil {
		ctx.attrs["state"] = f.stateObject()
	}
	return ctx, nil
}

func (f *frame) paramsObject(thread *starlark.Thread) (*object, error) {
	params := newObject("ctx.params", starlark.StringDict{})
	for _, p := range f.flow.Params {
		value, err := decode(&p, thread, decl.EncodeParam(f.params[p.Name]))
		if err != nil {
			return nil, err
		}
		params.attrs[p.Name] = value
	}
	if b := branchOf(thread); b != nil && b.recall != nil {
		reader := &paramReader{scheduler: b.scheduler, frame: f, values: map[[2]string]starlark.Value{}}
		params.read = reader.read
	}
	return params, nil
}

func newBudget(limits budget.Limits) *object {
	attrs := starlark.StringDict{
		"duration": starlark.None, "output_tokens": starlark.None, "graceful": starlark.Bool(!limits.Hard),
		"cost": floatOrNone(limits.Cost), "quota": floatOrNone(limits.Quota), "reserve": floatOrNone(limits.Reserve),
	}
	if limits.Duration != nil {
		attrs["duration"] = starlark.Float(limits.Duration.Seconds())
	}
	if limits.OutputTokens != nil {
		attrs["output_tokens"] = starlark.MakeInt64(*limits.OutputTokens)
	}
	return newObject("budget", attrs)
}

// withUnfinished adds the reason from unfinished() to the error of a spent budget, unless a called flow has added its own.
func (f *frame) withUnfinished(fault *Error) *Error {
	if f.unfinished == "" || fault.Unfinished || !fault.fatal || fault.Failure.Kind != failure.Budget {
		return fault
	}
	blamed := *fault
	blamed.Unfinished = true
	blamed.Failure = failure.New(failure.Budget, "%s, and %s", fault.Failure.Message, f.unfinished)
	return &blamed
}

// trusted is ctx.trusted(name, timeout=, check=).
func (f *frame) trusted(c invocation) (starlark.Value, error) {
	var (
		name    string
		timeout duration
		check   bool
	)
	if err := c.unpackKeywords(1, "name", &name, "timeout??", &timeout, "check?", &check); err != nil {
		return nil, err
	}
	t, err := f.flow.TrustedCommand(name)
	if err != nil {
		return nil, c.errorf("%w", err)
	}
	return execute(c, &effect.Exec{Env: f.workspace.name(), Argv: t.Argv, Trusted: name, Timeout: timeout.Duration}, check)
}

// follows reports whether a param of the frame is the run's own param of that name.
func (f *frame) follows(name string) bool { return f.depth == 0 || slices.Contains(f.passedOn, name) }

// isLastRead reports whether the flow's source shows that its reading of a param at that position is the last.
func (f *frame) isLastRead(param, where string) bool {
	if f.depth > 0 {
		return false // the caller may call this flow again
	}
	if f.flow.Runner != nil {
		return true // a runner gets all the params at its start
	}
	once := f.flow.attributesReadOnce()
	last := ""
	for _, dot := range f.flow.module.attributes() {
		if dot.Name.Name != param {
			continue
		}
		if !slices.Contains(once, dot) {
			return false
		}
		last = dot.Dot.String()
	}
	return last == where
}

// A paramReader serves ctx.params in a resumed run, where each reading may get an old value or the present one.
type paramReader struct {
	scheduler *scheduler
	frame     *frame
	values    map[[2]string]starlark.Value // by name and JSON, so that two readings of a list give the same mutable list
}

// A reading is a param's value, and how far the branch had come when it read it.
type reading struct {
	at    string
	value json.RawMessage
}

func (r *paramReader) read(name string) (starlark.Value, error) {
	p := r.frame.flow.Param(name)
	b := r.scheduler.running
	encoded, err := r.value(b, p)
	if err != nil {
		return nil, err
	}
	key := [2]string{name, string(encoded)}
	if r.values[key] == nil {
		r.values[key], err = decode(p, b.thread, encoded)
	}
	return r.values[key], err
}

func (r *paramReader) value(b *branch, p *decl.Param) (json.RawMessage, error) {
	if !r.frame.follows(p.Name) {
		return decl.EncodeParam(r.frame.params[p.Name]), nil
	}
	use := effect.ParamRead{Param: p.Name, At: b.progress(), Next: b.nextStep(), Where: invocation{thread: b.thread}.where(), Fixed: p.Fixed}
	use.IsLast = func() bool { return r.frame.isLastRead(use.Param, use.Where) }
	value := b.recall(use)
	if value == nil {
		present := b.params[p.Name]
		if err := p.Check(present); err != nil { // a called flow may have narrower bounds
			return nil, fmt.Errorf("param %s: %w", p.Name, err)
		}
		value = decl.EncodeParam(present)
	}
	if b.readings == nil {
		b.readings = map[string]reading{}
	}
	b.readings[p.Name] = reading{use.At, value}
	return value, nil
}
