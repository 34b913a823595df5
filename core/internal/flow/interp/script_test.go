package interp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarktest"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/permit"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin/failure"
)

// TestScripts runs testdata/*.star. A line of --- divides a file into modules.
// A module must load and run without error, unless a line ends in
// `### kind: regexp`; then it must fail so, on that line.
//
// A module that calls no flow() gets a standard one. Beside assert, it has
// effects(), which returns those since the last call, and replies(...), which
// queues what the person will type.
func TestScripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.star")
	if len(files) == 0 {
		t.Fatal("no scripts")
	}
	for _, path := range files {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		line := 0
		for chunk := range strings.SplitSeq(string(text), "\n---\n") {
			source := strings.Repeat("\n", line) + chunk
			t.Run(fmt.Sprintf("%s:%d", filepath.Base(path), line+1), func(t *testing.T) {
				expect(t, path, source, runScript(t, path, source))
			})
			line += strings.Count(chunk, "\n") + 2
		}
	}
}

func runScript(t *testing.T, path, source string) error {
	t.Helper()
	if strings.Contains(source, "def main(ctx)") && !strings.Contains(source, "flow(") {
		source += "\nflow(main, agents = {'a': agent(), 'b': agent(), 'spare': agent(optional = True)})"
	}
	host := &fakeHost{files: map[string]string{}}
	assert, err := starlarktest.LoadAssertModule()
	if err != nil {
		t.Fatal(err)
	}
	builtins := maps.Clone(predeclared())
	maps.Copy(builtins, assert)
	builtins["effects"], builtins["replies"] = builtin("effects", host.effects), builtin("replies", host.queue)
	module, err := Source{Path: path, Text: []byte(source)}.load("test", builtins)
	if err != nil {
		return err
	}
	f, hour := module.Flows[0], time.Hour
	input := Input{Task: "the task", Agents: map[string]AgentInfo{"a": {CLI: "cli", Model: "big", Effort: "high", Lacking: map[string]string{"fork": "other"}}, "b": {}}, Budget: budget.Limits{Duration: &hour}}
	if input.Params, err = f.Bind(nil); err != nil {
		t.Fatal(err)
	}
	thread := newThread(1_000_000, 1000, nil)
	starlarktest.SetReporter(thread, t)
	input.Find = func(_ *Flow, ref string) (*Flow, error) { return module.Flow(strings.TrimPrefix(ref, ":")) }
	checked := permit.NewQueue(effect.Concurrently(t.Context(), host), &f.Flow, nil)
	input.Find = input.Find.Then(checked.Declare)
	_, err = f.runOn(t.Context(), thread, input, checked)
	return err
}

func expect(t *testing.T, path, source string, err error) {
	t.Helper()
	before, after, wanted := strings.Cut(source, "### ")
	fault, _ := errors.AsType[*Error](err)
	switch {
	case err == nil && !wanted:
		return
	case fault == nil:
		t.Fatalf("got %v, want a flow error", err)
	case !wanted:
		t.Fatalf("%v\n%s", err, fault.Trace)
	}
	want, _, _ := strings.Cut(after, "\n")
	if got := fmt.Sprintf("%s: %v", failure.KindOf(err), err); !regexp.MustCompile("(?s)^" + strings.Replace(want, ": ", ": .*", 1)).MatchString(got) {
		t.Errorf("got %s, want %s", got, want)
	}
	where := err.Error()
	if fault.Trace != "" {
		where = fault.Trace[strings.LastIndex(fault.Trace, "\n"):]
	}
	if position := fmt.Sprintf("%s:%d:", path, strings.Count(before, "\n")+1); !strings.Contains(where, position) {
		t.Errorf("the error is at %q, want %s", where, position)
	}
}

// fakeHost echoes prompts. "FAIL kind" and "FATAL kind" fail the turn, a
// command "exit 3" fails, and with no reply queued the person is away.
type fakeHost struct {
	mu      sync.Mutex
	log     []any
	replies []string
	files   map[string]string
}

func (w *fakeHost) Do(_ context.Context, step effect.Step) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	e := step.Effect
	w.log = append(w.log, []any{e.Op(), e})
	switch e := e.(type) {
	case *effect.Turn:
		if kind, ok := strings.CutPrefix(e.Prompt, "FAIL "); ok {
			return failure.New(failure.Kind(kind), "it broke")
		}
		if kind, ok := strings.CutPrefix(e.Prompt, "FATAL "); ok {
			return effect.Fatal(failure.New(failure.Kind(kind), "it is over"))
		}
		e.Result = effect.TurnResult{Text: e.Prompt, Usage: event.Usage{Input: 7, Output: 100}}
		if e.Schema != nil {
			e.Result.Value = json.RawMessage(e.Prompt)
		}
	case *effect.Exec:
		e.Result.Stdout = "out\n"
		if e.Script == "exit 3" {
			e.Result.Status, e.Result.Stderr = 3, "first\nlast\n"
		}
	case *effect.Write:
		w.files[e.Path] = e.Content
	case *effect.Read:
		content, ok := w.files[e.Path]
		if e.Result = effect.Bytes(content); !ok {
			return failure.New(failure.NotFound, "no %s", e.Path)
		}
	case *effect.Fingerprint:
		e.Result = fmt.Sprint(w.files)
	case *effect.Ask:
		if e.Result.Away = len(w.replies) == 0; !e.Result.Away {
			e.Result.Text, w.replies = w.replies[0], w.replies[1:]
		}
	}
	return nil
}

func (w *fakeHost) effects(c invocation) (starlark.Value, error) {
	log := append([]any{}, w.log...)
	w.log = nil
	return fromGo(c.thread, log)
}

func (w *fakeHost) queue(c invocation) (starlark.Value, error) {
	w.log = nil
	return starlark.None, (*stringsArg)(&w.replies).Unpack(c.args)
}
