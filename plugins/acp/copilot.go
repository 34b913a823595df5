package main

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/acp"
	"hmz.local/sdk/plugin/failure"
)

// A copilotSession finds the failures that copilot gives as a last fragment of
// text, in a turn that it then ends as if all were well.
type copilotSession struct {
	*acp.Session
	last string // the turn's newest fragment, unless a tool call has followed
}

func openCopilot(ctx context.Context, host plugin.Host, spec plugin.Spec) (_ plugin.Session, err error) {
	s := &copilotSession{}
	s.Session, err = acp.Open(ctx, host, spec, acp.Quirks{SlashCommands: true, Intercept: s.watch})
	return s, err
}

func (s *copilotSession) watch(_ string, params json.RawMessage) (taken bool) {
	var note struct {
		Update struct {
			SessionUpdate string
			Content       struct{ Text string }
		}
	}
	plugin.DecodeJSON(params, &note)
	switch note.Update.SessionUpdate {
	case "agent_message_chunk":
		s.last = note.Update.Content.Text
	case "tool_call":
		s.last = ""
	}
	return false
}

func (s *copilotSession) Turn(ctx context.Context, turn plugin.Turn) (plugin.Answer, error) {
	s.last = ""
	answer, err := s.Session.Turn(ctx, turn)
	if words, failed := strings.CutPrefix(s.last, "Error: "); failed && err == nil {
		return plugin.Answer{}, failure.New(failure.Classify(statusIn(words), words), "copilot: %s", words)
	}
	return answer, err
}

// statusIn reads "400 bad request" and "… (HTTP 403)". It returns 0 for neither.
func statusIn(words string) int {
	if _, after, found := strings.Cut(words, "(HTTP "); found {
		words = after
	}
	status, _ := strconv.Atoi(strings.TrimRight(words[:min(len(words), 4)], " )"))
	if status < 400 || status > 599 {
		return 0
	}
	return status
}
