package interp

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
	contract "hmz.local/sdk/plugin/runner"
)

// runAfar runs the frame's flow in its runner.
func (f *frame) runAfar(thread *starlark.Thread) (starlark.Value, error) {
	b := branchOf(thread)
	if own := f.flow.own; own != nil {
		defer own.relay.forget(f)
		return f.play(thread, own.relay.entry(contract.Message{Type: contract.Invoke, Function: own.id}))
	}
	if f.flow.Restarts() && b.mode != effect.Once {
		return f.runOnce(thread)
	}
	r, err := openRelay(b)
	if err != nil {
		return nil, err
	}
	defer r.close()
	value, err := f.play(thread, r.entry(contract.Message{Type: contract.Run, Path: f.flow.Path, Name: f.flow.Name}))
	if err != nil && r.retriable {
		fault := errorOf(err)
		fault.retriable = !fault.fatal
		return nil, fault
	}
	return value, err
}

// runOnce runs a flow that cannot be replayed, in a branch whose steps are this run's alone. For a caller that is replayed,
// the whole of it is one step. If the journal has that step, the flow never starts.
func (f *frame) runOnce(thread *starlark.Thread) (starlark.Value, error) {
	b := branchOf(thread)
	over := make(chan struct{})
	outcome := &effect.Outcome{Flow: f.flow.Ref, Ready: over}
	body := b.detach(b.path + ".r" + strings.ToLower(rand.Text()[:10]))
	body.mode = effect.Once
	body.finish = func() {
		outcome.Result = effect.OutcomeResult{Unfinished: f.unfinished}
		if fault := body.fault; fault == nil {
			outcome.Result.Value = toJSONOrString(body.thread, body.value)
		} else {
			outcome.Result.Value = fault.Value
			outcome.Result.Trace = fault.Trace
			outcome.Err = fault.asOutcome()
		}
		close(over)
		if f.depth == 0 {
			b.wake()
		}
	}
	b.children = map[int]*branch{1: body}
	body.begin(guardOf(b.first).newThread(), func(thread *starlark.Thread) (starlark.Value, error) {
		now := make(chan struct{})
		close(now)
		if err := perform(invocation{thread: thread}, &effect.Wait{Ready: now}); err != nil { // this outlasts the replay
			return nil, err
		}
		return f.runAfar(thread)
	})
	if f.depth == 0 {
		b.park()
		return body.value, body.fault.orNil()
	}

	fault := b.await(invocation{thread: thread}, outcome)
	body.cancel(cancellation(nil)) // if the outcome was replayed, it has not begun
	b.children = nil
	f.unfinished = outcome.Result.Unfinished
	switch {
	case b.cancelled != nil:
		return nil, new(*b.cancelled)
	case fault == nil:
		return FromJSON(thread, outcome.Result.Value)
	case body.fault != nil && body.fault.endsRun():
		return nil, body.fault
	}
	fault.Value = outcome.Result.Value
	fault.Trace = outcome.Result.Trace
	return nil, fault
}

// asOutcome returns e as the error of a step, which [stepError] turns back.
func (e *Error) asOutcome() error {
	switch {
	case e.endsRun():
		return effect.Fatal(e.Failure)
	case e.call != "":
		return effect.EndCall(e.call, e.Failure)
	}
	return e.Failure
}

// global returns a function that a runner may call without an object.
func (r *relay) global(name string) (starlark.Value, error) {
	globals := map[string]func(invocation) (starlark.Value, error){
		"call": r.call, "find": r.find, "halt": halt, "now": now, "print": printLine, "sleep": sleep, "unfinished": unfinished,
	}
	if globals[name] == nil {
		return nil, fmt.Errorf("a runner has no function %.80q; %s", name, suggest.Hint(name, slices.Sorted(maps.Keys(globals))))
	}
	return builtin(name, globals[name]), nil
}

// find(ref) says where call() would find a flow, and what that declares.
func (r *relay) find(c invocation) (starlark.Value, error) {
	var ref string
	if err := c.unpack("ref", &ref); err != nil {
		return nil, err
	}
	b := branchOf(c.thread)
	f, err := b.find(b.frame.flow, ref)
	if err != nil {
		return nil, raise(failure.NotFound, "%s", err.Error())
	}
	language := ""
	if f.Runner != nil {
		language = f.Runner.Name
	}
	if language == r.flow.Runner.Name {
		r.found[f.Path] = f
	}
	return fromGo(c.thread, map[string]any{"path": f.Path, "name": f.Name, "runner": language, "declaration": f.declaration()})
}

