package main

import (
	"encoding/json"
	"strings"

	"hmz.local/sdk/plugin"
)

// subagents keeps sub-agents' words out of the answer. qwen sends them as the main
// agent's, with a mark that names the tool call which started the sub-agent.
type subagents struct {
	emit   func(plugin.Event)
	titles map[string]string // of those that run, by that call's id
}

func (s *subagents) intercept(_ string, params json.RawMessage) (taken bool) {
	var note struct {
		Update struct {
			SessionUpdate, ToolCallID, Status string
			RawInput                          json.RawMessage
			Meta                              struct{ ToolName, ParentToolCallID string } `json:"_meta"`
		}
	}
	plugin.DecodeJSON(params, &note)
	switch u := note.Update; {
	case u.Meta.ParentToolCallID != "":
		if u.SessionUpdate == "tool_call" {
			s.emit(plugin.Event{Kind: plugin.Tool, Text: u.Meta.ToolName + " " + string(u.RawInput), Whose: u.Meta.ParentToolCallID})
		}
		return true
	case u.Status == "completed", u.Status == "failed":
		s.end(u.ToolCallID)
	case u.Meta.ToolName == "agent" && u.Status == "in_progress" && s.titles[u.ToolCallID] == "":
		input := struct {
			Description string
			Type        string `json:"subagent_type"`
		}{Type: "general-purpose"}
		plugin.DecodeJSON(u.RawInput, &input)
		s.titles[u.ToolCallID] = strings.TrimSpace(input.Type + " " + input.Description)
		s.emit(plugin.Event{Kind: plugin.Subagent, Text: s.titles[u.ToolCallID], Whose: u.ToolCallID})
	}
	return false
}

func (s *subagents) end(id string) {
	if title, running := s.titles[id]; running {
		delete(s.titles, id)
		s.emit(plugin.Event{Kind: plugin.SubagentEnds, Text: title, Whose: id})
	}
}

func (s *subagents) endAll() {
	for id := range s.titles {
		s.end(id)
	}
}
