package interp

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/runner"
	"hmz.local/sdk/plugin/failure"
	contract "hmz.local/sdk/plugin/runner"
)

func inBothWays(t *testing.T, test func(t *testing.T, resume string)) {
	t.Helper()
	for _, resume := range []string{contract.Replay, contract.Restart} {
		t.Run(resume, func(t *testing.T) { test(t, resume) })
	}
}

func wantText(t *testing.T, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("got %.500v, want %s", got, want)
	}
}

func ignore(contract.Message) {}

func TestRunnerUsesTheAPI(t *testing.T) {
	inline := func(p place, declaration contract.Flow, body func(place)) {
		p.ask(nil, "call", kw{"run": p.function(body), "declaration": declaration, "path": "/etc/passwd", "task": "go"}, p.pass)
	}
	wider := contract.Flow{Name: "sub", Agents: []contract.Role{{Name: "a", Args: kw{"user": "all"}}}}
	cases := map[string]struct {
		body func(place)
		want string
	}{
		"a turn":          {func(p place) { p.turn("hi", p.pass) }, `"text":"re hi"`},
		"a Starlark flow": {func(p place) { p.ask(nil, "call", kw{"ref": "echo", "task": "ab"}, p.pass) }, `"re abab"`},
		"find":            {func(p place) { p.ask(nil, "find", kw{"ref": "echo"}, p.pass) }, `{"args":{"default":2,"min":1},"name":"times","type":"int"}`},
		"find nothing":    {func(p place) { p.ask(nil, "find", kw{"ref": "nope"}, p.pass) }, "not_found: "},
		"its own flow":    {func(p place) { inline(p, demoFlow, func(q place) { q.turn(string(q.ctx("task")), q.pass) }) }, `re \"go\"`},
		"a wider flow":    {func(p place) { inline(p, wider, func(q place) { q.give(1) }) }, "role a asks for"},
		"a wider agent":   {func(p place) { p.ask(p.ctx("agents", "a"), "derive", kw{"user": "all"}, p.pass) }, "script: demo.x:7: derive"},
		"no such global":  {func(p place) { p.ask(nil, "flow", nil, p.pass) }, `no function "flow"`},
		"its caller's agent": {func(p place) {
			inline(p, demoFlow, func(q place) { q.ask(p.ctx("agents", "a"), "turn", kw{"prompt": "x"}, q.pass) })
		}, "denied: flow demo is refused the agent"},
		"a hook that takes a turn": {func(p place) {
			hook := p.function(func(q place) {
				q.ask(p.ctx("workspace"), "read", kw{"path": "f"}, func(contract.Message) { q.give(kw{"context": "more"}) })
			})
			p.ask(p.ctx("agents", "a"), "on", kw{"moment": "user_prompt_submit", "fn": hook}, func(contract.Message) { p.turn("hi", p.pass) })
		}, `re hi\n\nmore`},
		"a tool": {func(p place) {
			p.ask(p.ctx("agents", "a"), "tool", kw{"fn": p.function(nil), "name": "t"}, func(m contract.Message) {
				if m.Error != nil {
					p.pass(m)
					return
				}
				p.turn("hi", p.pass)
			})
		}, "re hi"},
		"cancel": {func(p place) {
			id := p.ask(nil, "sleep", kw{"duration": 3600}, func(m contract.Message) { p.give([]any{m.Error.Kind, m.Error.Fatal}) })
			p.send(contract.Message{Type: contract.Cancel, ID: id})
		}, `["interrupted",false]`},
		"a release of nothing": {func(p place) {
			p.send(contract.Message{Type: contract.Release, Object: 999})
			p.give("on")
		}, `"on"`},
		"a return with a request open": {func(p place) {
			p.ask(nil, "sleep", kw{"duration": 3600}, ignore)
			p.give("early")
		}, `"early"`},
		"a claim that the run is over": {func(p place) {
			p.pass(contract.Message{Error: &contract.Error{Kind: "\x1b[2J", Message: "no", Fatal: true}})
		}, "failed: no"},
	}
	inBothWays(t, func(t *testing.T, resume string) {
		for name, c := range cases {
			t.Run(name, func(t *testing.T) { wantText(t, newBench(t, resume, c.body).run(t.Context(), t), c.want) })
		}
	})
}

