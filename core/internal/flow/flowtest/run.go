package flowtest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/sdk/plugin"
)

// A scene is the arguments of run().
type scene struct {
	ref, task, fails                              string
	params, budget, agents, commands, files, envs entries
	human                                         starlark.Value
	resumes                                       resumes
	allow                                         *starlark.List
}

// run runs a flow on a stage of its own, and returns all that happened.
func (s *suite) run(thread *starlark.Thread, self *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	if !s.testing {
		return nil, errors.New("run: call this inside a test_ function")
	}
	if len(args) > 0 {
		return nil, errors.New("run: give every argument by name")
	}
	var sc scene
	if err := starlark.UnpackArgs(self.Name(), nil, kwargs, "flow?", &sc.ref, "task?", &sc.task, "params?", &sc.params,
		"budget?", &sc.budget, "agents?", &sc.agents, "commands?", &sc.commands, "human?", &sc.human,
		"files?", &sc.files, "envs?", &sc.envs, "allow??", &sc.allow, "fails??", &sc.fails, "resumes??", &sc.resumes); err != nil {
		return nil, err
	}
	f, err := s.find(sc.ref)
	if err != nil {
		return nil, fmt.Errorf("run: %s", err.Error())
	}
	input, err := sc.input(thread, f)
	world, errStage := sc.stage(thread, f, &input)
	if err = errors.Join(err, errStage); err != nil {
		return nil, fmt.Errorf("run: %w", err)
	}
	input.Find = func(caller *interp.Flow, ref string) (*interp.Flow, error) {
		return flowverse.FindFrom(s.workspace, caller, ref)
	}

	value, err := sc.play(s.ctx, f, input, world)
	s.log = append(s.log, world.printed...)
	if world.fault != nil {
		return nil, world.fault
	}
	fault, _ := errors.AsType[*interp.Error](err)
	if err := sc.judge(value, fault); err != nil {
		return nil, err
	}
	return world.result(value, fault)
}

// find loads each flow once for all the file's tests.
func (s *suite) find(ref string) (_ *interp.Flow, err error) {
	if s.flows[ref] == nil {
		s.flows[ref], err = s.file.Find(s.workspace, ref)
	}
	return s.flows[ref], err
}

// input checks what a user would give on the command line.
func (sc *scene) input(thread *starlark.Thread, f *interp.Flow) (interp.Input, error) {
	input := interp.Input{Task: sc.task, Agents: map[string]interp.AgentInfo{}}
	if f.NeedsTask {
		input.Task = cmp.Or(sc.task, "the task")
	}
	params, errParams := sc.params.texts(thread)
	limits, errLimits := sc.budget.texts(thread)
	bound, errBound := f.Bind(f.Decimal(params))
	input.Params = bound
	faults := []error{errParams, errLimits, errBound, f.CheckAllowed(sc.allowed(), "allow = [%q]")}
	for _, limit := range sc.budget {
		if value, ok := limits[limit.name]; ok {
			faults = append(faults, input.Budget.Set(limit.name, budget.Decimal(value)))
		}
	}
	var roles []string
	for _, role := range f.Roles {
		roles = append(roles, role.Name)
		if !role.Optional || sc.agents.has(role.Name) {
			agent := interp.AgentInfo{CLI: cmp.Or(role.CLI, "scripted")}
			for _, capability := range plugin.Capabilities {
				agent.Capabilities = append(agent.Capabilities, string(capability))
			}
			input.Agents[role.Name] = agent
		}
	}
	return input, errors.Join(append(faults, sc.agents.only("role", roles))...)
}

func (sc *scene) stage(thread *starlark.Thread, f *interp.Flow, input *interp.Input) (_ *stage, err error) {
	s := &stage{
		thread: thread, agents: map[string]*script{}, human: script{source: sc.human, finite: true}, sessions: map[string]int{}, callers: map[string]*caller{},
		accounts: map[string]*account{"": newAccount(nil, "run", input.Budget, 0, effect.Fatal)},
	}
	for _, agent := range sc.agents {
		s.agents[agent.name] = &script{source: agent.value}
	}
	for _, command := range sc.commands {
		s.commands = append(s.commands, commandScript{command.name, &script{source: command.value}})
	}
	s.places, err = sc.places(f, input)
	return s, err
}

// judge holds how the flow ended against fails=.
func (sc *scene) judge(value []byte, fault *interp.Error) error {
	if fault == nil {
		if sc.fails != "" {
			return fmt.Errorf("the flow returned %s, want it to fail with %q", shorten(string(value)), sc.fails)
		}
		return nil
	}
	got := errorText(fault)
	if sc.fails == "" {
		return errors.New(strings.TrimSpace(fmt.Sprintf("the flow ended with %s\n%s", got, fault.Trace)))
	}
	if !strings.Contains(got, sc.fails) {
		return errors.New(strings.TrimSpace(fmt.Sprintf("the flow ended with %q, want %q\n%s", got, sc.fails, fault.Trace)))
	}
	return nil
}

func errorText(fault *interp.Error) string { return fmt.Sprintf("%s: %v", fault.Failure.Kind, fault) }

func (s *stage) result(value []byte, fault *interp.Error) (_ starlark.Value, err error) {
	fields := starlark.StringDict{
		"value": starlark.None, "error": starlark.None, "seconds": starlark.Float(s.now.Seconds()), "printed": stringList(s.printed),
		"turns": starlark.NewList(s.turns), "commands": starlark.NewList(s.execs),
		"questions": starlark.NewList(s.questions), "steers": starlark.NewList(s.steers), "calls": starlark.NewList(s.verdicts),
		"files": s.places.workspace().dict(), "envs": s.places.others(), "failures": stringList(s.failures),
		"commits": stringList(s.places.workspace().history.log()), "branches": s.places.workspace().history.branches(),
	}
	if fault != nil {
		value, fields["error"] = fault.Value, starlark.String(errorText(fault))
	}
	if len(value) > 0 {
		fields["value"], err = callJSON(s.thread, "decode", starlark.String(value))
	}
	return starlarkstruct.FromStringDict(starlark.String("result"), fields), err
}

// only refuses the names that the flow does not declare.
func (e entries) only(what string, known []string) error {
	for _, entry := range e {
		if !slices.Contains(known, entry.name) {
			return fmt.Errorf("the flow has no %s %q; %s", what, entry.name, cmp.Or(suggest.Hint(entry.name, known), "it declares none"))
		}
	}
	return nil
}
