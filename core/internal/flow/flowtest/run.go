package flowtest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/flow/permit"
	"hmz.local/core/internal/record/board"
)

// runArgs holds the arguments of run().
type runArgs struct {
	ref, task, fails                              string
	params, budget, agents, commands, files, envs entries
	forge                                         entries
	human                                         starlark.Value
	resumes                                       resumes
	allow                                         *starlark.List
}

// run is the built-in run(). It runs a flow in a new simulator, and returns all that happened.
func (s *suite) run(thread *starlark.Thread, self *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	if !s.testing {
		return nil, errors.New("run: call this inside a test_ function")
	}
	if len(args) > 0 {
		return nil, errors.New("run: give every argument by name")
	}
	var given runArgs
	if err := starlark.UnpackArgs(self.Name(), nil, kwargs, "flow?", &given.ref, "task?", &given.task, "params?", &given.params,
		"budget?", &given.budget, "agents?", &given.agents, "commands?", &given.commands, "human?", &given.human,
		"files?", &given.files, "envs?", &given.envs, "allow??", &given.allow, "fails??", &given.fails, "resumes??", &given.resumes,
		"forge??", &given.forge); err != nil {
		return nil, err
	}
	f, err := s.find(given.ref)
	if err != nil {
		return nil, fmt.Errorf("run: %s", err.Error())
	}
	input, err := given.input(thread, f)
	sim, errSim := given.simulator(thread, f, &input)
	if err = errors.Join(err, errSim); err != nil {
		return nil, fmt.Errorf("run: %w", err)
	}
	input.Start = s.startRunner
	input.Find = func(caller *interp.Flow, ref string) (*interp.Flow, error) {
		return flowverse.FindFrom(s.workspace, caller, ref)
	}

	value, err := given.play(s.ctx, f, input, sim)
	s.log = append(s.log, sim.printed...)
	if sim.fault != nil {
		return nil, sim.fault
	}
	fault, _ := errors.AsType[*interp.Error](err)
	if err := given.judge(value, fault); err != nil {
		return nil, err
	}
	return sim.result(value, fault)
}

// find loads each flow once for all the file's tests.
func (s *suite) find(ref string) (_ *interp.Flow, err error) {
	if s.flows[ref] == nil {
		s.flows[ref], err = s.file.Find(s.workspace, ref)
	}
	return s.flows[ref], err
}

// input checks the arguments that stand for a user's command line, and returns them as the flow's input.
func (given *runArgs) input(thread *starlark.Thread, f *interp.Flow) (interp.Input, error) {
	input := interp.Input{Name: "test", Task: given.task, Agents: map[string]interp.AgentInfo{}}
	if f.NeedsTask {
		input.Task = cmp.Or(given.task, "the task")
	}
	params, errParams := given.params.texts(thread)
	limits, errLimits := given.budget.texts(thread)
	bound, errBound := f.Bind(f.Decimal(params))
	input.Params = bound
	faults := []error{errParams, errLimits, errBound, f.CheckAllowed(given.allowed(), "allow = [%q]")}
	for _, limit := range given.budget {
		if value, ok := limits[limit.name]; ok {
			faults = append(faults, input.Budget.Set(limit.name, budget.Decimal(value)))
		}
	}
	for _, role := range f.Roles {
		if !role.Optional || slices.ContainsFunc(given.agents, func(e entry) bool { return e.name == role.Name }) {
			input.Agents[role.Name] = interp.AgentInfo{CLI: cmp.Or(role.CLI, "scripted"), Capabilities: decl.Capabilities()}
		}
	}
	return input, errors.Join(append(faults, given.agents.only("role", f.RoleNames()))...)
}

func (given *runArgs) simulator(thread *starlark.Thread, f *interp.Flow, input *interp.Input) (_ *simulator, err error) {
	s := &simulator{
		thread: thread, agents: map[string]*script{}, human: script{source: given.human, finite: true}, sessions: map[string]int{}, held: map[string]*heldTurn{},
		states:    states{},
		spendings: map[string]*spending{"": newSpending(nil, "run", input.Budget, 0, effect.Fatal)},
	}
	s.board = board.NewTracker(board.Config{Now: s.clock})
	for _, agent := range given.agents {
		s.agents[agent.name] = &script{source: agent.value}
	}
	for _, command := range given.commands {
		s.commands = append(s.commands, commandScript{command.name, &script{source: command.value}})
	}
	if s.envs, err = given.environments(f, input); err != nil {
		return nil, err
	}
	s.forge, err = newForge(s, given.forge)
	return s, err
}

// judge returns an error unless the flow ended as fails= says that it should.
func (given *runArgs) judge(value []byte, fault *interp.Error) error {
	if fault == nil {
		if given.fails != "" {
			return fmt.Errorf("the flow returned %s, want it to fail with %q", shorten(string(value)), given.fails)
		}
		return nil
	}
	got := errorText(fault)
	if given.fails == "" {
		return errors.New(strings.TrimSpace(fmt.Sprintf("the flow ended with %s\n%s", got, fault.Trace)))
	}
	if !strings.Contains(got, given.fails) {
		return errors.New(strings.TrimSpace(fmt.Sprintf("the flow ended with %q, want %q\n%s", got, given.fails, fault.Trace)))
	}
	return nil
}

