package interp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
)

func mustLoad(t *testing.T, source string) *Module {
	t.Helper()
	module, err := (Source{Path: "demo.star", Text: []byte(source)}).Load("demo")
	if err != nil {
		t.Fatal(err)
	}
	return module
}

// flowOf declares a flow whose function has these lines.
func flowOf(t *testing.T, lines ...string) *Flow {
	t.Helper()
	return mustLoad(t, "def main(ctx):\n  "+strings.Join(lines, "\n  ")+"\nflow(main)").Flows[0]
}

type executorFunc func(effect.Effect) error

func (f executorFunc) Do(_ context.Context, step effect.Step) error { return f(step.Effect) }

func TestResult(t *testing.T) {
	for body, want := range map[string]string{
		"pass":                              `null`,
		`return {"a": [1, 2.5, 1 << 70]}`:   `{"a":[1,2.5,1180591620717411303424]}`,
		"return {1: 2}":                     `"{1: 2}"`,
		`return float("nan")`:               `"nan"`,
		"x = []; x.append(x); return x":     `"[[...]]"`,
		`return ["a\x7f\x1b", "é"[:1]]`:     "[\"a\x7f\\u001b\",\"\\ufffd\"]",
		`return attempt(fail, "no").error`:  `{"kind":"failed","message":"no"}`,
		`return {"text": "done", "f": len}`: `"{\"text\": \"done\", \"f\": <built-in function len>}"`,
	} {
		raw, err := flowOf(t, body).Run(t.Context(), Input{}, nil)
		var got, wanted any
		if err = errors.Join(err, json.Unmarshal(raw, &got), json.Unmarshal([]byte(want), &wanted)); err != nil || !reflect.DeepEqual(got, wanted) {
			t.Errorf("%s: got %s, %v; want %s", body, raw, err, want)
		}
	}
}

func TestErrorHasStackAndValue(t *testing.T) {
	f := mustLoad(t, "def inner():\n  fail('no', value = [1])\ndef main(ctx):\n  inner()\nflow(main)").Flows[0]
	_, err := f.Run(t.Context(), Input{}, nil)
	fault, _ := errors.AsType[*Error](err)
	const trace = "Traceback (most recent call last):\n  demo.star:4:8: in main\n  demo.star:2:7: in inner"
	if fault == nil || fault.Error() != "no" || fault.Trace != trace || string(fault.Value) != "[1]" || effect.IsFatal(err) {
		t.Fatalf("got %#v", fault)
	}
}

func TestDeepTraceIsShort(t *testing.T) {
	_, err := flowOf(t, "main(ctx)").Run(t.Context(), Input{}, nil)
	if fault, _ := errors.AsType[*Error](err); fault == nil || strings.Count(fault.Trace, "\n") != 21 {
		t.Fatalf("got %#v", fault)
	}
}

func TestFatalStaysFatal(t *testing.T) {
	full := failure.New(failure.Storage, "disk full")
	host := executorFunc(func(effect.Effect) error { return effect.Fatal(full) })
	_, err := flowOf(t, "attempt(print, 1)").Run(t.Context(), Input{}, effect.Concurrently(t.Context(), host))
	if !effect.IsFatal(err) || !errors.Is(err, full) {
		t.Fatalf("got %v", err)
	}
}

func TestCancelStopsFlow(t *testing.T) {
	for _, loop := range []string{"while True: pass", "while True: attempt(print, 2)", "attempt(lambda: [0 for a in range(9999) for b in range(9999) if False])"} {
		for cause, want := range map[error]failure.Kind{nil: failure.Stopped, effect.Fatal(failure.New(failure.Budget, "out of time")): failure.Budget} {
			ctx, cancel := context.WithCancelCause(t.Context())
			effects := 0
			_, err := flowOf(t, "print(1)", loop).Run(ctx, Input{}, effect.Concurrently(ctx, executorFunc(func(effect.Effect) error {
				effects++
				cancel(cause)
				return nil
			})))
			if failure.KindOf(err) != want || cause != nil && !errors.Is(err, cause) || effects != 1 {
				t.Errorf("%s: got %v after %d effects, want %s after 1", loop, err, effects, want)
			}
		}
	}
}

