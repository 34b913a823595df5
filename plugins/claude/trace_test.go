package main

import (
	"os"
	"testing"

	"hmz.local/sdk/plugin/plugintest"
)

// testdata/home has the shapes that the real claude writes, cut down. It is a fork,
// with a sub-agent, an unknown line and a cut one.
const tracedID = "the-fork"

func TestTrace(t *testing.T) {
	plugintest.WantTrace(t, trace, os.DirFS("testdata/home"), tracedID, `
0-6 turn turn go FAILED
1-3 llm opus 10+3>5
2-2 message assistant first
3-5 tool Bash {"command":"echo"} FAILED
4-4 message user also
10-13 turn turn again FAILED
12-13 llm opus FAILED
13-13 message assistant API Error
20-21 a1 llm opus 10+3>5
20-21 a1 subagent Explore look
21-21 a1 message assistant seen`, 2)
}

func FuzzTrace(f *testing.F) {
	plugintest.FuzzTracer(f, trace, os.DirFS("testdata/home"), tracedID, "projects/w/the-fork.jsonl")
}
