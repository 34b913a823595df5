package opencode

import (
	"context"
	"errors"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/acp"
	"hmz.local/sdk/plugin/failure"
)

// exportGrace is how long an interrupted turn has for its export, of the 3 s that the host gives.
const exportGrace = 1500 * time.Millisecond

// A session is an ACP conversation and its exports.
type session struct {
	store
	life    context.Context
	agent   *acp.Session
	history int64           // the time of the last message from before this session
	counted map[string]bool // by message
}

func (c CLI) open(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	env, spec, err := c.environment(ctx, host, spec)
	if err != nil {
		return nil, err
	}
	s := &session{store: store{host, spec, env}, life: ctx, counted: map[string]bool{}}
	if spec.Resume != "" {
		past, err := s.recall(ctx)
		if err != nil {
			return nil, err
		}
		for _, m := range past.Messages {
			s.history = max(s.history, m.Info.Time.Created)
		}
	}
	// It serves HTTP too, and settings could open that to the network.
	start := plugin.Command{Args: []string{"acp", "--hostname", "127.0.0.1", "--port", "0"}, Env: env}
	s.agent, err = acp.Open(ctx, host, spec, acp.Quirks{Command: start, TrimmedCommands: true})
	return s, err
}

func (s *session) Turn(ctx context.Context, turn plugin.Turn) (plugin.Answer, error) {
	patient, giveUp := context.WithCancel(s.life)
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(exportGrace, giveUp) })()

	answer, err := s.agent.Turn(ctx, turn)
	var spent []plugin.Usage
	last, exportErr := s.count(patient, s.agent.ID(), map[string]bool{}, &spent)
	if len(spent) > 0 {
		s.host.Spend(spent...)
	}
	fault := last.failure(s.spec.Name)
	switch {
	case ctx.Err() != nil: // what was not counted will be with the next turn
		return plugin.Answer{}, failure.TurnInterrupted(s.spec.Name)
	case fault != nil && failure.KindOf(err) != failure.Killed:
		return plugin.Answer{}, fault
	case exportErr != nil && (err == nil || errors.Is(err, acp.ErrSilent)):
		return plugin.Answer{}, failure.New(failure.Failed, "cannot tell what %s's turn used, or how it ended: %v; check this CLI with `hmz plugin test %[1]s`", s.spec.Name, exportErr)
	}
	return answer, err
}

// count exports id and the sub-agents that it has called since the last count, and adds
// their new requests to spent. It returns the last new message of id's own agent, or an empty one.
func (s *session) count(ctx context.Context, id string, seen map[string]bool, spent *[]plugin.Usage) (last message, err error) {
	seen[id] = true
	e, err := s.export(ctx, s.agent.ID(), id)
	if err != nil {
		return last, err
	}
	for _, m := range e.own() {
		if m.Info.Time.Created <= s.history || s.counted[m.Info.ID] {
			continue
		}
		if m.whose() == "" {
			last = m
		}
		if used := m.usage(); used != (plugin.Usage{Model: used.Model}) {
			*spent = plugin.AddUsage(*spent, used)
			s.counted[m.Info.ID] = true
		} else if m.Info.Role == "user" || m.Info.Time.Completed != 0 {
			s.counted[m.Info.ID] = true
		}
		for _, p := range m.Parts {
			if child := p.State.Metadata.SessionID; p.Tool == "task" && validID(child) && !seen[child] {
				_, childErr := s.count(ctx, child, seen, spent)
				err = errors.Join(err, childErr)
			}
		}
	}
	return last, err
}
