// Package permit holds a running flow to what it has declared and what the user has allowed. The host puts a [Queue]
// between the flow and everything else, so that the rules hold whatever the flow's interpreter claims:
//
//	checked := permit.NewQueue(queue, &top.Flow, allowed)
//	input.Find = input.Find.Then(checked.Declare)
//	value, err := top.Run(ctx, input, checked)
//
// The Queue goes in front of the journal's, because it must also see the calls and environments of replayed steps.
// An interpreter may call [CheckGrant] and [CheckCallee] itself, to report the same faults where the flow makes them.
package permit

import (
	"errors"
	"fmt"
	"slices"

	"hmz.local/core/internal/agent/skill"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
)

// CheckGrant returns an error if asker wants more than holder has.
func CheckGrant(asker string, wanted grant.Grant, holder string, held grant.Grant) error {
	if !held.Covers(wanted) {
		return fmt.Errorf("%s asks for %s, but %s has only %s; widen it where this flow declares it", asker, wanted, holder, held)
	}
	return nil
}

// CheckCallee refuses a called flow that has a trusted command, or the forge, which its caller does not
// declare alike. The user sees and allows only the commands of the run's own flow.
func CheckCallee(caller, callee *decl.Flow) error {
	var faults []error
	if callee.UsesForge() && !caller.UsesForge() {
		faults = append(faults, errors.New("it uses the forge; declare forge = True in this flow too"))
	}
	for _, t := range callee.Trusted {
		if own, _ := caller.TrustedCommand(t.Name); !t.Forge && !slices.Equal(own.Argv, t.Argv) {
			faults = append(faults, fmt.Errorf("it runs a command outside the fence; declare trusted = {%q: %s} in this flow too", t.Name, t))
		}
	}
	return errors.Join(faults...)
}

// A Queue passes on only the steps that their flow is permitted. Any other step fails
// as failure.Denied, which ends the run. A Queue serves one run of one flow.
type Queue struct {
	inner    effect.Queue
	top      *decl.Flow
	allowed  []string
	declared map[string]*decl.Flow // the flows that the host has found, by canonical ref
	calls    map[string]*call      // the open calls, by the ID of their Enter; "" is the run's own flow
	envs     map[effect.Env]environment
	started  map[string]effect.Step // the steps that inner has, by ID
	refused  []refusal
}

type call struct {
	flow   *decl.Flow
	caller *call // nil for the run's own flow
}

type environment struct {
	grant     grant.Grant
	pool      bool
	removable bool
}

type refusal struct {
	id  string
	err error
}

// NewQueue returns a queue in front of inner, for a run of top. allowed has the names that the user gave to --allow.
func NewQueue(inner effect.Queue, top *decl.Flow, allowed []string) *Queue {
	q := &Queue{
		inner: inner, top: top, allowed: allowed, calls: map[string]*call{"": {flow: top}},
		declared: map[string]*decl.Flow{}, envs: map[effect.Env]environment{}, started: map[string]effect.Step{},
	}
	for _, role := range envRoles(top) {
		q.envs[effect.Env(role.Name)] = environment{grant: role.Grant, pool: role.Pool}
	}
	return q
}

func envRoles(f *decl.Flow) []decl.EnvRole {
	return append([]decl.EnvRole{f.WorkspaceRole()}, f.Envs...)
}

// Declare notes a flow that the host has found for a call. Two modules can share a ref, so a call
// gets the flow that was declared last under its ref. Only the flow's goroutine may call Declare.
func (q *Queue) Declare(callee *decl.Flow) { q.declared[callee.Ref] = callee }

// Start implements [effect.Queue].
func (q *Queue) Start(step effect.Step) {
	if err := q.check(step); err != nil {
		q.refused = append(q.refused, refusal{step.ID, err})
		return
	}
	switch e := step.Effect.(type) {
	case *effect.Enter:
		q.calls[step.ID] = &call{flow: q.declared[e.Flow], caller: q.calls[step.Call]}
	case *effect.Leave:
		delete(q.calls, step.Call)
	}
	q.started[step.ID] = step
	q.inner.Start(step)
}