func TestBrokenRunnerFailsTheRunByName(t *testing.T) {
	write := func(text string) func(place) {
		return func(p place) { _, _ = p.out.Write([]byte(text)) }
	}
	cases := map[string]func(place){
		"ended before its flow did":                func(p place) { p.out.Close() },
		`wrote a line that is no message: "hello"`: write("hello\n"),
		"wrote a line of more than 64 MiB":         write(strings.Repeat("x", contract.MaxMessage+1)),
		"sent a message of the unknown type":       write("{}\n"),
		"named the run or invoke 9":                write(`{"type":"return","id":9}` + "\n"),
		"asked for the object 999":                 write(`{"type":"request","id":1,"in":1,"object":999,"name":"turn"}` + "\n"),
		"sent a request with the ID 1":             write(strings.Repeat(`{"type":"request","id":1,"in":1,"name":"sleep","args":[99]}`+"\n", 2)),
		"has more than 4096 requests": func(p place) {
			for range maxBranches + 1 {
				p.ask(nil, "sleep", kw{"duration": 3600}, ignore)
			}
		},
	}
	inBothWays(t, func(t *testing.T, resume string) {
		for want, body := range cases {
			// No attempt() of a caller's hides it.
			b := newBench(t, resume, body).calledBy(t, "def main(ctx):\n    attempt(call, 'demo')")
			wantText(t, b.run(t.Context(), t), "flow demo: hmz-runner-x "+want)
		}
		t.Setenv("HUMANIZE_WATCHDOG", "0.05")
		b := newBench(t, resume, func(place) { <-t.Context().Done() })
		b.burns = true
		wantText(t, b.run(t.Context(), t), "limit: flow demo: hmz-runner-x computed for 50ms")
	})
	wantText(t, newBench(t, contract.Replay, func(place) {}).run(t.Context(), t), "waits for something that nothing can bring about")
}

func TestReleasedSessionsCloseAndLeaveNothing(t *testing.T) {
	const rounds = 1500
	var held [2]uint64
	var loop func(p place, n int)
	loop = func(p place, n int) {
		if n == 100 || n == rounds {
			runtime.GC()
			held[n/rounds] = readMetric(heapLive)
		}
		if n == rounds {
			p.give(nil)
			return
		}
		p.ask(p.ctx("agents", "a"), "session", nil, func(s contract.Message) {
			clear(p.waiting)
			p.ask(s.Value, "turn", kw{"prompt": "hi"}, func(contract.Message) {
				p.send(contract.Message{Type: contract.Release, Object: idOf(s.Value)})
				loop(p, n+1)
			})
		})
	}
	b := newBench(t, contract.Restart, func(p place) { loop(p, 0) })
	closed := 0
	b.do = func(_ context.Context, step effect.Step) error {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.steps = nil
		if _, closes := step.Effect.(*effect.Close); closes {
			closed++
		}
		return nil
	}
	if _, err := b.play(t.Context(), effect.Concurrently(t.Context(), b)); err != nil || closed != rounds {
		t.Errorf("closed %d sessions of %d: %v", closed, rounds, err)
	}
	if grown := int64(held[1] - held[0]); grown > 100*rounds {
		t.Errorf("the heap grew by %d bytes in %d turns", grown, rounds)
	}
}