func errorText(fault *interp.Error) string { return fmt.Sprintf("%s: %v", fault.Failure.Kind, fault) }

// only returns an error for the first name that is not among those known.
func (e entries) only(what string, known []string) error {
	for _, entry := range e {
		if !slices.Contains(known, entry.name) {
			return fmt.Errorf("the flow has no %s %q; %s", what, entry.name, decl.Hint(entry.name, known))
		}
	}
	return nil
}

// resumes unpacks a list that has, for each resume, a dict of the params that it changes.
type resumes []entries

func (r *resumes) Unpack(v starlark.Value) error {
	list, ok := v.(*starlark.List)
	if !ok {
		return fmt.Errorf("got %s, want a list with a dict of params for each resume, such as [{}]", v.Type())
	}
	for item := range list.Elements() {
		var params entries
		if err := params.Unpack(item); err != nil {
			return err
		}
		*r = append(*r, params)
	}
	return nil
}

// run runs the flow once. Like a real run, it holds the flow to its declaration.
func (given *runArgs) run(ctx context.Context, f *interp.Flow, input interp.Input, queue effect.Queue, items *board.Tracker) (json.RawMessage, error) {
	input.Board = items
	checked := permit.NewQueue(queue, &f.Flow, given.allowed())
	input.Find = input.Find.Then(checked.Declare)
	input.Declared = checked.Declare
	return f.Run(ctx, input, checked)
}

func (given *runArgs) allowed() (names []string) {
	for name := range cmp.Or(given.allow, new(starlark.List)).Elements() {
		names = append(names, interp.Str(name))
	}
	return names
}

// play runs the flow, and resumes it after each failure for as long as resumes=
// lasts. It goes through a real journal, so that a test sees what a user would.
func (given *runArgs) play(ctx context.Context, f *interp.Flow, input interp.Input, sim *simulator) (json.RawMessage, error) {
	if len(given.resumes) == 0 {
		return given.run(ctx, f, input, sim, sim.board)
	}
	typed, _ := given.params.texts(sim.thread) // the input method has already checked them
	var history *journal.History
	for i := 0; ; i++ {
		memory, err := journal.NewMemory(history)
		if err != nil {
			return nil, sim.refuse(err)
		}
		value, err := given.run(ctx, f, input, memory.Queue(sim, unobserved{}), sim.board)
		if i == len(given.resumes) || sim.fault != nil {
			return value, err
		}
		fault, failed := errors.AsType[*interp.Error](err)
		if !failed {
			return nil, sim.refuse(fmt.Errorf("the flow returned %s, so there is nothing for resume %d to go on with", shorten(string(value)), i+1))
		}
		sim.failures = append(sim.failures, errorText(fault))
		sim.board.Resume()

		changes, err := given.resumes[i].texts(sim.thread)
		if err != nil {
			return nil, sim.refuse(err)
		}
		before := maps.Clone(typed)
		maps.Copy(typed, changes)
		history, err = rehearse(ctx, f, &input, before, typed, memory)
		if err != nil {
			return nil, sim.refuse(fmt.Errorf("resume %d is refused: %w", i+1, err))
		}
	}
}

// rehearse gives input the newly typed params, and returns the history that the next run replays.
func rehearse(ctx context.Context, f *interp.Flow, input *interp.Input, before, typed map[string]string, memory *journal.Memory) (*journal.History, error) {
	typed = f.Decimal(typed)
	params, err := f.Bind(typed)
	if err != nil {
		return nil, err
	}
	input.Params = params
	history, err := memory.History()
	if err != nil {
		return nil, err
	}
	if f.Restarts() {
		history.Restart()
		return history, f.CheckResumable()
	}
	play := func(queue effect.Queue, recall effect.Recall) error {
		input.Recall = recall
		_, err := f.Run(ctx, *input, queue)
		return err
	}
	_, err = history.Rehearse(journal.Resume{Play: play, ChangedParams: f.ChangedParams(before, typed), Mask: strings.Clone})
	input.Recall = history.Recall()
	return history, err
}

// unobserved is a [journal.Observer] that does nothing, since a simulator keeps its state across resumes.
type unobserved struct{}

func (unobserved) Recalled(effect.Step)       {}
func (unobserved) Settled(effect.Step)        {}
func (unobserved) Unrecorded(err error) error { return err }

// environments makes the workspace and the declared environments, and puts their folders in input.Workdirs.
func (given *runArgs) environments(f *interp.Flow, input *interp.Input) (environments, error) {
	initial := map[string]entries{string(effect.Workspace): given.files}
	for _, role := range f.Envs {
		if !role.Optional {
			initial[role.Name] = nil
		}
	}
	for _, env := range given.envs {
		var files entries
		if err := files.Unpack(env.value); err != nil {
			return nil, fmt.Errorf("envs: %s: %w", env.name, err)
		}
		initial[env.name] = files
	}
	faults := []error{given.envs.only("environment", f.EnvNames())}
	all := environments{}
	input.Workdirs = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(initial)) {
		env := &environment{tree: newTree("/"+name, nil)}
		faults = append(faults, env.write(initial[name]))
		env.base = maps.Clone(env.files)
		all[effect.Env(name)] = env
		input.Workdirs[name] = env.root
	}
	return all, errors.Join(faults...)
}