// Interrupt implements [effect.Queue].
func (q *Queue) Interrupt(id string, cause error) {
	if _, started := q.started[id]; started {
		q.inner.Interrupt(id, cause)
	}
}

// Next implements [effect.Queue]. Refused steps come out first.
func (q *Queue) Next() (string, error) {
	if len(q.refused) > 0 {
		first := q.refused[0]
		q.refused = q.refused[1:]
		return first.id, first.err
	}
	id, err := q.inner.Next()
	step := q.started[id]
	delete(q.started, id)
	if err != nil {
		delete(q.calls, id) // if the step was an Enter, its call never began
	} else if e, ok := step.Effect.(*effect.Derive); ok {
		q.envs[e.Result.Env] = environment{grant: step.Grant, removable: e.Kind != effect.Subdir}
	}
	return id, err
}

// Tell implements [effect.Queue].
func (q *Queue) Tell(step effect.Step) error {
	if _, prints := step.Effect.(*effect.Print); !prints {
		return refuse(q.top, step, errors.New("only a print needs no ID"))
	}
	return q.inner.Tell(step)
}

func refuse(f *decl.Flow, step effect.Step, reason error) error {
	return effect.Fatal(failure.New(failure.Denied, "flow %s is refused its %s at %s: %v", f.Name, step.Effect.Op(), step.Where, reason))
}

func (q *Queue) check(step effect.Step) error {
	in := q.calls[step.Call]
	if in == nil {
		return refuse(q.top, step, fmt.Errorf("there is no open call %q", step.Call))
	}
	// The host names calls and environments after the steps that made them.
	_, isStarted := q.started[step.ID]
	_, isEnv := q.envs[effect.Env(step.ID)]
	if isStarted || isEnv || q.calls[step.ID] != nil {
		return refuse(in.flow, step, fmt.Errorf("the step ID %q is taken", step.ID))
	}
	if err := q.checkEffect(in, step); err != nil {
		return refuse(in.flow, step, err)
	}
	return nil
}

func (q *Queue) checkEffect(in *call, step effect.Step) error {
	switch e := step.Effect.(type) {
	case *effect.Steer, *effect.Close, *effect.Listen, *effect.Ask, *effect.Sleep, *effect.Halt, *effect.Now, *effect.UsageQuery:
		return nil
	case *effect.Wait, *effect.Outcome, *effect.Deadline:
		return nil
	case *effect.LiveUsage, *effect.Away, *effect.LoadState, *effect.SetState, *effect.KeepSession, *effect.FindSession:
		return nil
	case *effect.Quota:
		_, err := q.role(e.Role)
		return err
	case effect.Forge:
		return q.checkForge(in)
	case *effect.Turn:
		return q.checkTurn(in, e, step.Grant)
	case *effect.Enter:
		if q.declared[e.Flow] == nil {
			return fmt.Errorf("the host has not found a flow %q", e.Flow)
		}
		return CheckCallee(in.flow, q.declared[e.Flow])
	case *effect.Leave:
		if in.caller == nil {
			return errors.New("it is the run's own flow, which nobody called")
		}
		return nil
	case *effect.Remove:
		if !q.envs[e.Env].removable {
			return fmt.Errorf("%q is no copy that the run has made", e.Env)
		}
		return q.checkEnvGrant(in, e.Env, step.Grant)
	case *effect.Exec:
		if e.Trusted != "" {
			return q.checkTrusted(in, e)
		}
		if e.Verify != nil && e.Verify.Flow != in.flow.Path {
			return fmt.Errorf("it asks for the files of the flow at %q", e.Verify.Flow)
		}
	}
	if from, ok := effect.SourceOf(step.Effect); ok {
		if err := errors.Join(q.checkFolder(from.Source), q.checkEnvGrant(in, from.Source, from.SourceGrant)); err != nil {
			return err
		}
	}
	env, _ := effect.EnvOf(step.Effect) // an effect with no rule here names no environment, so it is refused
	if err := q.checkFolder(env); err != nil && (!q.envs[env].pool || step.Effect.Op() != effect.Instance) {
		return err
	}
	return q.checkEnvGrant(in, env, step.Grant)
}

