package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/conformance"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/plugintest"
	"hmz.local/sdk/plugin/sandbox"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

func TestAdapter(t *testing.T) {
	binary := plugintest.Build(t, ".")
	for name, test := range map[string]func(*testing.T, plugintest.Config){
		"conformance":     testConformance,
		"directives":      testDirectives,
		"failures":        testFailures,
		"script":          testScript,
		"model":           testModel,
		"resume and fork": testResumeAndFork,
		"hooks":           testHooks,
		"steer":           testSteer,
		"interrupt":       testInterrupt,
	} {
		t.Run(name, func(t *testing.T) {
			test(t, plugintest.Config{
				Adapter: binary, Program: binary, Env: sandbox.Env(t),
				Spec:   plugin.Spec{Workdir: sandbox.TempDir(t)},
				Answer: func(question plugin.Question) string { return strings.ToUpper(question.Text) },
			})
		})
	}
}

func testConformance(t *testing.T, config plugintest.Config) {
	conformance.Test(t, conformance.Subject{Adapter: config.Adapter, Program: config.Program})
}

// converse takes a turn that must end well, with this answer.
func converse(t *testing.T, session *plugintest.Session, prompt, want string) plugintest.Result {
	t.Helper()
	result := session.Turn(t.Context(), plugin.Turn{Prompt: prompt})
	if result.Err != nil || result.Answer.Text != want {
		t.Fatalf("%s: got %.80q, %v; want %.80q", prompt, result.Answer.Text, result.Err, want)
	}
	return result
}

// begin starts a turn and returns once it has emitted an event of this kind.
func begin(ctx context.Context, t *testing.T, session *plugintest.Session, prompt string, kind plugin.EventKind) <-chan plugintest.Result {
	t.Helper()
	result := make(chan plugintest.Result, 1)
	go func() { result <- session.Turn(ctx, plugin.Turn{Prompt: prompt}) }()
	if err := session.WaitFor(ctx, kind); err != nil {
		t.Fatal(err)
	}
	return result
}

func testDirectives(t *testing.T, config plugintest.Config) {
	session := plugintest.Open(t, config)
	converse(t, session, "a << b, SAY<<unclosed", "a << b, SAY<<unclosed")
	converse(t, session, "ASK<<which?>>", "answer: WHICH?")
	converse(t, session, "RUN<<exit 1>> HANG<<0.001>>", "ok")
	converse(t, session, "SAY<<>>", "")
	converse(t, session, "BIG<<5000000>>", strings.Repeat("x", 5_000_000))

	result := converse(t, session, "EVENTS<<2>> then RUN<<echo hi>>", "hi")
	want := []plugin.Event{
		{Kind: plugin.Text, Text: "event 1"}, {Kind: plugin.Text, Text: "event 2"},
		{Kind: plugin.Tool, Text: "run echo hi"}, {Kind: plugin.Text, Text: "hi"},
	}
	if !slices.Equal(result.Events, want) {
		t.Errorf("events are %v, want %v", result.Events, want)
	}
	if want := []plugin.Usage{{Model: "scripted", Output: 100}}; !slices.Equal(result.Usage, want) {
		t.Errorf("usage is %v, want %v", result.Usage, want)
	}
	if starts := session.Starts(); len(starts) != 1 {
		t.Errorf("started %v, want one process for all turns", starts)
	}
}

func testFailures(t *testing.T, config plugintest.Config) {
	for _, test := range []struct {
		spec   plugin.Spec
		prompt string
		kind   failure.Kind
		text   string
	}{
		{prompt: "FAIL<<throttled: slow down>>", kind: failure.Throttled, text: "slow down"},
		{prompt: "HANG<<soon>>", kind: failure.Failed, text: "<<soon>> is not a number"},
		{prompt: "EXIT<<7>>", kind: failure.Failed, text: "scripted exit"},
		{spec: plugin.Spec{Resume: "unknown"}, kind: failure.Lost, text: `"unknown"`},
		{spec: plugin.Spec{Model: "absent.yaml"}, kind: failure.Failed, text: "absent.yaml"},
	} {
		test.spec.Workdir = config.Spec.Workdir
		config.Spec = test.spec
		err := plugintest.Open(t, config).Turn(t.Context(), plugin.Turn{Prompt: test.prompt}).Err
		if failure.KindOf(err) != test.kind || !strings.Contains(err.Error(), test.text) {
			t.Errorf("%+v: got %s: %v", test, failure.KindOf(err), err)
		}
	}
}

func testScript(t *testing.T, config plugintest.Config) {
	const script = `
- when: review
  value: {done: true}
- write: {notes/a.txt: first}
  run: cat notes/a.txt
  tokens: 7
  cost: 0.25
- say: second
`
	config.Spec.Model = "script.yaml"
	if err := os.WriteFile(filepath.Join(config.Spec.Workdir, config.Spec.Model), []byte(script), 0o644); err != nil {
		t.Fatal(err)
	}
	session := plugintest.Open(t, config)
	usage := converse(t, session, "work", "first").Usage
	if len(usage) != 1 || usage[0].Output != 7 || usage[0].Cost == nil || *usage[0].Cost != 0.25 {
		t.Errorf("usage is %+v, want 7 tokens for $0.25", usage)
	}
	converse(t, session, "please review", `{"done":true}`)
	converse(t, plugintest.Open(t, config), "work", "first")

	config.Spec.Resume = session.ID()
	session.Close()
	converse(t, plugintest.Open(t, config), "work", "second")
}

func testResumeAndFork(t *testing.T, config plugintest.Config) {
	parent := plugintest.Open(t, config)
	converse(t, parent, "one", "one")
	parent.Close()

	config.Spec.Resume, config.Spec.Fork = parent.ID(), true
	fork := plugintest.Open(t, config)
	converse(t, fork, "two", "two")
	converse(t, fork, "HISTORY<<>>", "one\ntwo")

	config.Spec.Fork = false
	resumed := plugintest.Open(t, config)
	converse(t, resumed, "HISTORY<<>>", "one")
	if resumed.ID() != parent.ID() || fork.ID() == parent.ID() {
		t.Errorf("ids: parent %q, resumed %q, fork %q", parent.ID(), resumed.ID(), fork.ID())
	}
}

func testSteer(t *testing.T, config plugintest.Config) {
	session := plugintest.Open(t, config)
	turn := begin(t.Context(), t, session, "SAY<<waiting>> HANG<<3600>>", plugin.Text)
	if err := session.Steer(t.Context(), "turn left"); err != nil {
		t.Fatal(err)
	}
	result := <-turn
	if result.Answer.Text != "turn left" || !slices.Contains(result.Events, plugin.Event{Kind: plugin.Took, Text: "turn left"}) {
		t.Errorf("got %+v, want the words taken and echoed", result)
	}
	if err := session.Steer(t.Context(), "too late"); err == nil {
		t.Error("steered with no turn running")
	}
}

func testInterrupt(t *testing.T, config plugintest.Config) {
	session := plugintest.Open(t, config)
	ctx, interrupt := context.WithCancel(t.Context())
	turn := begin(ctx, t, session, "RUN<<sleep 3600>>", plugin.Tool)
	interrupt()
	if err := (<-turn).Err; !errors.Is(err, context.Canceled) || !session.Usable() {
		t.Fatalf("got %v, want a cancelled turn that leaves the CLI running", err)
	}
	converse(t, session, "still here", "still here")
}
