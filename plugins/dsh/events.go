package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"hmz.local/sdk/plugin"
)

// An event has the fields of all that the bridge passes on.
type event struct {
	Whose   string // a sub-agent's session
	Message message
	Text    string // of a steer

	Name, Arguments string // of a tool

	Model string
	Usage tokens

	Retry   int
	DelayMS float64
	Failure modelError

	Reason reason
}

type message struct {
	Source  struct{ Kind, Model string }
	Content []struct {
		Type, Text, ToolCallID string
		IsError                bool
	}
}

type tokens struct{ InputTokens, OutputTokens, CacheReadTokens, CacheWriteTokens, ReasoningTokens int64 }

func (t tokens) of(model string) plugin.Usage {
	return plugin.Usage{
		Model: model, Input: t.InputTokens, Output: t.OutputTokens,
		CacheRead: t.CacheReadTokens, CacheWrite: t.CacheWriteTokens, Reasoning: t.ReasoningTokens,
	}
}

func (s *session) notified(method string, params json.RawMessage) {
	var e event
	if !plugin.DecodeJSON(params, &e) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if method == "usage" { // what a background job uses between turns counts in the next
		s.usage = plugin.AddUsage(s.usage, e.Usage.of(e.Model))
		s.spend()
	} else if s.turn != nil {
		s.onEvent(method, &e)
	}
}

// The methods below run with s.mu held.

func (s *session) spend() {
	if s.turn != nil && s.usage != nil {
		s.host.Spend(s.usage...)
	}
}

func (s *session) onEvent(method string, e *event) {
	emit := func(kind plugin.EventKind, text string) {
		if text != "" {
			s.host.Emit(plugin.Event{Kind: kind, Text: text, Whose: e.Whose})
		}
	}
	switch method {
	case "assistant/message":
		text := e.Message.blocks("text")
		emit(plugin.Reasoning, e.Message.blocks("reasoning"))
		emit(plugin.Text, text)
		if e.Whose == "" && text != "" {
			s.turn.text = text
		}
	case "tool/call":
		emit(plugin.Tool, e.Name+" "+e.Arguments)
	case "took":
		emit(plugin.Took, e.Text)
	case "llm/retry":
		delay := (time.Duration(e.DelayMS) * time.Millisecond).Round(100 * time.Millisecond)
		emit(plugin.Notice, fmt.Sprintf("%s; dsh's retry %d is in %s", e.Failure.Message, e.Retry, delay))
	case "turn/start":
		if e.Whose != "" {
			emit(plugin.Subagent, "agent "+e.Whose)
		}
	case "turn/end":
		if e.Whose != "" {
			emit(plugin.SubagentEnds, "agent "+e.Whose)
		} else {
			s.turn.err = e.Reason.outcome()
		}
	}
}

func (m *message) blocks(kind string) string {
	var text strings.Builder
	for _, block := range m.Content {
		if block.Type == kind {
			text.WriteString(block.Text)
		}
	}
	return text.String()
}
