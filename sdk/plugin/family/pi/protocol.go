package pi

import (
	"encoding/json"
	"strings"

	"hmz.local/sdk/plugin"
)

// A record is one line of the CLI's output: a response or an event.
type record struct {
	Type, ID string

	Command, Error string // response
	Success        bool
	Data           json.RawMessage // also a piece of a long record, in rpc_chunk
	Index, Count   int

	Message    message // message_end
	IsTerminal *bool   // agent_end
	Method     string  // extension_ui_request

	Attempt, MaxAttempts int // auto_retry_start
	DelayMS              float64
	ErrorMessage         string

	Result struct{ Usage *tokens } // compaction_end
	Entry  struct {                // entry_appended
		Model string
		Usage *tokens
	}
	Payload struct { // subagent_lifecycle, subagent_event
		ID, Agent, Description, Status string
		Event                          *record
	}
}

// A reply is the data of a response.
type reply struct {
	Disposition string // prompt
	SessionID   string // get_state
	Model       struct{ Provider, BaseURL string }
}

type message struct {
	Role      string
	Content   content
	Timestamp int64 // in milliseconds: when it was made, which for a steer is before it is heard
	// Attribution is "agent" on the CLI's own words in the user's role.
	Attribution string

	Model, StopReason, ErrorMessage string
	ErrorStatus                     int
	Usage                           tokens

	ToolCallID string
	IsError    bool
}

type block struct {
	Type, Text, Thinking, ID, Name string
	Arguments                      json.RawMessage
}

// content is blocks, or one string.
type content []block

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*c = content{{Type: "text"}}
		return json.Unmarshal(data, &(*c)[0].Text)
	}
	plugin.DecodeJSON(data, (*[]block)(c))
	return nil
}

func (c content) text() string {
	var texts []string
	for _, b := range c {
		if b.Type == "text" && b.Text != "" {
			texts = append(texts, b.Text)
		}
	}
	return strings.Join(texts, "\n")
}

type tokens struct{ Input, Output, CacheRead, CacheWrite, Reasoning, ReasoningTokens int64 }

func (t tokens) of(model string) plugin.Usage {
	return plugin.Usage{
		Model: model, Input: t.Input, Output: t.Output, CacheRead: t.CacheRead, CacheWrite: t.CacheWrite,
		Reasoning: max(t.Reasoning, t.ReasoningTokens),
	}
}
