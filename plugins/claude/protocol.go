package main

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

type object = map[string]any

type permission struct {
	Behavior string `json:"behavior"`
	Input    any    `json:"updatedInput,omitempty"`
	Message  string `json:"message,omitempty"`
}

const initializeID = "initialize"

// userLine is a prompt or a steer. claude reports its progress under id.
func userLine(id, text string) object {
	return object{"type": "user", "uuid": id, "message": object{"role": "user", "content": text}}
}

// initializeLine leaves out "$schema": claude drops a schema that names a draft
// that it does not know, such as 2020-12.
func initializeLine(schema json.RawMessage, hooks object) object {
	var keywords map[string]json.RawMessage
	if json.Unmarshal(schema, &keywords) == nil && keywords["$schema"] != nil {
		delete(keywords, "$schema")
		schema, _ = json.Marshal(keywords) // they were JSON a moment ago
	}
	request := object{"subtype": "initialize", "hooks": hooks}
	if len(schema) > 0 {
		request["jsonSchema"] = schema
	}
	return requestLine(initializeID, request)
}

// interruptLine also cancels queued steers, which would otherwise run next.
func interruptLine(id string) object {
	return requestLine(id, object{"subtype": "interrupt", "cancel_queued": true})
}

func requestLine(id string, request object) object {
	return object{"type": "control_request", "request_id": id, "request": request}
}

func replyLine(id string, reply any) object {
	return object{"type": "control_response", "response": object{"subtype": "success", "request_id": id, "response": reply}}
}

func errorLine(id, why string) object {
	return object{"type": "control_response", "response": controlResponse{Subtype: "error", RequestID: id, Error: why}}
}

// A line is any line of claude's output, so that each is decoded only once.
// What has no field here, such as a tool's result, is skipped and never copied.
type line struct {
	Type    string `json:"type"`
	Subtype string `json:"subtype"`

	// assistant, stream_event
	Message    message      `json:"message"`
	Event      *streamEvent `json:"event"`
	AgentID    string       `json:"agent_id"`
	Parent     string       `json:"parent_tool_use_id"`
	IsAPIError bool         `json:"is_api_error_message"`
	Error      string       `json:"error"`
	Local      string       `json:"local_command_source"`

	// system
	SessionID     string   `json:"session_id"`
	Model         string   `json:"model"`
	Tools         []string `json:"tools"`
	Attempt       int      `json:"attempt"`
	MaxRetries    int      `json:"max_retries"`
	RetryDelayMS  float64  `json:"retry_delay_ms"`
	ErrorStatus   int      `json:"error_status"`
	OriginalModel string   `json:"original_model"`
	FallbackModel string   `json:"fallback_model"`
	TaskID        string   `json:"task_id"`
	TaskType      string   `json:"task_type"`
	SubagentType  string   `json:"subagent_type"`
	Description   string   `json:"description"`
	Prompt        string   `json:"prompt"`

	// rate_limit_event
	RateLimit rateLimit `json:"rate_limit_info"`

	// command_lifecycle
	CommandID string `json:"command_uuid"`
	State     string `json:"state"`

	// result
	Answers        []string              `json:"user_message_uuids"`
	Origin         origin                `json:"origin"`
	Result         plugin.LongText       `json:"result"`
	Structured     json.RawMessage       `json:"structured_output"`
	IsError        bool                  `json:"is_error"`
	Errors         []string              `json:"errors"`
	Status         int                   `json:"api_error_status"`
	TerminalReason string                `json:"terminal_reason"`
	StartupFailure string                `json:"startup_failure_reason"`
	LocalCommand   string                `json:"local_command"`
	Turns          *int                  `json:"num_turns"`
	Ending         origin                `json:"prompt_ending"`
	Usage          tokens                `json:"usage"`
	ByModel        map[string]modelUsage `json:"model_usage_since_last_result"`

	// control_request, control_cancel_request, control_response
	RequestID string          `json:"request_id"`
	Request   controlRequest  `json:"request"`
	Response  controlResponse `json:"response"`
}