// A pipeline with few agents at a time comes to its requests in another order whenever other agents fail.
func TestResumeRepeatsNoFinishedTurn(t *testing.T) {
	const items = 6
	for seed := range uint64(16) {
		random := rand.New(rand.NewPCG(seed, 1))
		width := 1 + random.IntN(3)
		b := newBench(t, contract.Replay, func(p place) {
			next, open, nulls := 0, 0, 0
			var begin func()
			finish := func(m contract.Message) {
				open--
				if m.Error != nil {
					nulls++
				}
				begin()
			}
			begin = func() {
				for ; next < items && open < width; next++ {
					open++
					p.turn(fmt.Sprint("item ", next), func(m contract.Message) {
						if m.Error != nil {
							finish(m)
						} else {
							p.ask(p.ctx("agents", "a"), "derive", kw{"local": "read"}, func(reader contract.Message) {
								p.ask(reader.Value, "turn", kw{"prompt": "check " + string(at(m.Value, "text"))}, finish)
							})
						}
					})
				}
				if open == 0 && nulls > 0 {
					p.pass(contract.Message{Error: &contract.Error{Kind: "failed", Message: "nulls"}})
				} else if open == 0 {
					p.give("all")
				}
			}
			begin()
		})
		if seed%2 == 1 {
			b.calledBy(t, "def main(ctx):\n    return call('demo')")
		}
		finished := map[string]int{}
		b.do = func(_ context.Context, step effect.Step) error {
			b.mu.Lock()
			defer b.mu.Unlock()
			if promptOf(step) == "" {
				return nil
			}
			switch random.IntN(10) {
			case 0:
				return effect.Fatal(failure.New(failure.Stopped, "stopped"))
			case 1, 2, 3:
				return failure.New(failure.Spent, "spent")
			}
			finished[promptOf(step)]++
			return nil
		}
		for runs := 0; b.run(t.Context(), t) != `"all"`; runs++ {
			if runs == 50 {
				t.Fatalf("seed %d: the resumes get nowhere", seed)
			}
		}
		for prompt, times := range finished {
			if times > 1 || len(finished) != 2*items {
				t.Fatalf("seed %d: %q finished %d times, of %d prompts", seed, prompt, times, len(finished))
			}
		}
	}
}

// If this ID changes, the runs that were recorded before no longer resume.
func TestKeyedStepIDIsPinned(t *testing.T) {
	b := newBench(t, contract.Replay, func(p place) {
		p.ask(p.ctx("agents", "a"), "turn", kw{"prompt": "é", "env": p.ctx("workspace"), "schema": kw{"required": []any{}, "maxItems": 2}, "budget": kw{"cost": 1}}, p.pass)
	})
	b.run(t.Context(), t)
	wantText(t, b.steps[0].ID, "0.1-9eae7ad0b1105d06-1#1")
}

func TestCallOfFlowThatRestarts(t *testing.T) {
	b := newBench(t, contract.Restart, func(p place) {
		p.turn("one", func(contract.Message) { p.turn("two", p.pass) })
	}).calledBy(t, "def main(ctx):\n    ctx.agents.a.turn('before')\n    return ctx.agents.a.turn('after ' + call('demo')['text']).text")
	seen := map[string]bool{}
	for _, round := range []struct {
		failsAt, want, did string
		with               error
	}{
		{"two", "stopped: ", "[before call one two]", effect.Fatal(failure.New(failure.Stopped, "stopped"))},
		{"two", "spent: ", "[one two return]", failure.New(failure.Spent, "spent")},
		{"after re two", "spent: ", "[one two return after re two]", failure.New(failure.Spent, "spent")},
		{"never", `"re after re two"`, "[after re two]", nil},
	} {
		b.do = func(_ context.Context, step effect.Step) error {
			if promptOf(step) == round.failsAt {
				return round.with
			}
			return nil
		}
		wantText(t, b.run(t.Context(), t), round.want)
		wantText(t, b.done(), round.did)
		for _, step := range b.steps {
			if step.Mode == effect.Once && seen[step.ID] {
				t.Errorf("two steps have the ID %s", step.ID)
			}
			seen[step.ID] = true
		}
	}
	if b.started != 3 {
		t.Errorf("the runner started %d times, want 3", b.started)
	}
}

