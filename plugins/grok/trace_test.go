package main

import (
	"os"
	"testing"

	"hmz.local/sdk/plugin/plugintest"
)

// testdata has the shapes that the real grok writes, cut down. It is a fork, with an unknown line and a cut one.
func TestTrace(t *testing.T) {
	plugintest.WantTrace(t, trace, os.DirFS("testdata"), "the-session", `
0-5 turn turn go
1-1 message assistant first
2-4 tool run_terminal_command {"command":"echo"} FAILED
4-5 llm g4 7+3>5
10-11 turn turn again FAILED`, 2)
}

func FuzzTrace(f *testing.F) {
	plugintest.FuzzTracer(f, trace, os.DirFS("testdata"), "the-session", "sessions/w/the-session/updates.jsonl")
}
