package main

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"hmz.local/sdk/plugin/runner"
	"hmz.local/sdk/plugin/runner/conformance"
)

// A stage is a script that runs in this process, in a workspace of its own.
type stage struct {
	*conformance.Host
	t       *testing.T
	context map[string]any
	limits  limits
}

func newStage(t *testing.T, body string) *stage {
	t.Chdir(t.TempDir())
	t.Setenv("HOME", t.TempDir())
	write(t, "sample.js", header+body)
	d := describe("sample.js")
	if d.Error != nil {
		t.Fatal(d.Error)
	}
	return &stage{t: t, context: conformance.Context(d.Flows[0], "", "/project"), limits: defaultLimits}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func (s *stage) start() *stage {
	fromHost, toRunner := io.Pipe()
	fromRunner, toHost := io.Pipe()
	go func() { toHost.CloseWithError(serve(runner.NewConn(fromHost, toHost), s.limits)) }()
	s.t.Cleanup(func() { toRunner.Close() })
	s.Host = conformance.NewHost(s.t, runner.NewConn(fromRunner, toRunner), runner.Replay)
	s.Start("sample.js", "sample", s.context)
	return s
}

func promptOf(turn runner.Message) string {
	return strings.TrimSuffix(conformance.Text(turn), "\n\n"+answerNote)
}

// finish has every agent echo its prompt, or fail with the kind after "fail ", and returns the script's end.
func (s *stage) finish() runner.Message {
	for {
		m := s.Next()
		kind, fails := strings.CutPrefix(promptOf(m), "fail ")
		switch {
		case m.Type == runner.Return:
			return m
		case m.Type == runner.Cancel:
		case fails:
			s.Fail(m, &runner.Error{Kind: kind, Message: "no luck"})
		default:
			s.Reply(m, conformance.Answer(promptOf(m), json.RawMessage(`{"z":1,"a":{"$hmz":"dict","fields":{"$hmz":2}}}`)))
		}
	}
}

// open returns the requests that the script waits for.
func (s *stage) open() (requests []runner.Message) {
	for m, ok := s.Poll(); ok; m, ok = s.Poll() {
		requests = append(requests, m)
	}
	return requests
}

func TestValues(t *testing.T) {
	for body, want := range map[string]string{
		`return [typeof args, typeof meta, typeof require, typeof process, this]`: `["undefined","undefined","undefined","undefined",null]`,
		`const log = 1, args = 2; return log + args`:                              `3`,
		`return agent('a', {schema: {type: 'object'}})`:                           `{"z":1,"a":{"$hmz":"dict","fields":{"$hmz":2}}}`,
		`return parallel([() => agent('a'), () => { throw 1 }, () => 3])`:         `["a",null,3]`,
		`return parallel([])`: `[]`,
		`return pipeline([0, null, 2], x => x === 2 ? null : x, (...all) => all)`:                                               `[[0,0,0],null,null]`,
		`return agent('fail schema').catch(e => e.message)`:                                                                     `"agent(): no luck"`,
		`await agent('a'); return [budget.total, budget.spent(), '' + budget.remaining()]`:                                      `[null,100,"Infinity"]`,
		`await agent('a'); agent('never awaited'); return 1`:                                                                    `1`,
		`return new Date(0).toISOString()`:                                                                                      `"1970-01-01T00:00:00.000Z"`,
		`return Array.fromAsync([agent('a'), 2], x => x + 1)`:                                                                   `["a1",3]`,
		`return [(() => {}) instanceof Function, /\p{Lu}/u.test('É'), /\p{L}/u.test('1')]`:                                      `[true,true,false]`,
		`return [1234567.8915, -0.0004, 1.0005, 1e21, 12345n].map(n => n.toLocaleString())`:                                     `["1,234,567.892","-0","1.001","1,000,000,000,000,000,000,000","12,345"]`,
		`return 1234.5.toLocaleString('en-US', {minimumFractionDigits: 2})`:                                                     `"1,234.50"`,
		`return ['a10', 'A2', 'a0', 'a9b', 'a-1'].sort((a, b) => a.localeCompare(b, 'en', {numeric: true}))`:                    `["a-1","a0","A2","a9b","a10"]`,
		`return ['base', 'accent', 'variant'].map(sensitivity => ['A', 'á'].map(x => 'a'.localeCompare(x, [], {sensitivity})))`: `[[0,0],[0,-1],[-1,-1]]`,
	} {
		t.Run(body, func(t *testing.T) {
			if m := newStage(t, body).start().finish(); m.Error != nil || string(m.Value) != want {
				t.Errorf("got %s and the error %v, want %s", m.Value, m.Error, want)
			}
		})
	}
}

func TestAScriptInUTF16(t *testing.T) {
	t.Chdir(t.TempDir())
	saved, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(header)
	write(t, "sample.js", saved)
	if d := describe("sample.js"); d.Error != nil {
		t.Error(d.Error)
	}
}

func TestErrors(t *testing.T) {
	for body, want := range map[string]string{
		"\n\nnull.x":                        "script: sample.js:4: TypeError",
		"throw new Error('boom')":           "failed: sample.js:2: Error: boom",
		"throw {code: 3}":                   `failed: the script threw {"code":3}`,
		"agent('a'); return 1":              "put await before agent()",
		"Date.now()":                        "sample.js:2: Error: a workflow has no clock",
		"new Date()":                        "no clock",
		"Math.random()":                     "sample.js:2: Error: a workflow has no Math.random()",
		"eval('1')":                         "sample.js:2: EvalError",
		"(async () => {}).constructor('1')": "EvalError",
		"new Function('1')":                 "EvalError",
		"require('fs')":                     "so ask an agent",
		"new Intl.Collator()":               "has no Intl",
		"new Date(0).toLocaleDateString()":  "use toISOString()",
		"(1).toLocaleString('de')":          "has no toLocaleString() for de",
		"await parallel([agent('a')])":      "sample.js:2: TypeError: parallel() takes functions",
		"await pipeline(Array(4097))":       "4096 items at most",
		"await new Promise(() => {})":       "nothing can settle",
		"const f = () => f(); f()":          "limit: sample.js:2: functions call each other too deeply",
		"const a = []; a[0] = a; return a":  "circular",
		"setTimeout(() => null.x); await new Promise(() => {})":           "sample.js:2: TypeError",
		"await agent('a')\nawait agent('fail schema')":                    "sample.js:3: Error: agent(): no luck",
		"await agent({prompt: 'a'})":                                      "the prompt must be a string",
		"await agent('a', {schema: {type: 'array'}})":                     "type: 'object' at its root",
		"await agent('a', {schema: {type: 'object', required: ['x']}})":   `requires "x"`,
		"await agent('a', {agentType: 'nobody'})":                         `no agentType "nobody"`,
		"await agent('a', {isolation: 'remote'})":                         `no isolation "remote"`,
		"for (;;) await agent('a')":                                       "1000 agents at most",
		"await workflow('nothing')":                                       `no workflow "nothing"`,
		"await workflow('sample')":                                        "cannot run another",
		"return (await agent('fail spent', {label: 'x'})).length":         "agent \"x\": spent: no luck\nThe script then failed: sample.js:2: TypeError",
		"return parallel([() => agent('fail schema'), () => agent('b')])": "failed: 1 of 2 agents came back as null",
	} {
		t.Run(body, func(t *testing.T) {
			if fault := newStage(t, body).start().finish().Error; fault == nil || !strings.Contains(fault.Kind+": "+fault.Message, want) {
				t.Errorf("got %s, want %q", runner.Encode(fault), want)
			}
		})
	}
}

func TestANullIsNoSuccessAndKeepsTheValue(t *testing.T) {
	fault := newStage(t, `return [await agent('fail throttled'), await agent('b')]`).start().finish().Error
	if fault == nil || fault.Kind != "failed" || string(fault.Value) != `[null,"b"]` {
		t.Errorf("got %s", runner.Encode(fault))
	}
}

func TestTheTaskIsArgs(t *testing.T) {
	for task, want := range map[string]string{`{"b": [1], "a": 2}`: `{"b":[1],"a":2}`, "some {words": `"some {words"`, "7": "7"} {
		s := newStage(t, "return args")
		s.context["task"] = task
		if got := s.start().finish().Value; string(got) != want {
			t.Errorf("the task %q gave %s", task, got)
		}
	}
}

func TestAScriptThatRunsAwayIsStopped(t *testing.T) {
	for body, want := range map[string]string{
		"for (;;) try { for (;;) log.name } catch {}":                "sample.js:2: the script has computed",
		"await agent('a'); for (;;) await 0":                         "the script has computed",
		"for (;;) log('again')":                                      "the script has computed",
		"await parallel([() => { throw {toJSON() { for (;;); }} }])": "the script has computed",
	} {
		s := newStage(t, body)
		s.limits.computing = time.Millisecond
		if fault := s.start().finish().Error; fault == nil || fault.Kind != "limit" || !strings.Contains(fault.Message, want) {
			t.Errorf("%s: got %s", body, runner.Encode(fault))
		}
	}
}

func TestAgentsQueueAndItemsGoAtTheirOwnPace(t *testing.T) {
	s := newStage(t, `return pipeline(['a', 'b', 'c'], x => agent(x), x => agent(x + '2'))`)
	s.context["params"] = map[string]any{"concurrency": 2}
	first := s.start().open()
	if len(first) != 2 {
		t.Fatalf("%d agents have started, want 2", len(first))
	}
	for turn, want := first[1], []string{"c", "b2", "c2"}; len(want) > 0; want = want[1:] {
		s.Reply(turn, conformance.Answer(promptOf(turn), nil))
		next := s.open()
		if len(next) != 1 || promptOf(next[0]) != want[0] {
			t.Fatalf("got %s, want only %s", runner.Encode(next), want[0])
		}
		turn = next[0]
	}
}

func TestModelsChooseRoles(t *testing.T) {
	s := newStage(t, `await parallel(['haiku', 'opus', 'inherit'].map(model => () => agent('a', {model, effort: 'low', unknown: 1})))`)
	s.context["agents"].(map[string]any)["haiku"] = conformance.Agent(50, "haiku")
	var got []string
	for _, turn := range s.start().open() {
		got = append(got, string(runner.Encode([]any{turn.Object, turn.Kwargs})))
	}
	want := []string{`[50,{"effort":"low"}]`, `[4,{"effort":"low","model":"opus"}]`, `[4,{"effort":"low"}]`}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTimersKeepTheirOrder(t *testing.T) {
	s := newStage(t, `const seen = []
		setTimeout(() => seen.push(1), 5)
		clearTimeout(setTimeout(() => seen.push(2), 1))
		await new Promise(done => setTimeout(done, 5))
		return seen`).start()
	open := s.open() // two sleeps, a cancellation and a sleep
	for _, i := range []int{3, 1, 0} {
		s.Reply(open[i], nil)
	}
	if got := s.finish().Value; string(got) != "[1]" {
		t.Errorf("got %s", got)
	}
}

func TestPhasesAndAgentsGoOnTheBoard(t *testing.T) {
	s := newStage(t, `phase('Find'); await agent('a', {label: 'first'}); await agent('fail refused', {phase: 'Fix'})`)
	s.start().finish()
	var got []string
	for _, m := range s.Board {
		got = append(got, m.Name+string(runner.Encode(m.Args)))
	}
	want := []string{
		`phase["Find"]`, `add_work[1,"first","Find"]`, `begin_work[1]`, `end_work[1]`,
		`add_work[2,"agent 2","Fix"]`, `begin_work[2]`, `end_work[2,"failed","no luck"]`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAWorkflowRunsAnother(t *testing.T) {
	s := newStage(t, `phase('Outer'); return [await workflow('inner', {n: 1}), await workflow({scriptPath: '.claude/workflows/file.js'}), budget.spent()]`)
	write(t, ".claude/workflows/file.js", "export const meta = {name: 'inner', description: 'd'}\nconsole.log('got', args)\nreturn agent('a', {label: 'l'})")
	got := s.start().finish()
	want := []string{`got {"n":1}`, "got undefined"}
	if string(got.Value) != `["a","a",200]` || !slices.Equal(s.Printed, want) {
		t.Errorf("got %s after %q", runner.Encode(got), s.Printed)
	}
}
