package main

import (
	"os"
	"testing"

	"hmz.local/sdk/plugin/plugintest"
)

// testdata/home has the shapes that the real codex writes, cut down. It is a fork,
// with an unknown line and a cut one.
const tracedID = "the-fork"

func TestTrace(t *testing.T) {
	plugintest.WantTrace(t, trace, os.DirFS("testdata/home"), tracedID, `
0-9 turn turn go
1-5 llm gpt 10+3>5
2-2 message assistant first
3-6 tool exec_command {"cmd":"echo"} FAILED
4-7 tool apply_patch patch
8-8 message user also
10-12 turn turn again FAILED`, 2)
}

func FuzzTrace(f *testing.F) {
	plugintest.FuzzTracer(f, trace, os.DirFS("testdata/home"), tracedID, "sessions/2026/01/01/rollout-the-fork.jsonl")
}
