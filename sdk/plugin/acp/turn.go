package acp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	protocol "github.com/coder/acp-go-sdk"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/jsonrpc"
)

// cancelAgain is how often a cancel is repeated. An agent ignores one that comes
// before it has taken up the prompt.
const cancelAgain = 250 * time.Millisecond

// ErrSilent is in the error of a turn that the agent ended as if all were well,
// with no text and no tool call. That is how some report a failed request.
var ErrSilent = errors.New("ended its turn without a word")

// Turn implements [plugin.Session].
func (s *Session) Turn(ctx context.Context, turn plugin.Turn) (plugin.Answer, error) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	said := newTranscript(s.host.Emit)
	s.locked(func() { s.turn, s.stopping, s.turnCtx = said, false, ctx })
	reason, err := s.prompt(ctx, s.quirks.asText(turn.Prompt))
	s.locked(func() { s.turn = nil })
	said.end()

	switch {
	case ctx.Err() != nil, reason == protocol.StopReasonCancelled:
		err = failure.TurnInterrupted(s.spec.Name)
	case err != nil:
	case reason != protocol.StopReasonEndTurn:
		err = failure.New(failure.Failed, "%s stopped before it had finished, with the reason %q", s.spec.Name, reason)
	case said.empty():
		err = fmt.Errorf("%s %w; check that it is signed in (its login may have expired), and read its log", s.spec.Name, ErrSilent)
	default:
		return plugin.Answer{Text: said.answer}, nil
	}
	return plugin.Answer{}, err
}

// asText keeps the agent from taking a prompt for one of its commands.
func (q Quirks) asText(prompt string) string {
	trimmed := strings.TrimSpace(prompt)
	switch {
	case q.TrimmedCommands && (strings.HasPrefix(trimmed, "/") || strings.HasPrefix(trimmed, "$")):
		return "\u200b" + prompt
	case q.SlashCommands && strings.HasPrefix(prompt, "/"):
		return " " + prompt
	}
	return prompt
}

// prompt waits for the reply even once ctx has ended, since only the reply says
// that the agent has stopped.
func (s *Session) prompt(ctx context.Context, text string) (protocol.StopReason, error) {
	var result json.RawMessage
	replied := make(chan error, 1)
	go func() {
		request := struct {
			SessionID protocol.SessionId      `json:"sessionId"`
			Prompt    []protocol.ContentBlock `json:"prompt"`
			Meta      map[string]any          `json:"_meta,omitempty"`
		}{s.id, []protocol.ContentBlock{protocol.TextBlock(text)}, s.quirks.PromptMeta}
		replied <- s.call(context.WithoutCancel(ctx), protocol.AgentMethodSessionPrompt, request, &result)
	}()
	stop := ctx.Done()
	var again <-chan time.Time
	for {
		select {
		case err := <-replied:
			if err == nil && s.quirks.Reply != nil {
				s.quirks.Reply(result)
			}
			var reply struct{ StopReason protocol.StopReason }
			plugin.DecodeJSON(result, &reply)
			return reply.StopReason, err
		case <-stop:
		case <-again:
		}
		s.locked(func() { s.stopping = true })
		s.peer.Notify(protocol.AgentMethodSessionCancel, protocol.CancelNotification{SessionId: s.id})
		stop = nil
		again = time.After(cancelAgain)
	}
}

func (s *Session) locked(act func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	act()
}

func (s *Session) onNotification(method string, params json.RawMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var note struct {
		SessionID protocol.SessionId
		Update    update
	}
	switch {
	case s.turn != nil && s.quirks.Intercept != nil && s.quirks.Intercept(method, params):
	case method != protocol.ClientMethodSessionUpdate || !plugin.DecodeJSON(params, &note):
	case note.Update.Kind == "available_commands_update" && s.quirks.Commands != nil:
		s.quirks.Commands(params)
	case s.turn != nil && note.SessionID == s.id:
		s.turn.add(note.Update)
	}
}

// onRequest allows whatever a running turn asks for. Options are told apart by
// kind, since their ids differ between agents and versions. "Once" comes first:
// an agent may write "always" into the user's configuration.
func (s *Session) onRequest(_ context.Context, method string, params json.RawMessage) (any, error) {
	if method != protocol.ClientMethodSessionRequestPermission {
		var ctx context.Context
		s.locked(func() { ctx = s.turnCtx })
		if ctx == nil || s.quirks.Request == nil {
			return nil, jsonrpc.Unknown(method)
		}
		return s.quirks.Request(ctx, method, params)
	}
	var request struct{ Options []protocol.PermissionOption }
	var running bool
	s.locked(func() { running = s.turn != nil && !s.stopping })
	if running && plugin.DecodeJSON(params, &request) {
		for _, kind := range []protocol.PermissionOptionKind{protocol.PermissionOptionKindAllowOnce, protocol.PermissionOptionKindAllowAlways} {
			for _, option := range request.Options {
				if option.Kind == kind {
					return protocol.RequestPermissionResponse{Outcome: protocol.NewRequestPermissionOutcomeSelected(option.OptionId)}, nil
				}
			}
		}
	}
	return protocol.RequestPermissionResponse{Outcome: protocol.NewRequestPermissionOutcomeCancelled()}, nil
}
