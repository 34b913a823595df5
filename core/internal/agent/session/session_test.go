package session

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"hmz.local/core/internal/agent/agenttest"
	"hmz.local/core/internal/agent/archive"
	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// A stage is a pool of sessions on a fake machine and a fake adapter. It is also their run.
type stage struct {
	*testing.T
	pool    *Pool
	machine *agenttest.Machine
	lineup  launch.Lineup
	epicDir string
	home    string // of the first CLI

	mu           sync.Mutex
	events       []event.Event
	opened       []epic.Opened
	conversation archive.Conversation // the latest to be identified
}

func newStage(t *testing.T, answer agenttest.Adapter) *stage {
	for _, name := range []string{"HOME", "HUMANIZE_HOME", "TMPDIR"} {
		t.Setenv(name, t.TempDir())
	}
	t.Setenv("HUMANIZE_SESSIONS", "")
	s := &stage{T: t, machine: &agenttest.Machine{Temp: t.TempDir()}, home: t.TempDir()}
	s.lineup = agenttest.Lineup(agenttest.Agent("coder", "first", s.home))
	s.startRun(answer)
	return s
}

// startRun begins a run, which is a resume of the last if there was one.
func (s *stage) startRun(answer agenttest.Adapter) {
	var earlier []string
	if s.epicDir != "" {
		earlier = []string{s.epicDir}
	}
	s.epicDir = s.TempDir()
	s.pool = NewPool(s, answer, s.epicDir, earlier, flatPrices{}, secret.NewSealer(secret.Masker{}))
	s.Cleanup(s.pool.Close)
}

func (s *stage) Emit(events ...event.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, events...)
}

func (s *stage) NextStep() int                                              { return 1 }
func (s *stage) Opened(opened epic.Opened)                                  { s.opened = append(s.opened, opened) }
func (s *stage) Abort(err error)                                            { s.Errorf("the run was aborted: %v", err) }
func (s *stage) Ask(context.Context, event.Event, []string) (string, error) { return "", nil }

func (s *stage) open(past Past) *Session {
	s.Helper()
	session, err := s.pool.NewSession("s", s.lineup, &environment.Environment{Machine: s.machine, Dir: s.TempDir()}, launch.Placement{}, past)
	if err != nil {
		s.Fatal(err)
	}
	return session
}

func (s *stage) turn(ctx context.Context, session *Session, request Request) (Reply, error) {
	request.Meter = cmp.Or(request.Meter, budget.NewMeter(nil, "turn", budget.Limits{}))
	defer request.Meter.Stop()
	request.Identified = func(c archive.Conversation) { s.conversation = c }
	return session.Turn(ctx, request)
}

func (s *stage) say(session *Session, prompt string) string {
	s.Helper()
	reply, err := s.turn(s.Context(), session, Request{Prompt: prompt})
	if err != nil {
		s.Fatalf("%s: %v", prompt, err)
	}
	return reply.Text
}

func (s *stage) wantEvent(kind event.Kind, text string) {
	s.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.ContainsFunc(s.events, func(e event.Event) bool { return e.Kind == kind && strings.Contains(e.Text, text) }) {
		s.Errorf("no %s event has %q: %+v", kind, text, s.events)
	}
}

func (s *stage) wantProcesses(started, running int) {
	s.Helper()
	if gotStarted, gotRunning := s.machine.Processes(); gotStarted != started || gotRunning != running {
		s.Errorf("%d processes were started and %d run; want %d and %d", gotStarted, gotRunning, started, running)
	}
}

// recite answers with all the prompts of the conversation.
func recite(_ context.Context, turn agenttest.Turn) (plugin.Answer, error) {
	return plugin.Answer{Text: turn.Earlier + turn.Prompt}, nil
}