// call is Starlark's call(), or call(task, run=, declaration=, path=, …) for a flow whose function the runner has itself.
func (r *relay) call(c invocation) (starlark.Value, error) {
	var own, rest []starlark.Tuple
	for _, pair := range c.kwargs {
		if slices.Contains([]string{"run", "declaration", "path"}, Str(pair[0])) {
			own = append(own, pair)
		} else {
			rest = append(rest, pair)
		}
	}
	if len(own) == 0 {
		return callFlow(c)
	}
	var (
		run         *foreignFunction
		declaration *starlark.Dict
		path        string
	)
	if err := starlark.UnpackArgs(c.name, nil, own, "run", &run, "declaration", &declaration, "path??", &path); err != nil {
		return nil, err
	}
	var described contract.Flow
	decoder := json.NewDecoder(bytes.NewReader(toJSONOrString(c.thread, declaration)))
	decoder.UseNumber()
	if err := decoder.Decode(&described); err != nil {
		return nil, c.errorf("declaration: %w", err)
	}
	// The host reads skills and files beside a flow, so it takes no path but one that it has found itself.
	b := branchOf(c.thread)
	home := cmp.Or(r.found[path], b.frame.flow)
	f, err := home.module.declareForeign(home.Runner, home.Path, described)
	if described.Name != home.module.Name {
		err = errors.Join(decl.CheckName(described.Name), err)
	}
	if err != nil {
		return nil, c.errorf("%.80s: %w", described.Name, err)
	}
	f.own = run
	if b.declared != nil {
		b.declared(&f.Flow)
	}
	c.args = append(starlark.Tuple{starlark.String(f.Ref)}, c.args...)
	c.kwargs = rest
	return callFound(c, func(*Flow, string) (*Flow, error) { return f, nil })
}

// declaration returns the flow's declaration as a runner would describe it. It leaves out what no runner's flow can declare.
func (f *Flow) declaration() contract.Flow {
	d := contract.Flow{
		Name: f.Name, Description: f.Description, Doc: f.Doc, Task: "none", Hidden: f.Hidden, Endless: f.Endless, KeepsState: f.KeepsState,
		Workspace: envArguments(f.WorkspaceRole()),
	}
	if f.NeedsTask {
		d.Task = "required"
	} else if f.TakesTask {
		d.Task = "optional"
	}
	for _, role := range f.Roles {
		args := struct {
			grant.Grant
			CLI      string   `json:"cli,omitempty"`
			Optional bool     `json:"optional,omitempty"`
			Needs    []string `json:"needs,omitempty"`
			Skills   []string `json:"skills,omitempty"`
		}{role.Grant, role.CLI, role.Optional, role.Needs, role.Skills}
		d.Agents = append(d.Agents, contract.Role{Name: role.Name, Args: arguments(args)})
	}
	for _, role := range f.Envs {
		d.Envs = append(d.Envs, contract.Role{Name: role.Name, Args: envArguments(role)})
	}
	for _, p := range f.Params {
		args := arguments(p)
		for _, key := range []string{"name", "type", "required"} {
			delete(args, key)
		}
		if p.Required {
			delete(args, "default")
		}
		d.Params = append(d.Params, contract.Param{Name: p.Name, Type: p.Type, Args: args})
	}
	return d
}

func envArguments(role decl.EnvRole) map[string]any {
	return arguments(struct {
		grant.Grant
		decl.Needs
		Optional bool `json:"optional,omitempty"`
		Pool     bool `json:"pool,omitempty"`
	}{role.Grant, role.Needs, role.Optional, role.Pool})
}

// arguments returns the fields of a struct by their names in JSON.
func arguments(fields any) map[string]any {
	var raw map[string]json.RawMessage
	encoded, _ := json.Marshal(fields) // a declaration is plain data
	_ = json.Unmarshal(encoded, &raw)
	args := map[string]any{}
	for name, value := range raw {
		args[name] = value
	}
	return args
}
