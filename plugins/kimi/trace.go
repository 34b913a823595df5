package main

import (
	"encoding/json"
	"io/fs"
	"path"
	"strings"
	"time"

	"hmz.local/sdk/plugin"
)

// An entry is as much of a line of wire.jsonl as a trace needs.
type entry struct {
	Type string
	Time int64 // in milliseconds

	Input  []struct{ Text string } // turn.prompt, turn.steer
	Reason string                  // turn.ended
	Model  string                  // llm.request
	Usage  tokens                  // usage.record

	SubagentID, SubagentName string // subagent.spawned

	Event struct { // context.append_loop_event
		Type, ToolCallID, Name string
		Args                   json.RawMessage
		Part                   struct{ Text string }
		Result                 struct{ IsError bool }
	}
}

func (e entry) At() time.Time { return time.UnixMilli(e.Time) }

func trace(t *plugin.Trace) error {
	first, err := t.Find(manifest.Sessions[0] + "/agents/main/wire.jsonl")
	if err != nil {
		return err
	}
	types := map[string]string{} // of the sub-agents, by id
	follow := func(name, whose string) error {
		log := plugin.Log{Name: name, Whose: whose, Type: types[whose], ForkMark: `{"type":"forked"`}
		return plugin.Follow(t, log, func(track *plugin.Track, e *entry) bool {
			if e.Type == "subagent.spawned" {
				types[e.SubagentID] = e.SubagentName
			}
			return traceEntry(track, e)
		})
	}
	if err := follow(first, ""); err != nil {
		return err
	}
	return fs.WalkDir(t.Home, path.Dir(path.Dir(first)), func(name string, _ fs.DirEntry, err error) error {
		if err != nil || name == first || path.Base(name) != "wire.jsonl" {
			return err
		}
		return follow(name, path.Base(path.Dir(name)))
	})
}

func traceEntry(track *plugin.Track, e *entry) (known bool) {
	switch e.Type {
	case "turn.prompt":
		track.BeginTurn()
		track.Hear(e.input())
	case "turn.steer":
		track.Hear(e.input())
	case "turn.ended":
		track.EndTurn(e.Reason != "completed")
	case "llm.request":
		track.Request(e.Model)
	case "usage.record": // step.end repeats it. Its own model is kimi's alias.
		track.Respond("", e.Usage.of(""))
	case "context.append_loop_event":
		switch event := &e.Event; event.Type {
		case "content.part":
			track.Say(event.Part.Text)
		case "tool.call":
			track.Call(event.ToolCallID, event.Name, string(event.Args))
		case "tool.result":
			track.Result(event.ToolCallID, event.Result.IsError)
		}
	}
	switch family, _, _ := strings.Cut(e.Type, "."); family {
	case "agent", "config", "context", "cron", "file_history", "full_compaction", "goal", "interaction", "llm", "mcp", "metadata",
		"permission", "plan", "plan_mode", "plugin", "profile", "prompt", "runtime", "skill", "subagent", "swarm_mode", "task",
		"token_counting", "tools", "turn", "usage":
		return true
	}
	return false
}

func (e *entry) input() string {
	texts := make([]string, len(e.Input))
	for i, part := range e.Input {
		texts[i] = part.Text
	}
	return strings.Join(texts, "\n")
}