type origin struct {
	Kind string `json:"kind"`
}

type message struct {
	ID      string   `json:"id"`
	Model   string   `json:"model"`
	Content []block  `json:"content"`
	Usage   apiUsage `json:"usage"`
}

type block struct {
	Type     string          `json:"type"`
	Text     plugin.LongText `json:"text"`
	Thinking plugin.LongText `json:"thinking"`
	Name     string          `json:"name"`
	Input    json.RawMessage `json:"input"`
}

type streamEvent struct {
	Type    string   `json:"type"`
	Message message  `json:"message"`
	Usage   apiUsage `json:"usage"`
}

type tokens struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
}

type modelUsage struct {
	Input      int64    `json:"inputTokens"`
	Output     int64    `json:"outputTokens"`
	CacheRead  int64    `json:"cacheReadInputTokens"`
	CacheWrite int64    `json:"cacheCreationInputTokens"`
	HourWrite  int64    `json:"cacheCreationEphemeral1hInputTokens"`
	Searches   int64    `json:"webSearchRequests"`
	Thinking   int64    `json:"thinkingTokens"`
	Cost       *float64 `json:"costUSD"`
	CostBasis  string   `json:"costBasis"`
}

type controlRequest struct {
	Subtype  string          `json:"subtype"`
	Tool     string          `json:"tool_name"`
	Callback plugin.Moment   `json:"callback_id"`
	Input    json.RawMessage `json:"input"`
}

type controlResponse struct {
	Subtype   string `json:"subtype"`
	RequestID string `json:"request_id"`
	Error     string `json:"error"`
}

// signs are what claude says about a failure before its result.
type signs struct {
	code  string // the "error" of its last message
	limit rateLimit
}

// outcome turns a result line into an answer or a failure. Only is_error tells which: a failed result may have the subtype
// "success".
func outcome(result *line, signs signs) (plugin.Answer, error) {
	if !result.IsError {
		answer := plugin.Answer{Text: string(result.Result)}
		if string(result.Structured) != "null" {
			answer.Value = result.Structured
		}
		return answer, nil
	}
	words := cmp.Or(string(result.Result), strings.Join(result.Errors, "; "), result.TerminalReason, "the turn failed, with no reason given")
	err := failure.New(kindOf(result, signs, words), "claude: %s", words)
	err.Status = result.Status
	if err.Kind == failure.Spent && signs.limit.reached() {
		err.ResetAt = signs.limit.resetAt()
		err.Family = family(signs.limit.Type)
	}
	return plugin.Answer{}, err
}

// unasked reports whether claude gave a good result by itself: for one of its own
// commands, or because a hook held the prompt back. A command such as /compact
// asks the model, but counts no turn.
func (l *line) unasked() bool {
	return !l.IsError && l.Turns != nil && *l.Turns == 0 && len(l.ByModel) == 0 && l.Usage == tokens{}
}

// ownWords returns an unasked result without its copy of the prompt.
func (l *line) ownWords() string {
	words, _, _ := strings.Cut(string(l.Result), "\n\nOriginal prompt: ")
	return strings.TrimSpace(words)
}

// kindOf trusts claude's own codes before the status and the words.
func kindOf(result *line, signs signs, words string) failure.Kind {
	switch {
	case result.StartupFailure == "resume_target_not_found":
		return failure.Lost
	case strings.HasPrefix(result.TerminalReason, "aborted_"):
		return failure.Interrupted
	case result.TerminalReason == "prompt_too_long", result.TerminalReason == "blocking_limit":
		return failure.Overflow
	case strings.Contains(words, "not your usage limit"):
		return failure.Throttled
	case signs.code == "billing_error", signs.limit.reached() && result.Status == http.StatusTooManyRequests:
		return failure.Spent
	}
	kind := failure.Classify(result.Status, words)
	if kind == failure.Failed && signs.code == "authentication_failed" {
		return failure.Refused
	}
	return kind
}
