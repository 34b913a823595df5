package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/dop251/goja"

	"hmz.local/sdk/plugin/runner"
)

const maxAgents = 1000

// An answer is the result of a turn.
type answer struct {
	Text  string
	Value json.RawMessage
	Usage struct {
		OutputTokens int64 `json:"output_tokens"`
	}
}

// A failure is an agent that gave no answer.
type failure struct {
	*runner.Error
	name   string
	thrown goja.Value // nil if it came back as null, also by way of parallel() or pipeline()
}

// agents runs the calls of agent() in one run.
type agents struct {
	engine    *engine
	display   *display
	board     *board
	roles     *roles
	types     *agentTypes
	worktrees *worktrees

	count    int
	answered int
	free     int // how many more may start
	queue    []*job
	spent    int64
	failures []*failure
}

func newAgents(e *engine, call *runner.Call, context flowContext, display *display) *agents {
	return &agents{
		engine: e, display: display, free: context.Params.Concurrency,
		board:     &board{call: call},
		roles:     &roles{call: call, filled: context.Agents},
		types:     &agentTypes{script: call.Path},
		worktrees: &worktrees{call: call, display: display, workspace: context.Workspace.ID},
	}
}

// agent is agent(prompt, options).
func (a *agents) agent(call goja.FunctionCall) goja.Value {
	promise, resolve, reject := a.engine.NewPromise()
	j := &job{where: a.engine.where(), phase: a.board.phase}
	j.resolve = func(value any) { must(0, resolve(value)) }
	j.reject = func(thrown any) { must(0, reject(thrown)) }
	a.count++
	j.number = int64(a.count)
	if a.count > maxAgents {
		a.fail(j, &runner.Error{Kind: "limit", Message: fmt.Sprintf("a run may call %d agents at most", maxAgents)})
	} else if err := j.read(a.engine, a.types, call.Argument(0), call.Argument(1)); err != nil {
		a.fail(j, scriptError(err.Error()))
	} else {
		j.role, j.model = a.roles.choose(j.model)
		a.board.add(j)
		a.queue = append(a.queue, j)
		a.admit()
	}
	return a.engine.ToValue(promise)
}

func (a *agents) admit() {
	for a.free > 0 && len(a.queue) > 0 {
		j := a.queue[0]
		a.queue = a.queue[1:]
		a.free--
		a.start(j)
	}
}

func (a *agents) start(j *job) {
	a.board.begin(j)
	done := func(got *answer, fault *runner.Error) {
		a.board.end(j, fault)
		a.free++
		a.admit()
		if fault != nil {
			a.fail(j, fault)
			return
		}
		a.succeed(j, got)
	}
	if j.isolated {
		a.worktrees.isolate(j, a.roles.turn, done)
	} else {
		a.roles.turn(j, 0, done)
	}
}

func (a *agents) succeed(j *job, got *answer) {
	a.answered++
	a.spent += got.Usage.OutputTokens
	if j.schema == nil {
		j.resolve(got.Text)
	} else {
		j.resolve(a.engine.fromJSON(string(got.Value)))
	}
}

// throwingKinds are the errors that agent() throws. For any other it yields null.
var throwingKinds = []string{"script", "schema", "limit", "timeout"}

func (a *agents) fail(j *job, fault *runner.Error) {
	f := &failure{Error: fault, name: j.name()}
	a.failures = append(a.failures, f)
	if !slices.Contains(throwingKinds, fault.Kind) {
		a.display.line(fmt.Sprintf("%s is null: %s: %s", f.name, fault.Kind, fault.Message))
		j.resolve(goja.Null())
		return
	}
	thrown := a.engine.newError("agent(): %s", fault.Message)
	if j.where != "" {
		must(0, thrown.DefineDataProperty("stack", a.engine.ToValue(fmt.Sprintf("%s\n\tat %s:1(0)\n", thrown, j.where)), goja.FLAG_TRUE, goja.FLAG_TRUE, goja.FLAG_FALSE))
	}
	f.thrown = thrown
	j.reject(thrown)
}

// noteDropped notes that what an agent threw, if this is such an error, has become null.
func (a *agents) noteDropped(thrown goja.Value) {
	if i := slices.IndexFunc(a.failures, func(f *failure) bool { return f.thrown != nil && f.thrown.SameAs(thrown) }); i >= 0 {
		a.failures[i].thrown = nil
	}
}

// abandon tells of the agents that the script has not waited for. If that is all of them, it has done nothing, which is an error.
func (a *agents) abandon() *runner.Error {
	open := a.count - a.answered - len(a.failures)
	switch open {
	case 0:
	case a.count:
		return scriptError("the script ended before any of its agents had answered; put await before agent(), or before the function that calls it")
	default:
		a.display.line(fmt.Sprintf("the script has not waited for %d of its %d agents, so they are interrupted", open, a.count))
	}
	return nil
}

// verdict returns how the run ends, given how the script has. It is a failure if an agent came back as null.
func (a *agents) verdict(value json.RawMessage, fault *runner.Error) *runner.Error {
	nulls := slices.DeleteFunc(slices.Clone(a.failures), func(f *failure) bool { return f.thrown != nil })
	if len(nulls) == 0 {
		return fault
	}
	const named = 10
	lines := []string{fmt.Sprintf("%d of %d agents came back as null; a resume tries them again:", len(nulls), a.count)}
	for _, f := range nulls[:min(named, len(nulls))] {
		lines = append(lines, fmt.Sprintf("  %s: %s: %s", f.name, f.Kind, shorten(f.Message, 300)))
	}
	if len(nulls) > named {
		lines = append(lines, fmt.Sprintf("  and %d more", len(nulls)-named))
	}
	if fault != nil {
		lines = append(lines, "The script then failed: "+fault.Message)
	}
	return &runner.Error{Kind: "failed", Message: strings.Join(lines, "\n"), Value: value}
}

// name is how messages refer to the job's agent.
func (j *job) name() string {
	return fmt.Sprintf("agent %q", cmp.Or(j.label, shorten(j.prompt, 50), j.where))
}
