package main

import (
	"os"
	"testing"

	"hmz.local/sdk/plugin/plugintest"
)

// testdata has the shapes that the real qwen writes, cut down, with an unknown line and a cut one.
func TestTrace(t *testing.T) {
	plugintest.WantTrace(t, trace, os.DirFS("testdata"), "the-session", `
0-5 turn turn go
0-2 llm q3 7+3>6
2-4 tool run_shell_command {"command":"echo"} FAILED
2-2 message assistant first
4-5 llm q3 10+0>7
10-11 turn turn again FAILED
3-3 general-purpose-call_1 subagent general-purpose look`, 2)
}

func FuzzTrace(f *testing.F) {
	plugintest.FuzzTracer(f, trace, os.DirFS("testdata"), "the-session", "projects/w/chats/the-session.jsonl")
}