func TestLoadIsBounded(t *testing.T) {
	for name, source := range map[string]string{
		"size":   strings.Repeat("#", MaxSource+1),
		"memory": "while True: 'x' * (8 << 20)",
		"range":  "list(range(1 << 40))",
	} {
		if _, err := (Source{Path: "demo.star", Text: []byte(source)}).Load("demo"); failure.KindOf(err) != failure.Limit {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestDeclaration(t *testing.T) {
	module := mustLoad(t, `"""Does a
thing.

More."""
def main(ctx):
    while True: return ctx.task
def other(ctx):
    """Another.

    Indented.
    """
flow(main, endless = True, workspace = env(online = "none", hosts = ["*.example.com"]),
     agents = {"z": agent(local = "none", cli = "x", needs = ["fork"]), "a": agent(optional = True)},
     params = {"n": param.int(min = 1, help = "how many")})
flow(other, name = "other", hidden = True, task = "optional")`)
	got, _ := json.Marshal(module.Flows[0])
	const want = `{"name":"demo","ref":"demo:demo","description":"Does a thing.","doc":"Does a\nthing.\n\nMore.","path":"demo.star",` +
		`"endless":true,"hidden":false,"needs_task":true,"takes_task":true,"roles":[` +
		`{"name":"z","cli":"x","optional":false,"needs":["fork"],"grant":{"local":"none","user":"none","system":"none","online":"all"}},` +
		`{"name":"a","optional":true,"grant":{"local":"all","user":"tools","system":"read","online":"all"}}],` +
		`"params":[{"name":"n","type":"int","help":"how many","default":null,"required":true,"min":1}],` +
		`"envs":[],"workspace":{"local":"all","user":"tools","system":"read","online":"none","hosts":["*.example.com"]}}`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if f := module.Flows[1]; f.Ref != "demo:other" || f.Doc != "Another.\n\nIndented." || f.NeedsTask || !f.TakesTask || !f.Hidden {
		t.Errorf("got %+v", f)
	}
	if f := flowOf(t, "return ctx.params.task  # not ctx.task"); f.NeedsTask || f.TakesTask {
		t.Errorf("a param called task is not the task: %+v", f)
	}
}

func TestBind(t *testing.T) {
	f := mustLoad(t, `flow(lambda ctx: 0, params = {"i": param.int(1, min = 0, max = 9), "f": param.float(1), "b": param.bool(False),
		"s": param.string(""), "c": param.choice("fast", ["fast", "slow"]), "l": param.list([]), "d": param.duration(5, max = "1h")})`).Flows[0]
	for typed, want := range map[string]any{
		"i= 07 ": int64(7), "f=1e3": 1000.0, "b=Yes": true, "s= a,b ": " a,b ", "c=SLOW": "slow", "d=2m": 120.0,
		"l=a, b,": []string{"a", "b"}, `l=["a,b", 1]`: []string{"a,b", "1"}, "l=": []string{},
	} {
		name, text, _ := strings.Cut(typed, "=")
		if got, err := f.Bind(map[string]string{name: text}); err != nil || len(got) != 7 || !reflect.DeepEqual(got[name], want) {
			t.Errorf("%s: got %#v, %v", typed, got[name], err)
		}
	}
	_, err := f.Bind(map[string]string{"i": "10", "f": "nan", "b": "maybe", "c": "slwo", "l": "[a", "d": "2h", "zz": ""})
	for _, want := range []string{"param i: 10 is too large; the most is 9", "not a number", "neither true nor false",
		`did you mean "slow"`, "is not a list", "the most is 3600s", `no param "zz"`} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q is missing from: %v", want, err)
		}
	}
	required := mustLoad(t, `flow(lambda ctx: 0, params = {"n": param.int()})`).Flows[0]
	if _, err := required.Bind(nil); !strings.Contains(fmt.Sprint(err), "add -p n=<int>") {
		t.Errorf("got %v", err)
	}
}

func TestASidecarUsesItsEnvironment(t *testing.T) {
	got := mustLoad(t, `flow(lambda ctx: ctx.agents.a, agents = {"a": agent(sidecars = [sidecar("box", ["npm"])])}, envs = {"box": env(), "idle": env()})`).Warnings()
	if len(got) != 1 || !strings.HasSuffix(got[0], "never uses its environment idle") {
		t.Errorf("got %q", got)
	}
}

func TestWarnings(t *testing.T) {
	got := mustLoad(t, `def main(ctx):
    while ctx.params.ronuds:
        ctx.workspace.run(ctx.tsak, ctx.agents.a)
flow(main, agents = {"a": agent(), "idle": agent()}, params = {"rounds": param.int(1)})`).Warnings()
	want := []string{
		"demo.star:1:1: demo never uses its role idle",
		"demo.star:1:1: demo never uses its param rounds",
		`demo.star:2:22: ctx.params has no .ronuds; did you mean "rounds"?`,
		"demo.star:3:23: ctx.workspace has no .run; use one of: apply, baseline, borrow, branch, changes, clone, commit_all, diff, exec, exists, fingerprint, glob, head, ignored, instance, patch, pick, read, remove, restore, rewind, scratch, snapshot, snapshots, subdir, verify, workdir, worktree, write",
		`demo.star:3:31: ctx has no .tsak; did you mean "task"?`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
	ctx, err := (&frame{flow: new(Flow)}).newContext(new(starlark.Thread))
	if err != nil || !slices.Equal(ctx.AttrNames(), contextAttrs()) {
		t.Errorf("ctx has %v, and warnings expect %v (%v)", ctx.AttrNames(), contextAttrs(), err)
	}
}
