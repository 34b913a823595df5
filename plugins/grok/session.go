package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/acp"
)

// A session is an ACP conversation, with grok's extensions.
type session struct {
	host  plugin.Host
	agent *acp.Session

	usage     []plugin.Usage      // of the running turn
	subagents map[string]subagent // that run, by their own session's id
}

func open(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	start, err := command(ctx, host, spec)
	if err != nil {
		return nil, err
	}
	s := &session{host: host, subagents: map[string]subagent{}}
	s.agent, err = acp.Open(ctx, host, spec, acp.Quirks{
		Command: start, Intercept: s.intercept, TrimmedCommands: true,
		PromptMeta: map[string]any{"verbatim": true}, // or a long prompt is cut, and the rest left in a file
		Fork: func(call func(string, any, any) error) (string, error) {
			var reply struct{ NewSessionID string }
			err := call("_x.ai/session/fork", map[string]string{"sourceSessionId": spec.Resume, "sourceCwd": spec.Workdir, "newCwd": spec.Workdir}, &reply)
			return reply.NewSessionID, err
		},
	})
	return s, err
}

func command(ctx context.Context, host plugin.Host, spec plugin.Spec) (_ plugin.Command, err error) {
	env := map[string]string{
		"GROK_DISABLE_AUTOUPDATER": "1",
		"GROK_ASK_USER_QUESTION":   "0",
		// Each of these asks the model again after a turn has ended.
		"GROK_AUTO_WAKE": "0", "GROK_TURN_SUMMARY": "0", "GROK_TITLE_REFRESH": "0", "GROK_SESSION_RECAP": "0",
	}
	if spec.Fenced {
		env["GROK_SANDBOX"] = "off"
	}
	if spec.Endpoint.URL != "" {
		// With apiURL alone, grok would speak the Responses API to the models that it knows.
		env[apiURL] = spec.Endpoint.URL + "/v1"
		env[modelsURL] = env[apiURL]
		env[apiKey] = spec.Endpoint.Token
	}
	if spec.Endpoint.URL != "" || spec.Sets(apiKey) { // a sign-in would outrank the key
		env["GROK_AUTH_PATH"], err = host.WriteScratch(ctx, "auth.json", []byte("{}"))
	}
	// With a leader, grok would hand the work to a shared process outside hmz's control, which has an account of its own.
	return plugin.Command{Args: []string{"agent", "--no-leader", "--always-approve", "stdio"}, Env: env}, err
}

func (s *session) Turn(ctx context.Context, turn plugin.Turn) (plugin.Answer, error) {
	s.usage = nil
	answer, err := s.agent.Turn(ctx, turn)
	for id := range s.subagents {
		s.endSubagent(id)
	}
	return answer, err
}

// A notification is the same on the wire and in updates.jsonl. Each kind fills some fields.
type notification struct {
	SessionID string
	Meta      struct {
		EventID          string
		AgentTimestampMS int64
	} `json:"_meta"`
	Update struct {
		Kind string `json:"sessionUpdate"`

		Content                   struct{ Text string } // a tool's is a list, and is skipped
		ToolCallID, Title, Status string
		RawInput                  json.RawMessage

		Usage      usage  // response_completed, turn_completed
		StopReason string `json:"stop_reason"`

		Type, Reason string // retry_state
		Attempt      int

		Child              string `json:"child_session_id"` // subagent_spawned, subagent_finished
		SubagentType       string `json:"subagent_type"`
		Description, Model string
	}
}

type usage struct {
	// Of one response. Its input is without the cache.
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Reasoning  int64 `json:"reasoning_tokens"`

	// Of a whole turn, with its sub-agents. Its input is with the cache.
	ModelUsage map[string]struct{ InputTokens, OutputTokens, CachedReadTokens, CacheCreationTokens, ReasoningTokens int64 }
}

func (u usage) byModel() (all []plugin.Usage) {
	for _, model := range slices.Sorted(maps.Keys(u.ModelUsage)) {
		m := u.ModelUsage[model]
		all = append(all, plugin.Usage{
			Model: model, Input: max(m.InputTokens-m.CachedReadTokens-m.CacheCreationTokens, 0), Output: m.OutputTokens,
			CacheRead: m.CachedReadTokens, CacheWrite: m.CacheCreationTokens, Reasoning: m.ReasoningTokens,
		})
	}
	return all
}

type subagent struct{ title, model string }

// intercept takes grok's extensions, and leaves the protocol's own to the driver.
func (s *session) intercept(method string, params json.RawMessage) (taken bool) {
	var note notification
	if method != "_x.ai/session_notification" || !plugin.DecodeJSON(params, &note) {
		return false
	}
	whose := note.SessionID
	if whose == s.agent.ID() {
		whose = ""
	}
	switch u := &note.Update; u.Kind {
	case "response_completed": // so that a budget sees tokens as they go
		s.usage = plugin.AddUsage(s.usage, plugin.Usage{
			Model: cmp.Or(s.subagents[whose].model, s.agent.Model()), Input: u.Usage.Input, Output: u.Usage.Output,
			CacheRead: u.Usage.CacheRead, CacheWrite: u.Usage.CacheWrite, Reasoning: u.Usage.Reasoning,
		})
		s.host.Spend(s.usage...)
	case "turn_completed": // has the names that the server gave
		if whose == "" && len(u.Usage.ModelUsage) > 0 {
			s.usage = u.Usage.byModel()
			s.host.Spend(s.usage...)
		}
	case "retry_state":
		if u.Type == "retrying" {
			s.host.Emit(plugin.Event{Kind: plugin.Notice, Text: fmt.Sprintf("%s; grok's retry %d follows", u.Reason, u.Attempt), Whose: whose})
		}
	case "subagent_spawned":
		s.subagents[u.Child] = subagent{title: u.SubagentType + " " + u.Description, model: u.Model}
		s.host.Emit(plugin.Event{Kind: plugin.Subagent, Text: s.subagents[u.Child].title, Whose: u.Child})
	case "subagent_finished":
		s.endSubagent(u.Child)
	}
	return true
}

func (s *session) endSubagent(id string) {
	if child, running := s.subagents[id]; running {
		delete(s.subagents, id)
		s.host.Emit(plugin.Event{Kind: plugin.SubagentEnds, Text: child.title, Whose: id})
	}
}
