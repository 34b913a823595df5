package pi

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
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

func (m *message) broke() bool { return m.StopReason == "error" || m.StopReason == "aborted" }

// outcome says how a turn ends if m is its last answer.
func (cli CLI) outcome(m *message) error {
	switch m.StopReason {
	case "error":
		return cli.failure(cmp.Or(m.ErrorStatus, statusIn(m.ErrorMessage)), m.ErrorMessage)
	case "aborted":
		return failure.TurnInterrupted(cli.Name)
	case "length":
		return failure.New(failure.Failed, "%s's answer was cut off at the model's limit on output", cli.Name)
	}
	return nil
}

// statusIn finds the HTTP status in "429 …", "429: …" and "Vendor API error (429): …".
func statusIn(text string) int {
	if _, after, ok := strings.Cut(text, "API error ("); ok && (text[0] < '0' || text[0] > '9') {
		text = after
	}
	digits := text[:len(text)-len(strings.TrimLeft(text, "0123456789"))]
	if status, _ := strconv.Atoi(digits); status >= 400 && status < 600 {
		return status
	}
	return 0
}

func (cli CLI) failure(status int, text string) error {
	return failure.New(cmp.Or(kindIn(text), failure.Classify(status, text)), "%s: %s", cli.Name, text)
}

func (cli CLI) death(exit plugin.Exit) error {
	err := exit.Failure(cli.Name)
	if _, rest, moved := strings.Cut(exit.Stderr, "Session found in different project: "); moved {
		folder, _, _ := strings.Cut(rest, "\n")
		return failure.New(failure.Unsupported, "%s can go on with this conversation only in %s, where it began; fork it instead", cli.Name, folder)
	}
	if err.Kind != failure.Killed {
		err.Kind = cmp.Or(kindIn(exit.Stderr), err.Kind)
	}
	return err
}

// kindIn returns the failure kind for the CLIs' own messages, which come with no code, or "" for any other text.
func kindIn(text string) failure.Kind {
	has := func(phrase string) bool { return strings.Contains(text, phrase) }
	switch {
	case has("No session found matching"), has(`Session "`) && has(`" not found`):
		return failure.Lost
	case has(`Model "`) && has(`" not found`):
		return failure.Retired
	case has("No API key"), has("No models available"), has("No model selected"):
		return failure.Refused
	}
	return ""
}

func (cli CLI) swallowed() error {
	return failure.New(failure.Failed, "one of %s's extensions took the words, and the agent never had them", cli.Name)
}
