package main

import (
	"encoding/json"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"hmz.local/sdk/plugin"
)

// An entry is one line of a log.
type entry struct {
	Type      string    `json:"type"`
	UUID      string    `json:"uuid"`
	Timestamp time.Time `json:"timestamp"`

	Message struct {
		ID      string  `json:"id"`
		Model   string  `json:"model"`
		Content content `json:"content"`
		Usage   struct {
			tokens
			Details struct {
				Thinking int64 `json:"thinking_tokens"`
			} `json:"output_tokens_details"`
		} `json:"usage"`
	} `json:"message"`
	AskedIn     string `json:"requestSessionId"` // in a fork's copy of an answer
	IsAPIError  bool   `json:"isApiErrorMessage"`
	IsMeta      bool   `json:"isMeta"`
	IsSummary   bool   `json:"isCompactSummary"`
	Interrupted bool   `json:"interruptedByCancel"`

	Params     struct{ Model string } `json:"params"` // of api-request
	Attachment struct {
		Type   string  `json:"type"`
		Prompt content `json:"prompt"`
	} `json:"attachment"`
}

func (e entry) At() time.Time { return e.Timestamp }

// content is written as a string or as a list of blocks.
type content []struct {
	block
	ID      string `json:"id"`
	CallID  string `json:"tool_use_id"`
	IsError bool   `json:"is_error"`
}

func (c *content) UnmarshalJSON(data []byte) error {
	type blocks content
	if data[0] != '"' {
		return json.Unmarshal(data, (*blocks)(c))
	}
	*c = make(content, 1)
	return json.Unmarshal(data, &(*c)[0].Text)
}

func (c content) text() string {
	var texts []string
	for _, b := range c {
		if b.Text != "" {
			texts = append(texts, string(b.Text))
		}
	}
	return strings.Join(texts, "\n")
}

func trace(t *plugin.Trace) error {
	name, err := t.Find(manifest.Sessions[0])
	if err != nil {
		return err
	}
	r := &logReader{id: t.ID, seen: map[string]bool{}}
	if err := plugin.Follow(t, plugin.Log{Name: name}, r.read); err != nil {
		return err
	}
	// A workflow's agents have folders of their own.
	return fs.WalkDir(t.Home, strings.TrimSuffix(name, ".jsonl")+"/subagents", func(name string, _ fs.DirEntry, _ error) error {
		stem, isLog := strings.CutSuffix(name, ".jsonl")
		id, isAgent := strings.CutPrefix(path.Base(stem), "agent-")
		if !isLog || !isAgent {
			return nil
		}
		r.live = true
		return plugin.Follow(t, plugin.Log{Name: name, Whose: id, Type: agentType(t, stem+".meta.json")}, r.read)
	})
}

func agentType(t *plugin.Trace, name string) string {
	var meta struct{ AgentType string }
	if file, err := t.Open(name); err == nil {
		defer file.Close()
		_ = json.NewDecoder(io.LimitReader(file, 1<<20)).Decode(&meta) // on an error the sub-agent just has no type
	}
	return meta.AgentType
}

// A logReader reads one conversation's logs. A fork's log has no mark: it queues
// its first prompt, and then copies the history under its old times.
type logReader struct {
	id     string
	queued time.Time       // when the first prompt was queued
	live   bool            // the copied history has been passed
	seen   map[string]bool // messages, by uuid
}

func (r *logReader) read(track *plugin.Track, e *entry) (known bool) {
	switch e.Type {
	case "queue-operation":
		if r.queued.IsZero() {
			r.queued = e.Timestamp
		}
	case "api-request":
		track.Request(e.Params.Model)
	case "user":
		if r.isNew(e) {
			traceUser(track, e)
		}
	case "assistant":
		if r.isNew(e) {
			traceAssistant(track, e)
		}
	case "attachment":
		if e.Attachment.Type == "queued_command" && r.isNew(e) {
			track.Hear(e.Attachment.Prompt.text())
		}
	case "api-request-blob", "api-request-route", "api-request-shape", "atis-latch", "call-started", "cost-state",
		"last-prompt", "mode", "system", "tools-used":
	default:
		return false
	}
	return true
}

func (r *logReader) isNew(e *entry) bool {
	if e.AskedIn != "" && e.AskedIn != r.id || !r.live && e.Timestamp.Before(r.queued) || r.seen[e.UUID] {
		return false
	}
	r.live = true
	r.seen[e.UUID] = e.UUID != ""
	return true
}

func traceUser(track *plugin.Track, e *entry) {
	isPrompt := !e.IsMeta && !e.IsSummary
	for _, b := range e.Message.Content {
		if b.Type == "tool_result" {
			track.Result(b.CallID, b.IsError)
			isPrompt = false
		}
	}
	if e.Interrupted {
		track.FailTurn()
	} else if isPrompt {
		track.BeginTurn()
		track.Hear(e.Message.Content.text())
	}
}

// traceAssistant reads one block of an answer. Each block repeats the usage of the whole answer.
func traceAssistant(track *plugin.Track, e *entry) {
	if e.IsAPIError {
		track.FailTurn()
	} else if e.Message.Model != "<synthetic>" { // claude's own words
		usage := e.Message.Usage.of(e.Message.Model)
		usage.Reasoning = e.Message.Usage.Details.Thinking
		track.Respond(e.Message.ID, usage)
	}
	track.Say(e.Message.Content.text())
	for _, b := range e.Message.Content {
		if b.Type == "tool_use" {
			track.Call(b.ID, b.Name, string(b.Input))
		}
	}
}
