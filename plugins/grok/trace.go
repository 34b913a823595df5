package main

import (
	"strings"
	"time"

	"hmz.local/sdk/plugin"
)

// An entry is a line of updates.jsonl.
type entry struct{ Params notification }

func (e entry) At() time.Time { return time.UnixMilli(e.Params.Meta.AgentTimestampMS) }

func trace(t *plugin.Trace) error {
	name, err := t.Find(sessionDir + "/updates.jsonl")
	if err != nil {
		return err
	}
	var before string // the kind of the line before
	return plugin.Follow(t, plugin.Log{Name: name}, func(track *plugin.Track, e *entry) (known bool) {
		u := &e.Params.Update
		if !strings.HasPrefix(e.Params.Meta.EventID, t.ID) { // what a fork copied keeps its first id
			return u.Kind != ""
		}
		switch u.Kind {
		case "user_message_chunk":
			if before != u.Kind {
				track.BeginTurn()
			}
			track.Hear(u.Content.Text)
		case "agent_message_chunk":
			track.Say(u.Content.Text)
		case "tool_call":
			track.Call(u.ToolCallID, u.Title, string(u.RawInput))
		case "tool_call_update":
			if u.Status == "completed" || u.Status == "failed" {
				track.Result(u.ToolCallID, u.Status == "failed")
			}
		case "turn_completed": // the log has no single request's tokens
			for _, used := range u.Usage.byModel() {
				track.Respond("", used)
			}
			track.EndTurn(u.StopReason != "end_turn")
		}
		before = u.Kind
		return u.Kind != ""
	})
}
