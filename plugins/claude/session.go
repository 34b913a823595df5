package main

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// A session is one conversation. It keeps a process for as long as it can.
type session struct {
	life context.Context // the session's, which its processes share
	host plugin.Host

	// mu guards spec and cli. It is held while a prompt, a steer or an interrupt
	// is written, so that they reach claude in the order that the turn saw them.
	mu   sync.Mutex
	spec plugin.Spec
	cli  *cli // nil before the first turn
}

func open(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	if err := checkProject(spec); err != nil {
		return nil, err
	}
	return &session{life: ctx, host: host, spec: spec}, nil
}

func (s *session) Turn(ctx context.Context, request plugin.Turn) (plugin.Answer, error) {
	if _, ok := request.Goal(); ok {
		return s.pursue(ctx, request)
	}
	t := newTurn(uuid.NewString())
	request.Prompt, t.asText = wordPrompt(request.Prompt)
	return s.take(ctx, t, request)
}

func (s *session) take(ctx context.Context, t *turn, request plugin.Turn) (plugin.Answer, error) {
	if err := s.begin(ctx, t, request); err != nil {
		return plugin.Answer{}, err
	}
	select {
	case <-t.done:
		if t.unasked != nil {
			return plugin.Answer{}, t.unasked
		}
		return t.answer, t.err
	case <-ctx.Done():
		s.interrupt()
		<-t.done
		return plugin.Answer{}, failure.TurnInterrupted(manifest.Name)
	}
}

func (s *session) Steer(_ context.Context, text string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := uuid.NewString()
	if s.cli == nil || !s.cli.expectSteer(id, text) {
		return failure.New(failure.Failed, "claude has no running turn to steer")
	}
	s.cli.send(userLine(id, asText(text)))
	return nil
}

// begin sends the prompt to a process that can take it. A process keeps the
// schema that it started with, so another schema needs another process.
func (s *session) begin(ctx context.Context, t *turn, request plugin.Turn) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cli == nil || !bytes.Equal(s.cli.schema, request.Schema) || !s.cli.adopt(t) {
		if err := s.start(ctx, t, request.Schema); err != nil {
			return err
		}
	}
	s.cli.send(userLine(t.promptID, request.Prompt))
	return nil
}

// start replaces the process, if there is one, with one whose first turn is t.
func (s *session) start(ctx context.Context, t *turn, schema json.RawMessage) error {
	if s.cli != nil {
		if id := s.cli.retire(ctx); id != "" {
			s.spec.Resume = id
			s.spec.Fork = false
		}
	}
	if ctx.Err() != nil {
		return failure.TurnInterrupted(manifest.Name)
	}
	wanted, err := command(ctx, s.host, s.spec)
	if err != nil {
		return err
	}
	process, err := s.host.Start(s.life, wanted)
	if err != nil {
		return err
	}
	s.cli = watch(s.life, s.host, process, s.spec, schema, t)
	go s.cli.awaitFirstLine(s.spec)
	if hooks := callbacks(s.spec); len(schema) > 0 || len(hooks) > 0 { // not by --json-schema: one argument holds only 128 KiB
		s.cli.send(initializeLine(schema, hooks))
	}
	return nil
}

func (s *session) interrupt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cli.expectInterrupt() {
		s.cli.send(interruptLine(uuid.NewString()))
	}
}

// stateful are the commands that change the conversation or the settings without
// asking the model. Unlike the others, they cannot be tried first and then sent as text.
var stateful = []string{
	"/autocompact", "/clear", "/color", "/config", "/effort", "/fast", "/focus", "/heapdump", "/mcp", "/model",
	"/name", "/new", "/output-style", "/reload-plugins", "/rename", "/reset", "/settings",
}

// asText keeps claude from taking text for a command.
func asText(text string) string {
	if strings.HasPrefix(text, "/") {
		return " " + text
	}
	return text
}