func TestATurnIsAnsweredMeteredAndRecorded(t *testing.T) {
	s := newStage(t, func(_ context.Context, turn agenttest.Turn) (plugin.Answer, error) {
		turn.Host.Emit([]plugin.Event{{Kind: plugin.Text, Text: "thinking aloud"}})
		turn.Host.Spend([]plugin.Usage{{Model: "own", Output: 1}})
		turn.Host.Spend([]plugin.Usage{{Model: "own", Input: 2, Output: 3}})
		return plugin.Answer{Text: "done"}, nil
	})
	session := s.open(Past{})
	meter := budget.NewMeter(nil, "turn", budget.Limits{})
	reply, err := s.turn(t.Context(), session, Request{Prompt: "work", Meter: meter})
	if err != nil || reply.Text != "done" || reply.Usage.Output != 3 || *reply.Usage.Cost != 5 || meter.Spent().Cost != 5 {
		t.Fatalf("got %+v and %v, with %+v on the meter", reply, err, meter.Spent())
	}
	if len(reply.Closing) != 2 || reply.Closing[0].Kind != event.Result || reply.Closing[1].Kind != event.Ends {
		t.Errorf("the turn closes with %+v", reply.Closing)
	}
	s.wantEvent(event.Begins, "work")
	s.wantEvent(event.Text, "thinking aloud")
	s.say(session, "more")
	if len(s.opened) != 1 || s.opened[0].Session != session.ID() || s.conversation.ID != session.ID() {
		t.Errorf("conversation %s was recorded as %+v and %+v", session.ID(), s.opened, s.conversation)
	}
	s.wantProcesses(1, 1)
	session.Close()
	s.wantProcesses(1, 0)
}

func TestAConversationGoesOnAfterItsCLIDies(t *testing.T) {
	s := newStage(t, func(ctx context.Context, turn agenttest.Turn) (plugin.Answer, error) {
		if turn.Prompt == "crash" {
			turn.Process.Stop()
			return plugin.Answer{}, failure.New(failure.Failed, "it exited")
		}
		return recite(ctx, turn)
	})
	session := s.open(Past{})
	s.say(session, "one")
	reply, err := s.turn(t.Context(), session, Request{Prompt: "crash"})
	if failure.KindOf(err) != failure.Failed || reply.Closing[0].Kind != event.Failed {
		t.Fatalf("got %+v and %v", reply, err)
	}
	if got := s.say(session, "two"); got != "one\ntwo" {
		t.Errorf("the conversation is %q", got)
	}
	s.wantProcesses(2, 1)
}

func TestAnAnswerThatDoesNotFitIsRepaired(t *testing.T) {
	for misfits, wantKind := range map[int]failure.Kind{maxRepairs: "", maxRepairs + 1: failure.Schema} {
		asked := 0
		s := newStage(t, func(context.Context, agenttest.Turn) (plugin.Answer, error) {
			asked++
			if asked <= misfits {
				return plugin.Answer{Text: `{"n": "seven"}`}, nil
			}
			return plugin.Answer{Text: `Here: {"n": 7}`}, nil
		})
		wanted := json.RawMessage(`{"type": "object", "properties": {"n": {"type": "integer"}}}`)
		reply, err := s.turn(t.Context(), s.open(Past{}), Request{Prompt: "count", Schema: wanted})
		if failure.KindOf(err) != wantKind || asked != maxRepairs+1 || err == nil && string(reply.Value) != `{"n": 7}` {
			t.Errorf("with %d misfits: got %s and %v after %d prompts", misfits, reply.Value, err, asked)
		}
		s.wantEvent(event.Notice, "asking for a repair, 2 of 2")
	}
}

func TestAFallbackTakesOverWithTheTranscript(t *testing.T) {
	s := newStage(t, func(ctx context.Context, turn agenttest.Turn) (plugin.Answer, error) {
		if turn.Spec.Name == "first" && turn.Prompt != "one" {
			return plugin.Answer{}, failure.New(failure.Refused, "signed out")
		}
		return recite(ctx, turn)
	})
	s.lineup = agenttest.Lineup(s.lineup.Agent, agenttest.Agent("coder", "second", t.TempDir()))
	session := s.open(Past{})
	transcript := Transcript{}.With("one", s.say(session, "one"))
	reply, err := s.turn(t.Context(), session, Request{Prompt: "two", Transcript: transcript})
	if err != nil || reply.Text != transcript.before("two") || s.conversation.CLI != "second" {
		t.Fatalf("got %q and %v, in %+v", reply.Text, err, s.conversation)
	}
	s.wantEvent(event.Notice, "going on with second")
	transcript = transcript.With("two", reply.Text)
	reply, _ = s.turn(t.Context(), session, Request{Prompt: "three", Transcript: transcript})
	if strings.Count(reply.Text, "<transcript>") != 1 {
		t.Errorf("the transcript must be given once: %q", reply.Text)
	}
	s.wantProcesses(2, 1)
}

