package main

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/acp"
)

// poll is how often the log is read while a turn runs.
const poll = 300 * time.Millisecond

// A session is an ACP conversation and its log.
type session struct {
	life      context.Context
	agent     *acp.Session
	log       requestLog
	subagents subagents
}

func open(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	start, err := command(ctx, host, spec)
	if err != nil {
		return nil, err
	}
	// The command line already has the model and the effort. Only a resumed conversation needs the model again, since it goes back
	// to the one that it had.
	spec.Effort = ""
	if spec.Resume == "" {
		spec.Model = ""
	}
	s := &session{life: ctx, subagents: subagents{emit: host.Emit, titles: map[string]string{}}}
	s.agent, err = acp.Open(ctx, host, spec, acp.Quirks{Command: start, Intercept: s.subagents.intercept, ModelName: modelName, SlashCommands: true})
	if err != nil {
		return nil, err
	}
	s.log = requestLog{host: host, pattern: strings.Replace(chatLog, plugin.SessionPlaceholder, s.agent.ID(), 1)}
	if spec.Resume != "" {
		_, err = s.log.newLines(ctx) // history
	}
	return s, err
}

// modelName finds NAME in "NAME(openai)" and "$runtime|openai|NAME(openai)".
func modelName(value string) string {
	name := value[strings.LastIndexByte(value, '|')+1:]
	if i := strings.LastIndexByte(name, '('); i > 0 {
		return name[:i]
	}
	return name
}

func (s *session) Turn(ctx context.Context, turn plugin.Turn) (answer plugin.Answer, err error) {
	s.log.usage = nil
	replied := make(chan struct{})
	go func() {
		defer close(replied)
		answer, err = s.agent.Turn(ctx, turn)
	}()
	for {
		select {
		case <-time.After(poll):
			s.log.read(s.life)
		case <-replied:
			s.log.read(s.life)
			s.subagents.endAll()
			if err == nil && len(s.log.usage) == 0 {
				err = s.log.withoutRequest(answer.Text)
			}
			return answer, err
		}
	}
}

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
