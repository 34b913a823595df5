package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/plugintest"
)

// hooksBind forks, since kimi would drop the servers then.
func (s *stage) hooksBind() {
	var guard plugintest.Guard
	theirs := plugintest.MCP(s.T, "theirs")
	servers := fmt.Appendf(nil, `{"mcpServers":{"theirs":{"url":%q,"headers":{"Authorization":"Bearer %s"}}}}`, theirs.URL, theirs.Token)
	if err := os.WriteFile(filepath.Join(s.Spec.Home, "mcp.json"), servers, 0o600); err != nil {
		s.Fatal(err)
	}
	config := s.Config
	config.Hook, config.Spec.Hooks = guard.Hook, []plugin.Moment{plugin.PreToolUse, plugin.SubagentStart, plugin.SubagentStop}
	config.Spec.Resume, config.Spec.Fork, config.Spec.MCP = s.session.ID(), true, []plugin.MCPServer{plugintest.MCP(s.T, "ours")}
	fork := stage{T: s.T, session: plugintest.Open(s.T, config)}
	defer fork.session.Close()
	for prompt, words := range map[string]string{
		"TOOL<<ours>>": "ours was called", "TOOL<<theirs>>": "theirs was called",
		`CALL<<Write {"path":"vetoed","content":"x"}>>`:                                           "the flow says no",
		`CALL<<Read {"path":"vetoed"}>>`:                                                          "the flow says no",
		`RUN<<echo "[$NODE_OPTIONS]">>`:                                                           "[]",
		`CALL<<Agent {"description":"look","prompt":"RUN\u003c\u003ctouch vetoed\u003e\u003e"}>>`: "the flow says no",
	} {
		if got := fork.turn(prompt); !strings.Contains(got.Answer.Text, words) {
			s.Errorf("%s: got %q, %v; want %q", prompt, got.Answer.Text, got.Err, words)
		}
	}
	guard.Want(s.T, plugin.SubagentStart, "touch vetoed")
	guard.Want(s.T, plugin.SubagentStop, "the flow says no")
	for _, file := range []string{filepath.Join(s.Spec.Workdir, "vetoed"), filepath.Join(s.Spec.Home, "plugins", "installed.json")} {
		if _, err := os.Stat(file); err == nil {
			s.Errorf("%s was written", file)
		}
	}
}