func TestAnInterruptedTurnFailsWithTheCauseAndKeepsItsCLI(t *testing.T) {
	ctx, interrupt := context.WithCancelCause(t.Context())
	stopped := errors.New("the user stopped the run")
	s := newStage(t, func(ctx context.Context, turn agenttest.Turn) (plugin.Answer, error) {
		if turn.Prompt != "hang" {
			return recite(ctx, turn)
		}
		interrupt(stopped)
		<-ctx.Done()
		return plugin.Answer{}, failure.New(failure.Killed, "what the CLI made of it")
	})
	session := s.open(Past{})
	if _, err := s.turn(ctx, session, Request{Prompt: "hang"}); !errors.Is(err, stopped) {
		t.Errorf("got %v", err)
	}
	s.say(session, "next")
	s.wantProcesses(1, 1)
}

func TestAHardBudgetCutsATurnOff(t *testing.T) {
	s := newStage(t, func(ctx context.Context, turn agenttest.Turn) (plugin.Answer, error) {
		turn.Host.Spend([]plugin.Usage{{Model: "own", Output: 10}})
		<-ctx.Done()
		return plugin.Answer{}, ctx.Err()
	})
	meter := budget.NewMeter(nil, "turn", budget.Limits{Cost: new(5.0), Hard: true})
	reply, err := s.turn(t.Context(), s.open(Past{}), Request{Prompt: "spend", Meter: meter})
	if !meter.Raised(err) || reply.Usage.Output != 10 {
		t.Errorf("got %+v and %v", reply.Usage, err)
	}
}

func TestAnIdleSessionIsParkedAndGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, recite)
		session := s.open(Past{})
		s.say(session, "one")
		pause(maxIdleTime - time.Second)
		s.wantProcesses(1, 1)
		pause(time.Second)
		s.wantProcesses(1, 0)
		if got := s.say(session, "two"); got != "one\ntwo" {
			t.Errorf("the conversation is %q", got)
		}
	})
}

func TestAConversationMovesIntoTheEpicAndComesBack(t *testing.T) {
	s := newStage(t, recite)
	s.say(s.open(Past{}), "one")
	own := s.conversation
	kept := filepath.Join(s.epicDir, "sessions", "first", own.ID+".log")
	if content, err := os.ReadFile(kept); string(content) != "one\n" {
		t.Errorf("after the turn the epic has %q: %v", content, err)
	}
	s.pool.Close()
	if left, _ := os.ReadDir(s.home); len(left) > 0 {
		t.Errorf("the home still has %v", left)
	}

	s.startRun(recite)
	if got := s.say(s.open(Past{Parent: own}), "fork"); got != "one\nfork" || !slices.Equal(s.conversation.Parents, []string{own.ID}) {
		t.Errorf("the fork is %q, as %+v", got, s.conversation)
	}
	if got := s.say(s.open(Past{Own: own, Answered: true}), "two"); got != "one\ntwo" {
		t.Errorf("the resumed conversation is %q", got)
	}
}

func TestNoPromptIsSentBeforeTheBaseline(t *testing.T) {
	var order []string
	s := newStage(t, func(context.Context, agenttest.Turn) (plugin.Answer, error) {
		order = append(order, "prompt")
		return plugin.Answer{Text: "done"}, nil
	})
	session := s.open(Past{})
	for range 2 { // with a launch, and without
		if _, err := s.turn(t.Context(), session, Request{Prompt: "work", AwaitBaseline: func() { order = append(order, "baseline") }}); err != nil {
			t.Fatal(err)
		}
	}
	if got := strings.Join(slices.Compact(order), " "); got != "baseline prompt baseline prompt" {
		t.Errorf("the order was: %s", got)
	}
}
