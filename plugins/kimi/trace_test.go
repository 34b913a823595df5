package main

import (
	"os"
	"testing"

	"hmz.local/sdk/plugin/plugintest"
)

// testdata/home has the shapes that the real kimi writes, cut down. It is a fork,
// with a sub-agent, an unknown line and a cut one.
const tracedID = "the-fork"

func TestTrace(t *testing.T) {
	plugintest.WantTrace(t, trace, os.DirFS("testdata/home"), tracedID, `
0-6 turn turn go
1-2 llm k2 10+3>5
3-3 message assistant first
4-5 tool Bash {"command":"echo"} FAILED
10-12 turn turn again FAILED
11-12 llm k2 FAILED
20-21 agent-0 subagent coder look`, 2)
}

func FuzzTrace(f *testing.F) {
	plugintest.FuzzTracer(f, trace, os.DirFS("testdata/home"), tracedID, "sessions/w/the-fork/agents/main/wire.jsonl")
}
