package main

import (
	"encoding/json"
	"io/fs"
	"path"
	"strings"
	"time"

	"hmz.local/sdk/plugin"
)

// An entry is as much of a line of an agent's log as a trace needs.
type entry struct {
	Type, Subtype, Model string
	Timestamp            time.Time
	Message              struct {
		Parts []struct {
			Text         string
			Thought      bool
			FunctionCall *struct {
				ID, Name string
				Args     json.RawMessage
			}
			FunctionResponse *struct {
				ID       string
				Response struct{ Error any }
			}
		}
	}
	UsageMetadata *struct {
		PromptTokenCount, CandidatesTokenCount, CachedContentTokenCount, ThoughtsTokenCount, TotalTokenCount int64
	}
	SystemPayload struct{ UIEvent request }
}

func (e entry) At() time.Time { return e.Timestamp }

func trace(t *plugin.Trace) error {
	name, err := t.Find(chatLog)
	if err != nil {
		return err
	}
	logs := []plugin.Log{{Name: name}}
	if dir, err := t.Find(subagentLogs); err == nil {
		files, _ := fs.ReadDir(t.Home, dir)
		for _, file := range files { // agent-TYPE-CALL.jsonl
			if whose, ok := strings.CutSuffix(strings.TrimPrefix(file.Name(), "agent-"), ".jsonl"); ok {
				kind := whose[:max(strings.LastIndexByte(whose, '-'), 0)]
				logs = append(logs, plugin.Log{Name: path.Join(dir, file.Name()), Whose: whose, Type: kind})
			}
		}
	}
	for _, log := range logs {
		if err := plugin.Follow(t, log, traceEntry); err != nil {
			return err
		}
	}
	return nil
}

func traceEntry(track *plugin.Track, e *entry) (known bool) {
	switch e.Type {
	case "user":
		if e.Subtype == "" {
			track.BeginTurn()
		}
		track.Hear(e.text())
	case "assistant":
		if u := e.UsageMetadata; u != nil {
			track.Respond("", request{
				Model: e.Model, Input: u.PromptTokenCount, Output: u.CandidatesTokenCount,
				Cached: u.CachedContentTokenCount, Thought: u.ThoughtsTokenCount, Total: u.TotalTokenCount,
			}.usage())
		}
		track.Say(e.text())
	case "tool_result":
	case "system":
		// The log has no mark for a turn that failed. A request that qwen does not retry ends one.
		if r := e.SystemPayload.UIEvent; r.Event == "qwen-code.api_error" && r.Status != 0 && r.notice() == "" {
			track.FailTurn()
		}
	default:
		return false
	}
	for _, part := range e.Message.Parts {
		if call := part.FunctionCall; call != nil {
			track.Call(call.ID, call.Name, string(call.Args))
		} else if result := part.FunctionResponse; result != nil {
			track.Result(result.ID, result.Response.Error != nil)
		}
	}
	return true
}

func (e *entry) text() string {
	var text strings.Builder
	for _, part := range e.Message.Parts {
		if !part.Thought {
			text.WriteString(part.Text)
		}
	}
	return text.String()
}
