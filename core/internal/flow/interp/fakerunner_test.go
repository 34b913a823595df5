package interp

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/flow/permit"
	"hmz.local/core/internal/flow/runner"
	"hmz.local/sdk/plugin/failure"
	contract "hmz.local/sdk/plugin/runner"
)

type kw = map[string]any

// A client is the runner's side of one process. Its flows are written with callbacks, so they serve in lock step too.
type client struct {
	out      *io.PipeWriter
	last     int64
	waiting  map[int64]func(contract.Message)
	invoked  map[int64]func(place)
	stopping func(contract.Message)
}

// A place is a Run or an Invoke.
type place struct {
	*client
	contract.Message
}

func rawOf(v any) json.RawMessage {
	raw, _ := json.Marshal(v)
	return raw
}

func (c *client) send(m contract.Message) { _, _ = c.out.Write(encodeMessage(m)) }

// at returns what lies at a path of fields in a value.
func at(raw json.RawMessage, path ...string) json.RawMessage {
	for _, name := range path {
		var fields map[string]json.RawMessage
		_ = json.Unmarshal(raw, &fields)
		if fields[tagKey] != nil {
			_ = json.Unmarshal(fields["fields"], &fields)
		}
		raw = fields[name]
	}
	return raw
}

func idOf(raw json.RawMessage) int64 {
	var tagged contract.Tagged
	_ = json.Unmarshal(raw, &tagged)
	return tagged.ID
}

func (p place) ctx(path ...string) json.RawMessage { return at(p.Args[0], path...) }

func (p place) ask(on json.RawMessage, name string, kwargs kw, then func(contract.Message)) int64 {
	p.last++
	m := contract.Message{Type: contract.Request, ID: p.last, In: p.ID, Object: idOf(on), Name: name, Where: "demo.x:7", Kwargs: map[string]json.RawMessage{}}
	for key, value := range kwargs {
		m.Kwargs[key] = rawOf(value)
	}
	p.waiting[m.ID] = then
	p.send(m)
	return m.ID
}

func (p place) turn(prompt string, then func(contract.Message)) {
	p.ask(p.ctx("agents", "a"), "turn", kw{"prompt": prompt}, then)
}

func (p place) function(body func(place)) contract.Tagged {
	id := int64(len(p.invoked) + 1)
	p.invoked[id] = body
	return contract.Tagged{Tag: "function", ID: id}
}

func (p place) give(value any) {
	p.send(contract.Message{Type: contract.Return, ID: p.ID, Value: rawOf(value)})
}

// pass ends as a request did.
func (p place) pass(m contract.Message) {
	p.send(contract.Message{Type: contract.Return, ID: p.ID, Value: m.Value, Error: m.Error})
}

type fakeProcess struct {
	*io.PipeReader
	in    *io.PipeWriter
	began time.Time
	burns bool
}

func (p fakeProcess) Write(line []byte) (int, error) { return p.in.Write(line) }

func (p fakeProcess) Close() error {
	p.in.Close()
	return p.PipeReader.Close()
}

func (p fakeProcess) Busy() time.Duration {
	if !p.burns {
		return 0
	}
	return time.Since(p.began)
}

// A bench runs a made-up runner's flow, or a Starlark flow that calls it, through permit and a journal.
type bench struct {
	flow    *Flow
	caller  *Flow
	body    func(place)
	burns   bool
	history *journal.History
	do      func(context.Context, effect.Step) error // what a turn or a command does; nil succeeds

	mu      sync.Mutex
	steps   []effect.Step // those that were carried out
	started int
}

var demoFlow = contract.Flow{Name: "demo", Task: "optional", KeepsState: true, Agents: []contract.Role{{Name: "a"}}}

func newBench(t *testing.T, resume string, body func(place)) *bench {
	t.Helper()
	r := &runner.Runner{Manifest: contract.Manifest{Name: "x", Language: "X", Resume: resume}}
	m, err := Declare(r, "demo", "demo.x", contract.Description{Flows: []contract.Flow{demoFlow}})
	if err != nil {
		t.Fatal(err)
	}
	return &bench{flow: m.Flows[0], body: body}
}

func (b *bench) calledBy(t *testing.T, source string) *bench {
	t.Helper()
	m, err := Source{Path: "outer.star", Text: []byte(source + "\nflow(main, agents = {'a': agent()})")}.Load("outer")
	if err != nil {
		t.Fatal(err)
	}
	b.caller = m.Flows[0]
	return b
}

