package main

import (
	"os"
	"testing"

	"hmz.local/sdk/plugin/plugintest"
)

// testdata/home has the shapes that the real dsh writes, cut down. It has an unknown
// line and a cut one.
const tracedID = "session-1"

func TestTrace(t *testing.T) {
	plugintest.WantTrace(t, trace, os.DirFS("testdata/home"), tracedID, `
0-7 turn turn go
2-3 llm flash 10+3>5
3-3 message assistant first
4-5 tool bash {"command":"echo"} FAILED
6-6 message user also
10-12 turn turn again FAILED
11-12 llm flash FAILED`, 2)
}

func FuzzTrace(f *testing.F) {
	plugintest.FuzzTracer(f, trace, os.DirFS("testdata/home"), tracedID, "hmz-sessions/w/session-1/session.jsonl")
}
