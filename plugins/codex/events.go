package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
)

// A notification has the fields of all those that the adapter reads.
type notification struct {
	ThreadID string
	TurnID   string
	Turn     struct {
		ID, Status string
		Error      turnError
	}
	Goal               struct{ Status string }
	Item               item
	Run                hookRun
	TokenUsage         tokenUsage
	RateLimits         rateLimits
	Error              turnError
	WillRetry          bool
	FromModel, ToModel string
}

// A thread is what the adapter knows of the conversation's thread, or of a sub-agent's.
type thread struct {
	turn  string // the id of the running turn
	total tokens
	model string // a sub-agent's, once it is known
}

// notified handles one notification. It holds s.mu while the other methods of the session in this file run.
func (s *session) notified(method string, params json.RawMessage) {
	var n notification
	if strings.HasSuffix(strings.ToLower(method), "delta") || !plugin.DecodeJSON(params, &n) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch method {
	case "turn/started":
		s.onTurnStarted(&n)
	case "turn/completed":
		s.onTurnCompleted(&n)
	case "item/started":
		s.emit(&n, plugin.Tool, n.Item.call())
		if s.ours(&n) {
			s.turn.usingTools = n.Item.call() != ""
		}
		if n.Item.Changes != nil { // a request for its approval does not repeat them
			s.patches[n.Item.ID] = n.Item.Changes
		}
	case "item/completed":
		delete(s.patches, n.Item.ID)
		s.onItem(&n)
	case "hook/completed":
		if words, held := n.Run.heldBack(); held && s.ours(&n) {
			s.turn.heldBack = words
		}
	case "thread/tokenUsage/updated":
		s.onUsage(&n)
	case "thread/goal/updated", "thread/goal/cleared":
		s.onGoal(&n)
	case "account/rateLimits/updated":
		s.onLimits(n.RateLimits)
	case serverStatusMethod:
		s.onServerStatus(params)
	case "model/rerouted":
		s.emit(&n, plugin.Notice, fmt.Sprintf("codex goes from %s to %s", n.FromModel, n.ToModel))
	case "error":
		if n.WillRetry {
			s.emit(&n, plugin.Notice, n.Error.words())
		}
	}
}

func (s *session) thread(id string) *thread {
	if s.threads[id] == nil {
		s.threads[id] = &thread{}
	}
	return s.threads[id]
}

// ours reports whether n is about the turn that hmz waits for.
func (s *session) ours(n *notification) bool {
	return s.turn != nil && n.ThreadID == s.id && cmp.Or(n.TurnID, n.Turn.ID) == s.turn.id
}

func (s *session) emit(n *notification, kind plugin.EventKind, text string) {
	switch {
	case text == "" || s.turn == nil:
	case n.ThreadID != s.id:
		s.host.Emit(plugin.Event{Kind: kind, Text: text, Whose: n.ThreadID})
	case s.ours(n):
		s.host.Emit(plugin.Event{Kind: kind, Text: text})
	}
}

func (s *session) onTurnStarted(n *notification) {
	s.thread(n.ThreadID).turn = n.Turn.ID
	if n.ThreadID != s.id {
		s.emit(n, plugin.Subagent, "agent "+n.ThreadID)
		go s.learnModel(n.ThreadID)
	} else if s.turn != nil {
		s.turn.start(n.Turn.ID)
	}
}

func (s *session) onTurnCompleted(n *notification) {
	s.thread(n.ThreadID).turn = ""
	if n.ThreadID != s.id {
		s.emit(n, plugin.SubagentEnds, "agent "+n.ThreadID)
		return
	}
	err := outcome(n.Turn.Status, n.Turn.Error, s.limits)
	if s.ours(n) && (err != nil || s.turn.goal != goalActive) {
		s.turn.end(err)
	}
}

func (s *session) onItem(n *notification) {
	switch n.Item.Type {
	case "userMessage":
		if s.ours(n) {
			s.onHeard(n)
		}
	case "agentMessage", "plan":
		s.emit(n, plugin.Text, n.Item.Text)
		if s.ours(n) && n.Item.Text != "" {
			s.turn.text = n.Item.Text
		}
		if t := s.turn; s.ours(n) && len(n.Item.Questions) > 0 {
			t.asking.Go(func() { s.answerLater(t, n.Item.Questions) })
		}
	case "reasoning":
		s.emit(n, plugin.Reasoning, cmp.Or(strings.Join(n.Item.Summary, "\n\n"), strings.Join(n.Item.Content, "\n\n")))
	case "webSearch":
		s.onSearch(n)
	case "contextCompaction":
		s.emit(n, plugin.Notice, "codex compacted the conversation")
	}
}

// onHeard notes that the agent has got an input. It also reports the conversation's id, because codex saves no log (a
// "rollout") before the first prompt.
func (s *session) onHeard(n *notification) {
	s.identify()
	s.turn.unheard = slices.DeleteFunc(s.turn.unheard, func(in input) bool {
		if in.id == n.Item.ClientID && in.steer {
			s.emit(n, plugin.Took, in.text)
		}
		return in.id == n.Item.ClientID
	})
}

// An item is one step of a turn. Its type says which fields are set.
type item struct {
	ID        string
	Type      string
	ClientID  string
	Text      string
	Questions []asyncQuestion
	Summary   []string
	Content   []string
	Command   string
	Changes   []change
	Server    string
	Tool      string
	Arguments json.RawMessage
	Prompt    string
	Query     string
	Action    struct{ Type string } // of a search
	Path      string
}

const patchTool = "apply_patch"

type change struct {
	Path string `json:"path"`
	Diff string `json:"diff"`
}

// call returns a tool's name and arguments, or "" for an item of another kind.
func (i item) call() string {
	switch i.Type {
	case "commandExecution":
		return "shell " + i.Command
	case "fileChange":
		text := []string{patchTool}
		for _, change := range i.Changes {
			text = append(text, change.Path)
		}
		return strings.Join(text, " ")
	case "mcpToolCall":
		return i.Server + "." + i.Tool + " " + string(i.Arguments)
	case "collabAgentToolCall":
		return i.Tool + " " + i.Prompt
	case "webSearch":
		return "web_search " + i.Query
	case "imageView":
		return "view_image " + i.Path
	}
	return ""
}

const serverStatusMethod = "mcpServer/startupStatus/updated"

// onServerStatus tells of an MCP server that did not start. codex says so as a thread opens, which is before any turn.
func (s *session) onServerStatus(params json.RawMessage) {
	var server struct{ Name, Status, Error string }
	if plugin.DecodeJSON(params, &server) && server.Status == "failed" {
		const advice = "Check it in codex's config.toml. If it starts in codex alone, it needs something that the role's fence withholds."
		s.host.Emit(plugin.ServerNotice(server.Name, serverCause(server.Error), advice))
	}
}

// serverCause takes codex's preamble, its Rust types and its repeats out of an error.
func serverCause(words string) string {
	noise := regexp.MustCompile("^MCP client for `[^`]*` failed to start: |MCP startup failed: |Send message error Transport \\[\\S*\\] error: ")
	cause, _, _ := strings.Cut(noise.ReplaceAllString(words, ""), ", when send ")
	return cause
}
