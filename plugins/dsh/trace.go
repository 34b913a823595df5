package main

import (
	"strings"
	"time"

	"hmz.local/sdk/plugin"
)

// An entry is one line of session.jsonl.
type entry struct {
	Type string
	Time int64 // in milliseconds
	Data struct {
		message // user/message
		Message message
		Model   string // request/context, compaction/summary
		Usage   tokens
		Reason  struct{ Kind string }

		CallID, Name, Arguments string
	}
}

func (e entry) At() time.Time { return time.UnixMilli(e.Time) }

func trace(t *plugin.Trace) error {
	name, err := t.Find(manifest.Sessions[0] + "/session.jsonl")
	if err != nil {
		return err
	}
	model := ""
	return plugin.Follow(t, plugin.Log{Name: name}, func(track *plugin.Track, e *entry) (known bool) {
		switch data := &e.Data; e.Type {
		case "turn/start":
			track.BeginTurn()
		case "turn/end":
			track.EndTurn(data.Reason.Kind != "completed")
		case "user/message":
			if data.Source.Kind == "user" {
				track.Hear(data.blocks("text"))
			}
		case "request/context": // only when it changes, and after step/start
			model = data.Model
			track.Request(model)
		case "step/start", "llm/retry-started":
			track.Request(model)
		case "assistant/message": // its chunks have the same usage
			track.Respond("", data.Usage.of(data.Message.Source.Model))
			track.Say(data.Message.blocks("text"))
		case "compaction/summary":
			track.Respond("", data.Usage.of(data.Model))
		case "tool/call":
			track.Call(data.CallID, data.Name, data.Arguments)
		case "tool/result":
			for _, result := range data.Message.Content {
				track.Result(result.ToolCallID, result.IsError)
			}
		}
		return isKnown(e.Type)
	})
}

func isKnown(kind string) bool {
	switch family, _, _ := strings.Cut(kind, "/"); family {
	case "agent", "agent-preset", "approval", "assistant", "command", "compaction", "feedback", "goal", "hook", "llm", "permission",
		"plan", "request", "sandbox", "schedule", "session", "step", "subagent", "team", "todo", "tool", "tool-workflow", "turn", "user", "web",
		"reasoning-chunks", "text-chunks", "tool-call-chunks":
		return true
	}
	return false
}
