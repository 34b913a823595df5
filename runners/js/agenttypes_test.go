package main

import (
	"os"
	"strings"
	"testing"

	"hmz.local/sdk/plugin/runner"
	"hmz.local/sdk/plugin/runner/conformance"
)

// readOnlyBy says for some front matter whether its agent gets a read-only grant.
var readOnlyBy = map[string]bool{
	"description: Use it when: tools: are needed": false,
	"tools: Read, Grep # not Write":               true,
	"tools: [Read, \"Edit\"]":                     false,
	"tools:\n  - Read\n  - Write\nmodel: opus":    false,
	"tools:\n  - Read\nother:\n  - Write":         true,
	"tools: Read, Bash(git diff:*)":               false,
	"tools: WebFetch(Write), TodoWrite":           true,
	"tools: '*'":                                  false,
	"tools: []":                                   true,
	"disallowedTools: Write, Edit, Bash":          true,
	"disallowedTools: Write, Edit, Bash(rm:*)":    false,
}

func TestOnlyWritingToolsGiveAWritingGrant(t *testing.T) {
	for fields, want := range readOnlyBy {
		name, got := parseAgentType(strings.ReplaceAll("---\nname: 'a'\n"+fields+"\n---\nBody.\n", "\n", "\r\n"))
		if name != "a" || got.readOnly != want || got.instructions != "Body." {
			t.Errorf("%q: got %q and %+v", fields, name, got)
		}
	}
}

func FuzzAgentType(f *testing.F) {
	for fields := range readOnlyBy {
		f.Add("---\nname: a\n" + fields + "\n---\nBody.")
	}
	f.Fuzz(func(t *testing.T, text string) {
		if name, got := parseAgentType(text); name != "" && !strings.Contains(strings.ReplaceAll(text, "\r\n", "\n"), got.instructions) {
			t.Errorf("the instructions %q are not in the file", got.instructions)
		}
	})
}

func TestTheProjectsAgentTypeWins(t *testing.T) {
	s := newStage(t, `await agent('a', {agentType: 'kit:critic'})`)
	write(t, os.Getenv("HOME")+"/.claude/agents/critic.md", "---\nname: critic\n---\nThe user's.")
	write(t, ".claude/agents/team/other-name.md", "---\nname: critic\ntools: Read\nmodel: opus\n---\nThe project's.")
	turn := s.start().Next()
	derived := turn.Object != conformance.FirstAgentID
	if promptOf(turn) != "The project's.\n\n---\n\na" || string(turn.Kwargs["model"]) != `"opus"` || !derived {
		t.Errorf("got %s", runner.Encode(turn))
	}
}
