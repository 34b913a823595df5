package main

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/acp"
	"hmz.local/sdk/plugin/failure"
)

const (
	// How often the log is read while a turn runs, and once kimi has replied.
	runningPoll = 500 * time.Millisecond
	endingPoll  = 10 * time.Millisecond
	// A turn's end reaches the log some milliseconds after the reply. This is how
	// long it may take, and how long when the turn has failed anyway.
	endingWait       = 10 * time.Second
	failedEndingWait = time.Second
)

// A session is an ACP conversation and its log.
type session struct {
	life  context.Context
	agent *acp.Session
	log   *wireLog
}

func open(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	start, spec := command(spec)
	connect := acp.Open
	if len(spec.Hooks) > 0 {
		connect = openHooked
	}
	// Despite their descriptions, "yolo" still asks about some commands and "auto" never does.
	agent, err := connect(ctx, host, spec, acp.Quirks{Command: start, Mode: "auto", ForkDropsMCP: true, SlashCommands: true, Intercept: compactionNotices(host)})
	if err != nil {
		return nil, err
	}
	dir := path.Join("sessions", "*", agent.ID())
	log := newWireLog(host, dir, usesEnvModel(spec))
	if spec.Resume != "" {
		err = errors.Join(checkWorkdir(ctx, host, dir, spec.Workdir), log.skipHistory(ctx))
	}
	return &session{life: ctx, agent: agent, log: log}, err
}

// checkWorkdir refuses a conversation from another folder. kimi ignores the one
// that it is given on a resume or a fork, and would change the wrong files.
func checkWorkdir(ctx context.Context, host plugin.Host, dir, workdir string) error {
	var state struct{ Cwd string }
	data, err := host.ReadLog(ctx, path.Join(dir, "state.json"), 0)
	if err == nil {
		err = json.Unmarshal(data, &state)
	}
	switch {
	case err != nil:
		return failure.New(failure.Failed, "cannot tell in which folder kimi would go on: %v", err)
	case path.Clean(state.Cwd) != path.Clean(workdir):
		return failure.New(failure.Unsupported, "kimi cannot move a conversation from %s to %s; start a new session there", state.Cwd, workdir)
	}
	return nil
}

func (s *session) Turn(ctx context.Context, turn plugin.Turn) (answer plugin.Answer, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s.log.beginTurn()
	replied := make(chan struct{})
	go func() {
		defer close(replied)
		answer, err = s.agent.Turn(ctx, turn)
	}()
	s.follow(replied, stop)

	if err != nil && !errors.Is(err, acp.ErrSilent) {
		s.awaitEnding(failedEndingWait)
	} else if !s.awaitEnding(endingWait) && s.log.failure == nil {
		// kimi's reply is the same for a turn that failed half way, so without the log the outcome is unknown.
		return plugin.Answer{}, s.log.unreadable()
	}
	if s.log.failure != nil {
		return plugin.Answer{}, s.log.failure
	}
	return answer, err
}

// follow reads the log until kimi replies, so that a budget sees tokens as they go.
func (s *session) follow(replied <-chan struct{}, stop func()) {
	for {
		select {
		case <-replied:
			return
		case <-time.After(runningPoll):
		}
		s.log.read(s.life)
		if s.log.failure != nil && !s.log.ended {
			stop()
		}
	}
}

func (s *session) awaitEnding(patience time.Duration) bool {
	defer s.log.endSubagents()
	for deadline := time.Now().Add(patience); ; time.Sleep(endingPoll) {
		s.log.read(s.life)
		if s.log.ended || s.life.Err() != nil || time.Now().After(deadline) {
			return s.log.ended
		}
	}
}