// wordPrompt returns what to send for a prompt. claude takes a leading slash for a command, but a task such as "/login returns
// 500" is meant for the model. again, unless "", is what to send next if claude answers the first without the model.
// So claude runs a skill, a custom command or one that asks the model, such as /review, with the rest as its arguments. It
// runs any other command only if that stands alone, or changes a setting with one argument, and the turn then fails as
// denied.
func wordPrompt(prompt string) (first, again string) {
	if !strings.HasPrefix(prompt, "/") {
		return prompt, ""
	}
	switch words := strings.Fields(prompt); {
	case len(words) == 1:
		return prompt, ""
	case !slices.Contains(stateful, words[0]):
		return prompt, asText(prompt)
	case len(words) == 2: // as in "/model opus"
		return prompt, ""
	}
	return asText(prompt), ""
}

// pursue runs claude's /goal, a stop hook that holds one exchange open. The exchange can end with the goal still set, so pursue
// clears it, or it would bind later turns.
func (s *session) pursue(ctx context.Context, request plugin.Turn) (plugin.Answer, error) {
	t := newTurn(uuid.NewString())
	answer, err := s.take(ctx, t, request)
	unmet := s.clearGoal()
	switch {
	case t.command != "" && (err == nil || t.unasked != nil):
		return plugin.Answer{}, failure.New(failure.Failed, "claude set no goal: %s", t.answer.Text)
	case err != nil:
		return plugin.Answer{}, err
	case unmet:
		return plugin.Answer{}, failure.New(failure.Failed, "claude stopped before the goal was judged met; give the goal again to go on")
	}
	verdict, err := s.awaitVerdict(ctx, t.promptID)
	if err != nil {
		return plugin.Answer{}, err
	}
	if verdict.Failed {
		return plugin.Answer{}, failure.New(failure.Failed, "claude judged the goal impossible: %s", verdict.Reason)
	}
	return answer, nil
}

// A goalStatus is what claude logs each time that it sets, judges or clears a goal.
type goalStatus struct {
	Type, Reason          string
	Met, Failed, Sentinel bool
}

const (
	// logPatience allows for claude's writing its log a moment after its output.
	logPatience = 10 * time.Second
	logPoll     = 25 * time.Millisecond
)

// awaitVerdict reads from the log how the goal of a prompt ended. In claude's
// output, one that is impossible ends just like one that is met.
func (s *session) awaitVerdict(ctx context.Context, promptID string) (goalStatus, error) {
	s.mu.Lock()
	c := s.cli
	s.mu.Unlock()
	c.mu.Lock()
	pattern := "projects/*/" + c.id + ".jsonl"
	c.mu.Unlock()
	var log []byte
	for deadline := time.Now().Add(logPatience); time.Now().Before(deadline); time.Sleep(logPoll) {
		more, err := s.host.ReadLog(ctx, pattern, int64(len(log)))
		if err != nil && failure.KindOf(err) != failure.NotFound {
			return goalStatus{}, err
		}
		log = append(log, more...)
		_, since, _ := bytes.Cut(log, []byte(promptID))
		if verdict, found := verdictIn(since); found {
			return verdict, nil
		}
	}
	return goalStatus{}, failure.New(failure.Failed, "claude's log does not say whether the goal was met; check that its settings let it save conversations")
}

func verdictIn(log []byte) (_ goalStatus, found bool) {
	for line := range bytes.Lines(log) {
		var entry struct{ Attachment goalStatus }
		if !bytes.Contains(line, []byte("goal_status")) || json.Unmarshal(line, &entry) != nil {
			continue
		}
		if status := entry.Attachment; status.Type == "goal_status" && !status.Sentinel && (status.Met || status.Failed) {
			return status, true
		}
	}
	return goalStatus{}, false
}

// clearGoal removes claude's goal, and reports whether there was one. It asks nothing of the model.
func (s *session) clearGoal() bool {
	t := newTurn(uuid.NewString())
	t.aside = true
	t.stopping = true
	s.mu.Lock()
	alive := s.cli != nil && s.cli.adopt(t)
	if alive {
		s.cli.send(userLine(t.promptID, "/goal clear"))
	}
	s.mu.Unlock()
	if alive {
		<-t.done
	}
	return strings.HasPrefix(t.answer.Text, "Goal cleared")
}
