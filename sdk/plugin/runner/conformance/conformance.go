// Package conformance checks a runner's program against the contract. It plays hmz, so it needs neither hmz nor an agent.
package conformance

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"hmz.local/sdk/plugin/runner"
)

// A Suite is a runner's program, with four files in its language. Each but Broken declares one flow with a role "worker".
type Suite struct {
	Program string
	// Env has the program's variables, besides a fresh HOME and TMPDIR.
	Env []string

	// Echo takes one turn whose prompt holds the task, and returns the text of the answer.
	Echo string
	// Both takes two turns at once, whose prompts begin with "one" and "two", and returns a list of their texts in that order.
	Both string
	// Throws raises an error that says "boom".
	Throws string
	// Broken does not parse.
	Broken string

	// Answer, if it is set, answers requests that the suite does not know.
	Answer func(request runner.Message) (value any, ok bool)
}

// patience is how long a program may live, so that one which hangs fails its test.
const patience = time.Minute

// Run runs every check as a subtest.
func Run(t *testing.T, suite Suite) {
	s := &stage{Suite: suite, folder: t.TempDir()}
	s.query(t, &s.manifest, "manifest")
	m := s.manifest
	if m.Name == "" || m.Language == "" || m.Version == "" || m.Protocol != runner.Protocol || !strings.HasPrefix(m.Extension, ".") ||
		m.Resume != runner.Replay && m.Resume != runner.Restart {
		t.Fatalf("a manifest needs a name, a language, a version, protocol %d, an extension and a way to resume: %+v", runner.Protocol, m)
	}
	s.echo = s.declare(t, "echo", s.Echo)
	s.both = s.declare(t, "both", s.Both)
	s.throws = s.declare(t, "throws", s.Throws)
	for _, check := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"ABrokenFileIsDescribedAsAnError", s.broken},
		{"TextCrossesUnchanged", s.text},
		{"ResultsMayComeInAnyOrder", s.anyOrder},
		{"AnErrorOfTheFlowIsReturned", s.thrown},
		{"AFatalErrorIsReturnedByItsRef", s.fatal},
		{"AStopEndsTheRun", s.stop},
		{"TheProgramEndsWithItsInput", s.hangUp},
		{"AReplayAsksTheSame", s.replay},
	} {
		t.Run(check.name, check.run)
	}
}

// A stage is a suite with its files written.
type stage struct {
	Suite
	folder             string
	manifest           runner.Manifest
	echo, both, throws sample
}

type sample struct {
	path string
	flow runner.Flow
}

func (s *stage) command(t *testing.T, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, s.Program, args...)
	cmd.Dir = s.folder
	cmd.Env = append([]string{"HOME=" + s.folder, "TMPDIR=" + s.folder}, s.Env...)
	cmd.Stderr = t.Output()
	cmd.WaitDelay = time.Second
	return cmd
}

func (s *stage) query(t *testing.T, into any, args ...string) {
	t.Helper()
	printed, err := s.command(t, args...).Output()
	if err != nil {
		t.Fatalf("%s: %v", args[0], err)
	}
	if err := json.Unmarshal(printed, into); err != nil {
		t.Fatalf("%s printed %q: %v", args[0], printed, err)
	}
}

func (s *stage) describe(t *testing.T, name, source string) (path string, d runner.Description) {
	t.Helper()
	path = filepath.Join(s.folder, name+s.manifest.Extension)
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	s.query(t, &d, "describe", path)
	return path, d
}

func (s *stage) declare(t *testing.T, name, source string) sample {
	t.Helper()
	path, d := s.describe(t, name, source)
	if d.Error != nil || len(d.Flows) != 1 {
		t.Fatalf("%s should declare one flow: %s", name, runner.Encode(d))
	}
	flow := d.Flows[0]
	hasWorker := slices.ContainsFunc(flow.Agents, func(role runner.Role) bool { return role.Name == "worker" })
	if flow.Name == "" || !hasWorker || !slices.Contains([]string{"required", "optional", "none"}, flow.Task) {
		t.Fatalf("%s should have a name, the role worker, and a task that is required, optional or none: %s", name, runner.Encode(flow))
	}
	return sample{path, flow}
}

// A process is a runner that is running a flow.
type process struct {
	*Host
	cmd   *exec.Cmd
	input io.Closer
}

func (s *stage) start(t *testing.T, flow sample, task string) process {
	t.Helper()
	cmd := s.command(t, "run")
	input, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has ended, which kills the program
	host := NewHost(t, runner.NewConn(output, input), s.manifest.Resume)
	host.Answer = s.Answer
	host.Start(flow.path, flow.flow.Name, Context(flow.flow, task, s.folder))
	return process{host, cmd, input}
}

