package main

import (
	"bytes"
	"context"
	"encoding/json"
	"sync"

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
