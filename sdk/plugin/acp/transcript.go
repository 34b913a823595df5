package acp

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	protocol "github.com/coder/acp-go-sdk"

	"hmz.local/sdk/plugin"
)

// An update holds the fields that hmz reads of any session update. The
// library's union would decode a tool's whole output, several times over.
type update struct {
	Kind      string                `json:"sessionUpdate"`
	MessageID string                `json:"messageId"`
	Content   struct{ Text string } `json:"content"` // a tool's is a list, and is skipped

	CallID protocol.ToolCallId     `json:"toolCallId"`
	Name   string                  `json:"name"`
	Title  string                  `json:"title"`
	Status protocol.ToolCallStatus `json:"status"`
	Input  json.RawMessage         `json:"rawInput"`
}

// A transcript turns one turn's fragments into whole events.
type transcript struct {
	emit func(plugin.Event)

	// The message or thought that is being streamed.
	kind      plugin.EventKind
	messageID string
	text      strings.Builder

	calls   map[protocol.ToolCallId]*toolCall
	waiting []*toolCall // not yet reported, oldest first
	answer  string      // the last whole message
}

type toolCall struct {
	name      string
	input     json.RawMessage
	announced bool // its tool_call has come; some agents send an update before that
}

func newTranscript(emit func(plugin.Event)) *transcript {
	return &transcript{emit: emit, calls: map[protocol.ToolCallId]*toolCall{}}
}

func (t *transcript) add(u update) {
	switch u.Kind {
	case "agent_message_chunk":
		t.addChunk(plugin.Text, u)
	case "agent_thought_chunk":
		t.addChunk(plugin.Reasoning, u)
	case "tool_call", "tool_call_update":
		t.addCall(u)
	}
}

func (t *transcript) addChunk(kind plugin.EventKind, u update) {
	if u.Content.Text == "" {
		return
	}
	if kind != t.kind || u.MessageID != "" && u.MessageID != t.messageID {
		t.endMessage()
	}
	t.kind = kind
	t.messageID = cmp.Or(u.MessageID, t.messageID)
	t.text.WriteString(u.Content.Text)
}

func (t *transcript) endMessage() {
	text := t.text.String()
	t.text.Reset()
	if strings.TrimSpace(text) == "" {
		return
	}
	if t.kind == plugin.Text {
		t.answer = text
	}
	t.emit(plugin.Event{Kind: t.kind, Text: text})
}

// addCall reports a call once, when its arguments are whole. While it is pending
// they may be in part, and later titles describe the call rather than name it.
func (t *transcript) addCall(u update) {
	call := t.calls[u.CallID]
	if call == nil || u.Kind == "tool_call" && call.announced && !slices.Contains(t.waiting, call) { // ids get reused
		t.endMessage()
		call = &toolCall{name: cmp.Or(u.Name, u.Title, "tool")}
		t.calls[u.CallID] = call
		t.waiting = append(t.waiting, call)
	}
	call.announced = call.announced || u.Kind == "tool_call"
	if !slices.Contains(t.waiting, call) {
		return
	}
	if len(u.Input) > 0 && string(u.Input) != "null" {
		call.input = u.Input
	}
	running := u.Status == protocol.ToolCallStatusInProgress && (call.input != nil || u.Kind == "tool_call")
	if running || u.Status == protocol.ToolCallStatusCompleted || u.Status == protocol.ToolCallStatusFailed {
		t.report(call)
	}
}

func (t *transcript) report(call *toolCall) {
	t.emit(plugin.Event{Kind: plugin.Tool, Text: strings.TrimSpace(call.name + " " + string(call.input))})
	t.waiting = slices.DeleteFunc(t.waiting, func(c *toolCall) bool { return c == call })
	call.input = nil
}

// end reports what is still held back.
func (t *transcript) end() {
	for len(t.waiting) > 0 {
		t.report(t.waiting[0])
	}
	t.endMessage()
}

func (t *transcript) empty() bool { return t.answer == "" && len(t.calls) == 0 }
