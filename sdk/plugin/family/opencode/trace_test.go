package opencode

import (
	"testing"
	"testing/fstest"

	"hmz.local/sdk/plugin/plugintest"
)

const tracedID, tracedFile = "the-fork", "hmz-exports/the-fork/the-fork.json"

// home has the shapes that the real opencode exports, cut down: a fork, a sub-agent and a torn file.
var home = fstest.MapFS{
	tracedFile: {Data: []byte(`{"info": {"id": "the-fork", "time": {"created": 1000}}, "messages": [
	{"info": {"role": "user", "time": {"created": 900}}, "parts": [{"type": "text", "text": "copied"}]},
	{"info": {"role": "user", "time": {"created": 1000}}, "parts": [{"type": "text", "text": "go"}]},
	{"info": {"role": "assistant", "modelID": "m", "time": {"created": 1001, "completed": 1006},
		"tokens": {"input": 10, "output": 3, "reasoning": 2, "cache": {"read": 3}}}, "parts": [
		{"type": "text", "text": "first", "time": {"end": 1002}},
		{"type": "tool", "tool": "bash", "state": {"status": "error", "input": {"command": "echo"}, "time": {"start": 1003, "end": 1005}}}]},
	{"info": {"role": "user", "time": {"created": 1010}}, "parts": [{"type": "text", "text": "again"}]},
	{"info": {"role": "assistant", "modelID": "m", "time": {"created": 1011, "completed": 1012}, "error": {"name": "APIError"}}}]}`)},
	"hmz-exports/the-fork/a-helper.json": {Data: []byte(`{"info": {"id": "a-helper"}, "messages": [
	{"info": {"role": "user", "agent": "general", "time": {"created": 1020}}, "parts": [{"type": "text", "text": "look"}]}]}`)},
	"hmz-exports/the-fork/torn.json": {Data: []byte(`{"info": {"id": "torn"}, "mess`)},
}

func TestTrace(t *testing.T) {
	plugintest.WantTrace(t, trace, home, tracedID, `
0-6 turn turn go
1-3 llm m 10+3>5
2-2 message assistant first
3-5 tool bash {"command":"echo"} FAILED
10-12 turn turn again FAILED
11-12 llm m FAILED
20-20 a-helper subagent general look`, 1)
}

func FuzzTrace(f *testing.F) { plugintest.FuzzTracer(f, trace, home, tracedID, tracedFile) }
