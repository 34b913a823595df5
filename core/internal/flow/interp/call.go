package interp

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/permit"
	"hmz.local/core/internal/record/event"
)

const maxCallDepth = 64

// A Finder returns the flow that ref names for caller.
type Finder func(caller *Flow, ref string) (*Flow, error)

// Then returns a Finder that also shows found each flow that it finds.
func (find Finder) Then(found func(*decl.Flow)) Finder {
	return func(caller *Flow, ref string) (*Flow, error) {
		f, err := find(caller, ref)
		if err == nil {
			found(&f.Flow)
		}
		return f, err
	}
}

// callFlow is call(ref, task, agents=, envs=, workspace=, params=, budget=).
func callFlow(c invocation) (starlark.Value, error) {
	b := branchOf(c.thread)
	if b == nil {
		return nil, c.errorf("%w", errDeclaring)
	}
	return callFound(c, b.find)
}

// callFound calls the flow that find gives for the ref.
func callFound(c invocation, find Finder) (starlark.Value, error) {
	b := branchOf(c.thread)
	caller := b.frame
	callee, err := newCall(c, caller, find)
	if err != nil {
		return nil, err
	}
	if err := b.stopCause(); err != nil {
		return nil, err
	}
	callee.claimState(caller)
	if fault := b.await(c, &effect.Enter{Flow: callee.flow.Ref, Task: callee.task, Budget: callee.budget}); fault != nil {
		return nil, fault
	}
	callee.id = b.lastStep()
	b.frame = callee
	defer func() { b.frame = caller }()

	outer := b.task
	b.task = outer.part()
	value, fault := b.interpret(callee.run)
	b.task.end(fault)
	b.task = outer
	if fault = leave(c, b, fault); fault != nil {
		return nil, fault
	}
	if value == nil { // an endless flow has spent its budget
		return starlark.None, nil
	}
	// The value goes through JSON, so that no session or environment outlives its call.
	return FromJSON(c.thread, toJSONOrString(c.thread, value))
}

// leave ends the call that b is in. fault is how the called flow ended, and the result is the error that its caller gets.
func leave(c invocation, b *branch, fault *Error) *Error {
	ending := &effect.Leave{How: event.HowDone}
	if fault != nil {
		fault = b.frame.withUnfinished(fault)
		if fault.endsRun() || b.ctx.Err() != nil {
			return fault // the call stays open, for a resume to go on with
		}
		ending = &effect.Leave{How: event.HowFailed, Reason: fault.Error()}
		if fault.fatal && !fault.Halted {
			ending.How = event.HowStopped
		}
		if fault.call == b.frame.id { // it was fatal only to this call, so the caller may catch it
			fault = new(*fault)
			fault.fatal = false
			fault.call = ""
			if b.frame.flow.Endless && !fault.Halted && !fault.Unfinished {
				fault = nil
			} else if fault.Halted {
				b.lastFailure = fault.Origin // if the caller fails because of the halt, a resume must find the halt
			}
		}
	}
	unclosed := b.await(c, ending)
	if b.cancelled != nil {
		return new(*b.cancelled)
	}
	return cmp.Or(unclosed, fault)
}

// newCall checks the arguments of call() against what the flow declares.
func newCall(c invocation, caller *frame, find Finder) (*frame, error) {
	var (
		ref    string
		agents dictOf[starlark.Value]
		envs   dictOf[starlark.Value]
		params dictOf[starlark.Value]
		callee = &frame{depth: caller.depth + 1, caller: caller, workspace: caller.workspace}
	)
	if err := c.unpackKeywords(2, "ref", &ref, "task?", &callee.task, "agents??", &agents, "envs??", &envs, "params??", &params,
		"workspace??", &callee.workspace, "budget??", (*limitsArg)(&callee.budget)); err != nil {
		return nil, err
	}
	if callee.depth > maxCallDepth {
		return nil, overLimit("flows call each other more than %d deep; is a recursion missing its end?", maxCallDepth)
	}
	f, err := find(caller.flow, ref)
	if err != nil {
		return nil, c.errorf("%s", err.Error()) // not wrapped: for the caller, a flow that does not load is a plain script error
	}
	callee.flow = f
	callee.params, err = f.Bind(f.Decimal(paramTexts(c.thread, &f.Flow, params)))
	callee.passedOn = branchOf(c.thread).paramsPassedOn(callee, params)
	faults := []error{err, callee.passAgents(agents, caller), callee.passEnvs(envs, caller), permit.CheckCallee(&caller.flow.Flow, &f.Flow)}
	if f.NeedsTask && strings.TrimSpace(callee.task) == "" {
		faults = append(faults, errors.New("it needs a task"))
	}
	callee.bounded = caller.bounded || callee.budget.Any()
	if f.Endless && !callee.bounded {
		faults = append(faults, errors.New("it may run until its budget is spent, so it needs budget="))
	}
	if err := errors.Join(faults...); err != nil {
		return nil, c.errorf("%s: %w", f.Name, err)
	}
	return callee, nil
}

