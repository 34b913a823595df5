package main

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/acp"
	"hmz.local/sdk/plugin/failure"
)

// open leaves mcode's permission mode as the user has it. The driver allows each request.
func open(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	args, err := configArgs(ctx, host, spec)
	if err != nil {
		return nil, err
	}
	driver, err := acp.Open(ctx, host, spec, acp.Quirks{
		Command: plugin.Command{Args: append([]string{"acp"}, args...)}, SlashCommands: true,
		Reply: func(result json.RawMessage) { count(host, spec.Model, result) },
	})
	if failure.KindOf(err) == failure.Lost && strings.Contains(err.Error(), "cwd does not match") {
		return nil, failure.New(failure.Unsupported, "mcode cannot move a conversation to %s; start a new session there", spec.Workdir)
	}
	if err != nil {
		return nil, err
	}
	return &session{Session: driver}, nil
}

// count reports a reply's tokens. They are the turn's own, and split as hmz splits them.
func count(host plugin.Host, model string, result json.RawMessage) {
	var reply struct {
		StopReason string
		Usage      *struct{ InputTokens, OutputTokens, ThoughtTokens, CachedReadTokens, CachedWriteTokens int64 }
		Meta       struct {
			Turn struct{ Model struct{ ModelID string } } `json:"minimax-code/turn"`
		} `json:"_meta"`
	}
	plugin.DecodeJSON(result, &reply)
	if used := reply.Usage; used != nil {
		host.Spend(plugin.Usage{
			Model: cmp.Or(reply.Meta.Turn.Model.ModelID, model), Input: used.InputTokens, Output: used.OutputTokens,
			Reasoning: used.ThoughtTokens, CacheRead: used.CachedReadTokens, CacheWrite: used.CachedWriteTokens,
		})
	} else if reply.StopReason == "end_turn" {
		host.Emit(plugin.Event{Kind: plugin.Notice, Text: "mcode reported no tokens, so no budget counts this turn; try `mcode update`"})
	}
}

// cancelPatience is less than the host's, after which it would end the process.
const cancelPatience = 1500 * time.Millisecond

// A session works around two habits of mcode's when a turn is cancelled.
type session struct {
	plugin.Session
	cancelled <-chan outcome // of the last turn, if that was interrupted; closed once mcode has answered it
}

type outcome struct {
	answer plugin.Answer
	err    error
}

func (s *session) Turn(ctx context.Context, turn plugin.Turn) (plugin.Answer, error) {
	if s.cancelled == nil {
		return s.take(ctx, turn)
	}
	select {
	case <-s.cancelled:
		s.cancelled = nil
	case <-ctx.Done():
		return plugin.Answer{}, failure.TurnInterrupted(manifest.Name)
	}
	answer, err := s.take(ctx, turn)
	// A cancel that crossed its answer makes mcode drop the next prompt unread.
	if ctx.Err() == nil && failure.KindOf(err) == failure.Interrupted {
		return s.take(ctx, turn)
	}
	return answer, err
}

// take runs one turn, and does not wait long for the answer to a cancel. mcode stops a command at once, but may then wait 3 s
// for its process group to empty.
func (s *session) take(ctx context.Context, turn plugin.Turn) (plugin.Answer, error) {
	ended := make(chan outcome, 1)
	go func() { // it ends with mcode's answer, or with its process
		defer close(ended)
		answer, err := s.Session.Turn(ctx, turn)
		ended <- outcome{answer, err}
	}()
	select {
	case got := <-ended:
		if ctx.Err() != nil {
			s.cancelled = ended
		}
		return got.answer, got.err
	case <-ctx.Done():
		s.cancelled = ended
	}
	select {
	case <-ended:
	case <-time.After(cancelPatience):
	}
	return plugin.Answer{}, failure.TurnInterrupted(manifest.Name)
}