func (b *bench) start(_ context.Context, r *runner.Runner, _ string, _ runner.Reach) (runner.Process, error) {
	b.started++
	theirIn, in := io.Pipe()
	out, theirOut := io.Pipe()
	c := &client{out: theirOut, waiting: map[int64]func(contract.Message){}, invoked: map[int64]func(place){}}
	c.stopping = func(m contract.Message) { place{c, m}.give(nil) }
	go func() {
		for lines := json.NewDecoder(theirIn); ; {
			var m contract.Message
			if lines.Decode(&m) != nil {
				return
			}
			switch m.Type {
			case contract.Run:
				b.body(place{c, m})
			case contract.Invoke:
				c.invoked[m.Function](place{c, m})
			case contract.Result:
				c.waiting[m.ID](m)
			case contract.Stop:
				c.stopping(m)
			}
			if r.Resume == contract.Replay {
				c.send(contract.Message{Type: contract.Idle})
			}
		}
	}()
	return fakeProcess{out, in, time.Now(), b.burns}, nil
}

func (b *bench) Do(ctx context.Context, step effect.Step) error {
	switch step.Effect.(type) {
	case *effect.Deadline, *effect.Listen, *effect.Sleep:
		<-ctx.Done()
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	b.mu.Lock()
	b.steps = append(b.steps, step)
	b.mu.Unlock()
	if turn, ok := step.Effect.(*effect.Turn); ok {
		turn.Result.Text = "re " + turn.Prompt
	}
	if b.do == nil {
		return nil
	}
	return b.do(ctx, step)
}

func (*bench) Recalled(effect.Step)       {}
func (*bench) Settled(effect.Step)        {}
func (*bench) Unrecorded(err error) error { return err }

func (b *bench) play(ctx context.Context, queue effect.Queue) (json.RawMessage, error) {
	top := b.flow
	if b.caller != nil {
		top = b.caller
	}
	checked := permit.NewQueue(queue, &top.Flow, nil)
	find := Finder(func(_ *Flow, ref string) (*Flow, error) {
		if ref == "demo" {
			return b.flow, nil
		}
		m, err := Source{Path: "echo.star", Text: []byte(echoFlow)}.Load("echo")
		if err != nil {
			return nil, err
		}
		return m.Flow(ref)
	})
	agents := map[string]AgentInfo{"a": {Capabilities: []string{"mcp"}}}
	return top.Run(ctx, Input{Agents: agents, Find: find.Then(checked.Declare), Declared: checked.Declare, Start: b.start}, checked)
}

const echoFlow = `
def main(ctx):
    return ctx.agents.a.turn(ctx.task * ctx.params.times).text
flow(main, agents = {"a": agent()}, params = {"times": param.int(2, min = 1)})
`

// run runs the flow, or resumes its last run. It returns the value or the error as text.
func (b *bench) run(ctx context.Context, t *testing.T) string {
	t.Helper()
	if b.history != nil {
		_, err := b.history.Rehearse(journal.Resume{Mask: strings.Clone, Play: func(queue effect.Queue, _ effect.Recall) error {
			_, err := b.play(ctx, queue)
			return err
		}})
		if err != nil {
			t.Fatal(err)
		}
	}
	b.steps = nil
	memory, err := journal.NewMemory(b.history)
	if err != nil {
		t.Fatal(err)
	}
	value, ending := b.play(ctx, memory.Queue(effect.Concurrently(ctx, b), b))
	if b.history, err = memory.History(); err != nil {
		t.Fatal(err)
	}
	if ending != nil {
		return fmt.Sprintf("%s: %v", failure.KindOf(ending), ending)
	}
	return string(value)
}

// done lists what was carried out in the last run: each turn's prompt, and the name of anything else.
func (b *bench) done() (what []string) {
	for _, step := range b.steps {
		if turn, ok := step.Effect.(*effect.Turn); ok {
			what = append(what, turn.Prompt)
		} else {
			what = append(what, step.Effect.Op())
		}
	}
	return what
}

func promptOf(step effect.Step) string {
	if turn, ok := step.Effect.(*effect.Turn); ok {
		return turn.Prompt
	}
	return ""
}