// role finds a role of the run's own flow. Effects name those, whatever a called flow names them.
func (q *Queue) role(name string) (decl.Role, error) {
	names := q.top.RoleNames()
	if i := slices.Index(names, name); i >= 0 {
		return q.top.Roles[i], nil
	}
	return decl.Role{}, fmt.Errorf("%s has no role %q; %s", q.top.Name, name, decl.Hint(name, names))
}

// checkTurn holds a turn to its role. A step does not say which of a called flow's
// roles the agent fills, so any one of them that covers the turn will do.
func (q *Queue) checkTurn(in *call, turn *effect.Turn, claimed grant.Grant) error {
	role, err := q.role(turn.Session.Role)
	if err != nil {
		return err
	}
	if err := errors.Join(q.checkFolder(turn.Session.Env), checkClaim(claimed, "role "+role.Name, role.Grant)); err != nil {
		return err
	}
	for c := in; c.caller != nil; c = c.caller {
		if !slices.ContainsFunc(c.flow.Roles, func(r decl.Role) bool { return r.Grant.Covers(claimed) }) {
			return fmt.Errorf("it asks for %s, and no role of %s has as much", claimed, c.flow.Name)
		}
	}
	roles := in.flow.Roles
	if in.caller == nil {
		roles = []decl.Role{role}
	}
	for _, ref := range turn.Extensions.Skills.Refs {
		if turn.Extensions.Skills.Flow != in.flow.Path || !slices.ContainsFunc(roles, func(r decl.Role) bool { return slices.Contains(r.Skills, ref) }) {
			return fmt.Errorf("it does not declare the skill %q for the role", skill.Shown(ref))
		}
	}
	return nil
}

// checkTrusted lets a command out of the fence only exactly as it was declared. The run's own
// flow declares it too, because [CheckCallee] has passed every call on the way to it.
func (q *Queue) checkTrusted(in *call, e *effect.Exec) error {
	t, err := in.flow.TrustedCommand(e.Trusted)
	switch {
	case err != nil:
		return err
	case !slices.Contains(q.allowed, t.Name):
		return fmt.Errorf("the user has not allowed the trusted command %s", t.Name)
	case !slices.Equal(e.Argv, t.Argv) || e.Script != "" || len(e.Vars) > 0 || e.Verify != nil:
		return fmt.Errorf("the trusted command %s is %s, with nothing changed or added", t.Name, t)
	case in.caller == nil && e.Env != effect.Workspace: // a called flow may be given any environment as its workspace
		return fmt.Errorf("the trusted command %s runs in the workspace, not in %q", t.Name, e.Env)
	}
	return q.checkFolder(e.Env)
}

// checkFolder makes sure that an environment was declared or derived, and has a folder to work in.
func (q *Queue) checkFolder(name effect.Env) error {
	env, known := q.envs[name]
	if !known {
		return fmt.Errorf("the environment %q is neither declared nor derived", name)
	}
	if env.pool {
		return fmt.Errorf("%s is a pool, which has no folder", name)
	}
	return nil
}

// checkEnvGrant holds a claim to the environment's grant, and to some environment of each called flow that it is in.
func (q *Queue) checkEnvGrant(in *call, name effect.Env, claimed grant.Grant) error {
	for c := in; c.caller != nil; c = c.caller {
		if !slices.ContainsFunc(envRoles(c.flow), func(r decl.EnvRole) bool { return r.Grant.Covers(claimed) }) {
			return fmt.Errorf("it asks for %s, and no environment of %s has as much", claimed, c.flow.Name)
		}
	}
	return checkClaim(claimed, string(name), q.envs[name].grant)
}

// checkClaim is [CheckGrant] for a grant that no declaration has checked. An
// empty or unknown level is narrower than any other, but a fence may not read it so.
func checkClaim(claimed grant.Grant, holder string, held grant.Grant) error {
	_, err := grant.Complete(claimed)
	if err != nil || slices.Contains([]grant.Level{claimed.Local, claimed.User, claimed.System, claimed.Online}, "") {
		return fmt.Errorf("%s is not a valid grant", claimed)
	}
	return CheckGrant("it", claimed, holder, held)
}