func (p process) turn(t *testing.T) runner.Message {
	t.Helper()
	m := p.Next()
	if m.Type != runner.Request || m.Name != "turn" || m.Object == 0 {
		t.Fatalf("got %.500s, want a turn", runner.Encode(m))
	}
	return m
}

// ending returns the flow's return. It ends each request that is cancelled meanwhile.
func (p process) ending(t *testing.T) runner.Message {
	t.Helper()
	m := p.Next()
	for ; m.Type == runner.Cancel; m = p.Next() {
		p.Fail(m, &runner.Error{Kind: "interrupted", Message: "cancelled"})
	}
	if m.Type != runner.Return {
		t.Fatalf("got %.500s, want the flow's return", runner.Encode(m))
	}
	return m
}

func (p process) returns(t *testing.T, want any) {
	t.Helper()
	m := p.ending(t)
	var got any
	if err := json.Unmarshal(m.Value, &got); err != nil || m.Error != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("the flow ended with %.500s, want the value %.500s", runner.Encode(m), runner.Encode(want))
	}
}

func (s *stage) broken(t *testing.T) {
	path, d := s.describe(t, "broken", s.Broken)
	if d.Error == nil || d.Error.Kind == "" || !strings.Contains(d.Error.Message+d.Error.Trace, filepath.Base(path)) {
		t.Errorf("got %s, want an error with a kind, which names the file", runner.Encode(d))
	}
}

func (s *stage) text(t *testing.T) {
	text := "a \"text\" with\n\\, <&>, \x1b, \u2028, é and 😀 " + strings.Repeat("x", 1<<20)
	p := s.start(t, s.echo, text)
	turn := p.turn(t)
	if !strings.Contains(Text(turn), text) {
		t.Fatalf("the prompt %.200q does not hold the task", Text(turn))
	}
	p.Reply(turn, Answer(text, nil))
	p.returns(t, text)
}

// turns returns the two turns of Both, in the order of its result.
func (p process) turns(t *testing.T) (one, two runner.Message) {
	t.Helper()
	one = p.turn(t)
	two = p.turn(t)
	if strings.HasPrefix(Text(one), "two") {
		return two, one
	}
	return one, two
}

func (s *stage) anyOrder(t *testing.T) {
	p := s.start(t, s.both, "")
	one, two := p.turns(t)
	p.Reply(two, Answer("2", nil))
	p.Reply(one, Answer("1", nil))
	p.returns(t, []any{"1", "2"})
}

func (s *stage) thrown(t *testing.T) {
	fault := s.start(t, s.throws, "").ending(t).Error
	if fault == nil || fault.Kind == "" || !strings.Contains(fault.Message, "boom") ||
		!strings.Contains(fault.Message+fault.Trace, filepath.Base(s.throws.path)) {
		t.Errorf("got %+v, want an error with a kind, which says boom and names the file", fault)
	}
}

func (s *stage) fatal(t *testing.T) {
	p := s.start(t, s.echo, "task")
	p.Fail(p.turn(t), &runner.Error{Kind: "storage", Message: "the disk is full", Fatal: true, Ref: 7})
	if fault := p.ending(t).Error; fault == nil || fault.Ref != 7 {
		t.Errorf("got %+v, want the error whose ref is 7", fault)
	}
}

func (s *stage) stop(t *testing.T) {
	p := s.start(t, s.echo, "task")
	turn := p.turn(t)
	why := &runner.Error{Kind: "stopped", Message: "stopped", Fatal: true, Ref: 8}
	p.Send(runner.Message{Type: runner.Stop, ID: 1, Error: why})
	if s.manifest.Resume == runner.Restart {
		p.Fail(turn, why)
	}
	m := p.Next()
	for m.Type == runner.Cancel {
		m = p.Next()
	}
	if m.Type != runner.Return || m.Error == nil {
		t.Errorf("got %s, want a return with an error", runner.Encode(m))
	}
}

func (s *stage) hangUp(t *testing.T) {
	p := s.start(t, s.echo, "task")
	p.turn(t)
	p.input.Close()
	_ = p.cmd.Wait() // any status will do, but not the kill at the end of its time
	if !p.cmd.ProcessState.Exited() {
		t.Errorf("the program ended by %v, and should have exited", p.cmd.ProcessState)
	}
}

func (s *stage) replay(t *testing.T) {
	if s.manifest.Resume != runner.Replay {
		return
	}
	one, two := s.start(t, s.both, "").turns(t)
	oneAgain, twoAgain := s.start(t, s.both, "").turns(t)
	if !reflect.DeepEqual([]any{one, two}, []any{oneAgain, twoAgain}) {
		t.Errorf("the first run asked for %s, and the second for %s", runner.Encode([]any{one, two}), runner.Encode([]any{oneAgain, twoAgain}))
	}
}
