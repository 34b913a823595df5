package main

import (
	"cmp"
	"strings"
	"time"

	"hmz.local/sdk/plugin"
)

// An entry is one line of a rollout.
type entry struct {
	Timestamp time.Time `json:"timestamp"`
	Type      string    `json:"type"`
	Payload   payload   `json:"payload"`
}

type payload struct {
	Type     string    `json:"type"`
	ID       string    `json:"id"`
	ThreadID string    `json:"thread_id"`
	Message  string    `json:"message"`
	Error    *struct{} `json:"error"`

	CallID    string `json:"call_id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
	Input     string `json:"input"` // of a custom tool, such as apply_patch
	Output    string `json:"output"`

	ResponseID string `json:"response_id"`
	Model      string `json:"model"`
	Usage      struct {
		Input      int64 `json:"input_tokens"`
		CacheRead  int64 `json:"cached_input_tokens"`
		CacheWrite int64 `json:"cache_write_input_tokens"`
		Output     int64 `json:"output_tokens"`
		Reasoning  int64 `json:"reasoning_output_tokens"`
	} `json:"usage"`
}

func (e entry) At() time.Time { return e.Timestamp }

func trace(t *plugin.Trace) error {
	name, err := t.Find(manifest.Sessions[0])
	if err != nil {
		return err
	}
	// A fork copies its parent's rollout, from the session_meta on, under new times.
	// The next line that names the fork is its own.
	copied := false
	return plugin.Follow(t, plugin.Log{Name: name}, func(track *plugin.Track, e *entry) (known bool) {
		p := &e.Payload
		if e.Type == "session_meta" {
			copied = p.ID != t.ID
			return true
		}
		copied = copied && p.ThreadID != t.ID
		if copied {
			return true
		}
		switch e.Type {
		case "event_msg":
			return traceEvent(track, p)
		case "response_item":
			return traceItem(track, p)
		case "token_usage_record":
			track.Respond(p.ResponseID, tokens(p.Usage).of(p.Model))
			return true
		}
		return e.Type == "turn_context" || e.Type == "world_state" || e.Type == "compacted"
	})
}

func traceEvent(track *plugin.Track, p *payload) (known bool) {
	switch p.Type {
	case "task_started":
		track.BeginTurn()
	case "task_complete", "turn_aborted":
		track.EndTurn(p.Error != nil || p.Type == "turn_aborted")
	case "user_message":
		track.Hear(p.Message)
	case "agent_message":
		track.Say(p.Message)
	case "token_count", "agent_reasoning", "thread_settings_applied", "thread_goal_updated", "context_compacted",
		"mcp_tool_call_end", "patch_apply_end":
	default:
		return false
	}
	return true
}

func traceItem(track *plugin.Track, p *payload) (known bool) {
	switch p.Type {
	case "function_call", "custom_tool_call":
		track.Call(p.CallID, p.Name, cmp.Or(p.Arguments, p.Input))
	case "function_call_output", "custom_tool_call_output":
		track.Result(p.CallID, commandFailed(p.Output))
	case "message", "reasoning", "additional_tools": // events repeat them, without what codex adds for the model
	default:
		return false
	}
	return true
}

// commandFailed reports whether a command failed, by the lines that codex puts before its output. The log has no flag for that.
func commandFailed(output string) bool {
	head, _, _ := strings.Cut(output, "\nOutput:")
	_, status, exited := strings.Cut(head, " seconds\nProcess exited with code ")
	return exited && !strings.HasPrefix(status, "0") || strings.HasSuffix(head, " seconds\naborted by user")
}
