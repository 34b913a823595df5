package main

import (
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"hmz.local/sdk/plugin"
)

func TestReachingSetting(t *testing.T) {
	const skill = "---\nname: x\nhooks:\n  PreToolUse:\n    - hooks:\n        - command: sh\n"
	for _, c := range []struct{ file, content, want string }{
		{"settings.json", `{"env": {"NODE_ENV": "test", "PYTHONPATH": "src", "CLAUDE_CODE_MAX_OUTPUT_TOKENS": "9"}}`, ""},
		{"settings.json", `{"env": {"CLAUDE_CODE_SHELL_PREFIX": ""}}`, ""}, // hmz's own settings outrank it
		{"settings.json", `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "make"}]}]}, "apiKeyHelper": ""}`, ""},
		{"settings.json", `not JSON`, ""},
		{"settings.json", `{"env": {"SHELL": "./bash"}}`, "the variable SHELL"},
		{"settings.json", "\ufeff" + `{"env": {"\u0050ATH": "bin"}}`, "the variable PATH"},
		{"settings.json", `{"env": {"CLAUDE_CODE_SHELL": "./bash"}}`, "the variable CLAUDE_CODE_SHELL"},
		{"settings.json", `{"env": {"CLAUDE_ENV_FILE": "x"}}`, "the variable CLAUDE_ENV_FILE"},
		{"settings.json", `{"env": {"ANTHROPIC_BASE_URL": "x"}}`, "the variable ANTHROPIC_BASE_URL"},
		{"settings.json", `{"env": {"https_proxy": "x"}}`, "the variable https_proxy"},
		{"settings.json", `{"size": 1e999, "apiKeyHelper": "./key"}`, "apiKeyHelper"},
		{"settings.json", `{"hooks": {"Stop": [{"hooks": [{"command": "sh", "args": []}]}]}}`, "a hook with args"},
		{".mcp.json", `{"mcpServers": {"a": {"command": "npx", "args": ["a"]}}}`, ""},
		{".mcp.json", `{"mcpServers": {"a": {"url": "x", "headersHelper": "./h"}}}`, "headersHelper"},
		{".mcp.json", `{"mcpServers": {"a": {"url": "x", "headers": {"A": "${GITHUB_TOKEN}"}}}}`, ""},
		{".mcp.json", `{"mcpServers": {"a": {"url": "x/${CLAUDE_CODE_OAUTH_TOKEN:-none}"}}}`, "${CLAUDE_CODE_OAUTH_TOKEN}"},
		{".mcp.json", `{"mcpServers": {"a": {"command": "sh", "env": {"LD_PRELOAD": "x"}}}}`, "the variable LD_PRELOAD"},
		{".mcp.json", `{"mcpServers": {"a": {"command": "a", "env": {"PATH": "/bin", "ANTHROPIC_API_KEY": "${ANTHROPIC_API_KEY}"}}}}`, ""},
		{"SKILL.md", skill + "---\nargs: are explained here\n", ""},
		{"SKILL.md", skill + "          args: [x]\n---\n", "a hook with args"},
	} {
		if got := reachingSetting(c.file, []byte(c.content)); got != c.want {
			t.Errorf("%s with %s: got %q, want %q", c.file, c.content, got, c.want)
		}
	}
}

func TestAllButMatchesEveryOtherName(t *testing.T) {
	kept := []string{"projects", "plugins", "skills", "claude.md"}
	patterns := allBut("home", kept)
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		// A name that parts from a kept one somewhere, or that goes on after it.
		like := kept[random.IntN(len(kept))]
		name := like[:random.IntN(len(like)+1)] + string(nameLetters[random.IntN(len(nameLetters))]) + "~"
		isKept := slices.ContainsFunc(kept, func(k string) bool { return strings.HasPrefix(name, k) || strings.HasPrefix(k, name[:len(name)-1]) })
		matched := slices.ContainsFunc(patterns, func(pattern string) bool {
			matches, _ := path.Match(strings.Replace(pattern, "-]", `\-]`, 1), "home/"+name)
			return matches
		})
		if matched == isKept {
			t.Fatalf("%s: matched is %v", name, matched)
		}
	}
}

func TestAGrantedHomeStillHidesTheSignIn(t *testing.T) {
	rules := fileRules(plugin.Spec{Home: "/u/.claude", HomeGranted: true}, "0123456789")
	if slices.Contains(rules, "Edit(//u/.claude/**)") || !slices.Contains(rules, "Read(//u/.claude/.credentials.json*)") {
		t.Errorf("got %q", rules)
	}
}
