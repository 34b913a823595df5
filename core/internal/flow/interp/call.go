package interp

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/permit"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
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
func callFlow(c call) (starlark.Value, error) {
	b := branchOf(c.thread)
	if b == nil {
		return nil, c.errorf("%w", errDeclaring)
	}
	caller := b.frame
	callee, err := newCall(c, caller, b.find)
	if err == nil {
		err = b.halted()
	}
	if err != nil {
		return nil, err
	}
	if fault := b.await(c, &effect.Enter{Flow: callee.flow.Ref, Task: callee.task, Budget: callee.budget}); fault != nil {
		return nil, fault
	}
	callee.id, b.frame = b.lastStep(), callee
	defer func() { b.frame = caller }()

	var value starlark.Value = starlark.None
	fault := interpret(c.thread, func() (err error) {
		if err = b.halted(); err == nil {
			value, err = callee.run(c.thread)
		}
		return err
	})
	if fault = leave(c, b, fault); fault != nil {
		return nil, fault
	}
	if value == nil { // an endless flow has spent its budget
		return starlark.None, nil
	}
	// As JSON, so that no session or environment outlives its call.
	return fromJSON(c.thread, toJSONOrString(c.thread, value))
}

// leave closes b's call, and returns the error that its caller gets.
func leave(c call, b *branch, fault *Error) *Error {
	ending := &effect.Leave{How: event.HowDone}
	if fault != nil {
		fault = b.frame.blame(fault)
		if fault.endsRun() || b.ctx.Err() != nil {
			return fault // the call stays open, for a resume to go on with
		}
		ending.How, ending.Reason = event.HowFailed, fault.Error()
		if fault.fatal && !fault.Halted {
			ending.How = event.HowStopped
		}
		if fault.call == b.frame.id {
			fault = new(*fault)
			fault.fatal, fault.call = false, ""
			if b.frame.flow.Endless && !fault.Halted && !fault.Unfinished {
				fault = nil
			} else if fault.Halted {
				b.lastFailure = fault.Origin // so that a resume passes the halt, if the caller fails for it
			}
		}
	}
	switch unclosed := b.await(c, ending); {
	case b.cancelled != nil:
		return new(*b.cancelled)
	case unclosed != nil:
		return unclosed
	}
	return fault
}

// newCall checks the arguments of call() against what the flow declares.
func newCall(c call, caller *frame, find Finder) (*frame, error) {
	var (
		ref    string
		agents dictOf[starlark.Value]
		envs   dictOf[starlark.Value]
		params dictOf[starlark.Value]
		callee = &frame{depth: caller.depth + 1, workspace: caller.workspace}
	)
	if err := c.unpackKeywords(2, "ref", &ref, "task?", &callee.task, "agents??", &agents, "envs??", &envs, "params??", &params,
		"workspace??", &callee.workspace, "budget??", (*limitsArg)(&callee.budget)); err != nil {
		return nil, err
	}
	if callee.depth > maxCallDepth {
		fault := raise(failure.Limit, "flows call each other more than %d deep; is a recursion missing its end?", maxCallDepth)
		fault.fatal = true
		return nil, fault
	}
	f, err := find(caller.flow, ref)
	if err != nil {
		return nil, c.errorf("%s", err.Error()) // a fault in loading it is the caller's mistake
	}
	callee.flow = f
	callee.params, err = f.Bind(f.Decimal(paramTexts(c.thread, params)))
	callee.passedOn = branchOf(c.thread).paramsPassedOn(callee, params)
	faults := []error{err, callee.cast(agents, caller), callee.passEnvs(envs, caller), permit.CheckCallee(&caller.flow.Flow, &f.Flow)}
	if f.NeedsTask && strings.TrimSpace(callee.task) == "" {
		faults = append(faults, errors.New("it needs a task"))
	}
	if callee.bounded = caller.bounded || callee.budget.Any(); f.Endless && !callee.bounded {
		faults = append(faults, errors.New("it runs until its budget is spent, so it needs budget="))
	}
	if err := errors.Join(faults...); err != nil {
		return nil, c.errorf("%s: %w", f.Name, err)
	}
	return callee, nil
}

// paramTexts writes params as a user would type them, so that one reader serves both.
func paramTexts(thread *starlark.Thread, params dictOf[starlark.Value]) map[string]string {
	texts := map[string]string{}
	for _, p := range params {
		if text, ok := starlark.AsString(p.value); ok {
			texts[p.name] = text
		} else if p.value != starlark.None {
			texts[p.name] = string(toJSONOrString(thread, p.value))
		}
	}
	return texts
}

// cast fills the callee's roles with the agents given, else with the caller's of the same names.
func (f *frame) cast(given dictOf[starlark.Value], caller *frame) error {
	var faults []error
	var names []string
	f.agents = map[string]actor{}
	for _, role := range f.flow.Roles {
		names = append(names, role.Name)
		a, filled := caller.agents[role.Name]
		if i := slices.IndexFunc(given, func(entry named[starlark.Value]) bool { return entry.name == role.Name }); i >= 0 {
			if a, filled = handleOf[actor](given[i].value); !filled && given[i].value != starlark.None {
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
	for _, entry := range given {
		if !slices.Contains(names, entry.name) {
			faults = append(faults, fmt.Errorf("it has no role %q; %s", entry.name, decl.Hint(entry.name, names)))
		}
	}
	return errors.Join(faults...)
}

// covers reports why a cannot fill a callee's role.
func (a actor) covers(role decl.Role) error {
	if role.CLI != "" && role.CLI != a.CLI && !slices.Contains(a.Aliases, role.CLI) {
		return fmt.Errorf("role %s allows only %s, and %s is %s", role.Name, role.CLI, a.role, a.CLI)
	}
	for _, need := range role.Needs {
		if !slices.Contains(a.Capabilities, need) {
			return fmt.Errorf("role %s needs the capability %q, which %s lacks", role.Name, need, a.lacking(plugin.Capability(need)))
		}
	}
	return permit.CheckGrant("role "+role.Name, role.Grant, a.role, a.grant)
}