func TestStoppedFlowMayTidyUp(t *testing.T) {
	var refusal *contract.Error
	body := func(p place) {
		p.turn("long", ignore)
		p.stopping = func(contract.Message) {
			p.turn("more", func(m contract.Message) {
				refusal = m.Error
				p.ask(p.ctx("state"), "set", kw{"key": "k", "value": 1}, p.pass)
			})
		}
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	b := newBench(t, contract.Restart, body)
	b.do = func(ctx context.Context, step effect.Step) error {
		if promptOf(step) == "long" {
			stop()
		}
		return effect.Fatal(failure.New(failure.Stopped, "stopped"))
	}
	wantText(t, b.run(ctx, t), "stopped: ")
	wantText(t, b.done(), "[long set_state]")
	if refusal == nil || !refusal.Fatal || !b.steps[1].Closing {
		t.Errorf("the late turn got %+v, and the state's step is %+v", refusal, b.steps[1])
	}

	// Losing a race stops it likewise.
	b = newBench(t, contract.Restart, body).calledBy(t, "def main(ctx):\n    return race([lambda: call('demo'), lambda: ctx.agents.a.turn('quick').text])")
	begun := make(chan struct{})
	b.do = func(ctx context.Context, step effect.Step) error {
		switch promptOf(step) {
		case "long":
			close(begun)
			<-ctx.Done()
		case "quick":
			<-begun
		}
		return context.Cause(ctx)
	}
	wantText(t, b.run(t.Context(), t), "re quick")
	if did := b.done(); !slices.Contains(did, "set_state") || slices.Contains(did, "more") {
		t.Errorf("it did %v", did)
	}
}

func TestSpentBudget(t *testing.T) {
	for _, c := range []struct {
		resume  string
		catches bool
		want    string
	}{{contract.Restart, true, "false"}, {contract.Restart, false, "budget: spent"}, {contract.Replay, true, "budget: spent"}} {
		b := newBench(t, c.resume, func(p place) {
			p.turn("hi", func(m contract.Message) {
				if c.catches {
					m = contract.Message{Value: rawOf(m.Error.Fatal)}
				}
				p.pass(m)
			})
		})
		b.do = func(context.Context, effect.Step) error { return effect.Fatal(failure.New(failure.Budget, "spent")) }
		value, err := b.play(t.Context(), effect.Concurrently(t.Context(), b))
		wantText(t, fmt.Sprintf("%s %s: %v", value, failure.KindOf(err), err), c.want)
		if err != nil && !effect.IsFatal(err) {
			t.Errorf("%+v: the error is not the run's own", c)
		}
	}
}

func TestDeclareChecksAsFlowDoes(t *testing.T) {
	for want, described := range map[string]contract.Flow{
		"cannot name a flow":   {Name: "a b"},
		"cannot name a role":   {Name: "f", Agents: []contract.Role{{Name: "a=b"}}},
		"declared twice":       {Name: "f", Agents: []contract.Role{{Name: "a"}, {Name: "a"}}},
		"no capability":        {Name: "f", Agents: []contract.Role{{Name: "a", Args: kw{"needs": []string{"fly"}}}}},
		`has the type "tuple"`: {Name: "f", Params: []contract.Param{{Name: "p", Type: "tuple"}}},
		"is too small":         {Name: "f", Params: []contract.Param{{Name: "p", Type: "int", Args: kw{"default": 0, "min": 1}}}},
		"workspace: ":          {Name: "f", Workspace: kw{"local": "most"}},
	} {
		_, err := Declare(new(runner.Runner), "m", "m.x", contract.Description{Flows: []contract.Flow{described}})
		wantText(t, err, want)
	}
}

// FuzzWire checks that whatever a runner's JSON decodes to comes back the same.
func FuzzWire(f *testing.F) {
	for _, seed := range []string{
		`{"b":[1,2.5,null,"é"],"a":{}}`, `{"$hmz":"bytes","base64":"/w=="}`, `{"$hmz":"dict","fields":{"$hmz":"object","id":1}}`,
		`{"$hmz":"object","id":1}`, `{"$hmz":7}`, `{"$hmz":"function","id":"x"}`, `1e999`, `123456789012345678901234567890`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !json.Valid([]byte(text)) {
			return
		}
		r := &relay{flow: &Flow{Runner: new(runner.Runner)}, fault: raise(failure.Failed, "gone")}
		w := newWire(r, newThread(maxSteps, 1000, nil))
		value, err := w.decode(json.RawMessage(text), nil)
		if err != nil || strings.Contains(value.String(), "<function") {
			return
		}
		raw, err := w.encode(value, nil, "")
		if err != nil {
			t.Fatal(err)
		}
		again, err := w.decode(raw, nil)
		if same, tooDeep := starlark.Equal(value, again); err != nil || !same && tooDeep == nil {
			t.Errorf("%s came back as %s: %v", text, raw, err)
		}
	})
}