// paramTexts writes params as a user would type them, so that [decl.Flow.Bind] can read both.
func paramTexts(thread *starlark.Thread, callee *decl.Flow, params dictOf[starlark.Value]) map[string]string {
	texts := map[string]string{}
	for _, p := range params {
		declared := callee.Param(p.name)
		wantsJSON := declared != nil && declared.Type == decl.TypeJSON // so that the string "1" does not become a number
		if text, ok := starlark.AsString(p.value); ok && !wantsJSON {
			texts[p.name] = text
		} else if p.value != starlark.None {
			texts[p.name] = string(toJSONOrString(thread, p.value))
		}
	}
	return texts
}

// passAgents fills the called flow's roles with the agents given, else with the caller's agents of the same names.
func (f *frame) passAgents(given dictOf[starlark.Value], caller *frame) error {
	var faults []error
	f.agents = map[string]actor{}
	for _, role := range f.flow.Roles {
		a, filled := caller.agents[role.Name]
		if i := slices.IndexFunc(given, func(entry named[starlark.Value]) bool { return entry.name == role.Name }); i >= 0 {
			a, filled = handleOf[actor](given[i].value)
			if !filled && given[i].value != starlark.None {
				faults = append(faults, fmt.Errorf("role %s got %s, want one of ctx.agents", role.Name, given[i].value.Type()))
				continue
			}
		}
		if filled {
			faults = append(faults, a.covers(role))
			f.agents[role.Name] = a.as(f.flow, role)
		} else if !role.Optional {
			faults = append(faults, fmt.Errorf("role %s has no agent; add agents = {%[1]q: ctx.agents.NAME}", role.Name))
		}
	}
	return errors.Join(append(faults, undeclared("role", given, f.flow.RoleNames()))...)
}

// undeclared returns an error for each name in given that the called flow does not declare.
func undeclared(what string, given dictOf[starlark.Value], declared []string) error {
	var faults []error
	for _, entry := range given {
		if !slices.Contains(declared, entry.name) {
			faults = append(faults, fmt.Errorf("it has no %s %q; %s", what, entry.name, decl.Hint(entry.name, declared)))
		}
	}
	return errors.Join(faults...)
}

// passEnvs fills the called flow's environment roles with those given, else with the caller's of the same names.
func (f *frame) passEnvs(given dictOf[starlark.Value], caller *frame) error {
	offered := maps.Clone(caller.envs)
	for _, entry := range given {
		var env envArg
		if entry.value == starlark.None {
			delete(offered, entry.name)
		} else if pool, _ := handleOf[environment](entry.value); pool.role.Pool {
			offered[entry.name] = envArg{pool.object()}
		} else if err := env.Unpack(entry.value); err != nil {
			return fmt.Errorf("envs: %s %w", entry.name, err)
		} else {
			offered[entry.name] = env
		}
	}
	var err error
	f.workspace, err = f.workspace.env().lend(f.flow, f.flow.WorkspaceRole())
	faults := []error{err}
	f.envs = map[string]envArg{}
	for _, role := range f.flow.Envs {
		if env, filled := offered[role.Name]; filled {
			f.envs[role.Name], err = env.env().lend(f.flow, role)
			faults = append(faults, err)
		} else if !role.Optional {
			faults = append(faults, fmt.Errorf("role %s has no environment; add envs = {%[1]q: ENVIRONMENT}", role.Name))
		}
	}
	return errors.Join(append(faults, undeclared("environment", given, f.flow.EnvNames()))...)
}
