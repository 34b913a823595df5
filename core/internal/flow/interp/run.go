package interp

import (
	"cmp"
	"context"
	"encoding/json"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
)

// A frame is one call of a flow, the run's own included.
type frame struct {
	id      string // "" for the run's own
	depth   int
	flow    *Flow
	task    string
	params  map[string]any
	budget  budget.Limits
	bounded bool // it or a caller has a budget

	unfinished string // why its work is not done yet, if it has said so

	passedOn []string // the params that are the run's own, handed down unchanged

	agents    map[string]actor
	envs      map[string]envArg
	workspace envArg
	sessions  []*session // that have had a turn, and may be open
}

// Run calls the flow's function and returns its result as JSON, with no step
// left in the queue. The error is an [*Error]. When ctx ends, so does the flow,
// with ctx's cause. Sessions that the flow leaves open are the world's to close.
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
	root := &branch{scheduler: s, path: "0", frame: top}
	root.begin(thread, top.run)
	s.run()

	fault := root.fault
	switch {
	case fault == nil:
		return toJSONOrString(thread, root.value), nil
	case ctx.Err() != nil && !fault.fatal:
		stop := stopped(ctx)
		fault.Failure, fault.fatal, fault.cause = stop.Failure, true, stop.cause
	case fault.Failure.Kind == failure.Script || fault.Failure.Kind == failure.Limit && fault.fatal:
		fault.locate()
	}
	return nil, top.blame(fault)
}

func (f *Flow) newFrame(input Input) (*frame, error) {
	top := &frame{
		flow: f, task: input.Task, params: input.Params, budget: input.Budget, bounded: input.Budget.Any(),
		agents: map[string]actor{},
	}
	for _, role := range f.Roles {
		if filled, ok := input.Agents[role.Name]; ok {
			top.agents[role.Name] = actor{AgentInfo: filled, role: role.Name}.as(f, role)
		} else if !role.Optional {
			return nil, raise(failure.Missing, "no agent fills the role %s", role.Name)
		}
	}
	return top, top.takeEnvs(input.Workdirs)
}

func (f *frame) run(thread *starlark.Thread) (starlark.Value, error) {
	argument, err := f.newContext(thread)
	if err != nil {
		return nil, err
	}
	value, err := starlark.Call(thread, f.flow.function, starlark.Tuple{argument}, nil)
	c := call{thread: thread, name: "session"}
	for i := 0; i < len(f.sessions) && (err == nil || catchable(c, err)); i++ { // a hook may open more
		err = cmp.Or(err, f.sessions[i].end(c, false))
	}
	return value, err
}

func contextAttrs() []string {
	return []string{"agents", "budget", "envs", "human", "params", "task", "trusted", "usage", "workspace"}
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
	params, err := f.paramsObject(thread)
	if err != nil {
		return nil, err
	}
	return newObject("ctx", starlark.StringDict{
		"task":      starlark.String(f.task),
		"params":    params,
		"agents":    newObject("ctx.agents", agents),
		"envs":      f.envsObject(),
		"workspace": f.workspace.object,
		"budget":    newBudget(f.budget),
		"usage":     builtin("usage", usage),
		"trusted":   builtin("trusted", f.trusted),
		"human":     newHuman(),
	}), nil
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

// usage() returns what this call of the flow has spent.
func usage(c call) (starlark.Value, error) {
	if err := c.unpack(); err != nil {
		return nil, err
	}
	spent := &effect.UsageQuery{}
	err := perform(c, spent)
	result := newUsage(spent.Result.Usage)
	result.attrs["seconds"] = starlark.Float(spent.Result.Seconds)
	return result, err
}

func newBudget(limits budget.Limits) *object {
	attrs := starlark.StringDict{
		"duration": starlark.None, "cost": starlark.None, "output_tokens": starlark.None, "quota": starlark.None, "reserve": starlark.None,
		"graceful": starlark.Bool(!limits.Hard),
	}
	if limits.Duration != nil {
		attrs["duration"] = starlark.Float(limits.Duration.Seconds())
	}
	if limits.Cost != nil {
		attrs["cost"] = starlark.Float(*limits.Cost)
	}
	if limits.OutputTokens != nil {
		attrs["output_tokens"] = starlark.MakeInt64(*limits.OutputTokens)
	}
	if limits.Quota != nil {
		attrs["quota"] = starlark.Float(*limits.Quota)
	}
	if limits.Reserve != nil {
		attrs["reserve"] = starlark.Float(*limits.Reserve)
	}
	return newObject("budget", attrs)
}
