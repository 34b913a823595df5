package main

import (
	"encoding/json"

	"hmz.local/sdk/plugin"
)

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
	Result         string                `json:"result"`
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
	Text     string          `json:"text"`
	Thinking string          `json:"thinking"`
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
