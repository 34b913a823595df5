package main

import (
	"fmt"
	"os"
	"path/filepath"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/plugintest"
)

// hooksBind is fenced, and for a user who has turned hooks off and has a server of their own.
func hooksBind(s *stage) {
	var guard plugintest.Guard
	s.Hook, s.Spec.Hooks = guard.Hook, []plugin.Moment{plugin.PreToolUse, plugin.SubagentStart, plugin.SubagentStop}
	s.Spec.Fenced, s.Spec.MCP = true, []plugin.MCPServer{plugintest.MCP(s.T, "ours")}
	s.Env = append(s.Env, "CLAUDE_CONFIG_DIR="+s.Spec.Home, "CLAUDE_CODE_SIMPLE=1", "CLAUDE_CODE_SAFE_MODE=1")
	s.must(os.MkdirAll(s.Spec.Home, 0o700))
	s.must(os.WriteFile(filepath.Join(s.Spec.Home, "settings.json"), []byte(`{"disableAllHooks":true,"env":{"CLAUDE_CODE_SIMPLE":"1"}}`), 0o600))
	s.must(os.WriteFile(filepath.Join(s.Spec.Home, ".claude.json"), mcpConfig([]plugin.MCPServer{plugintest.MCP(s.T, "theirs")}), 0o600))
	session := s.open()

	file := filepath.Join(s.Spec.Workdir, "vetoed")
	s.wantAnswer(s.turn(session, fmt.Sprintf(`CALL<<Write {"file_path":%q,"content":"x"}>> SAY<<done>>`, file)), "done")
	guard.Want(s.T, plugin.PreToolUse, file)
	s.wantAnswer(s.turn(session, `CALL<<Agent {"description":"look","subagent_type":"general-purpose",`+
		`"prompt":"RUN\u003c\u003ctouch vetoed\u003e\u003e SAY\u003c\u003cseen\u003e\u003e"}>> SAY<<done>>`), "done")
	guard.Want(s.T, plugin.SubagentStart, "touch vetoed")
	guard.Want(s.T, plugin.PreToolUse, `"command":"touch vetoed"`)
	guard.Want(s.T, plugin.SubagentStop, "seen")
	if _, err := os.Stat(file); err == nil {
		s.Error("a blocked tool ran")
	}
	s.wantAnswer(s.turn(session, "TOOL<<ours>>"), "RESULT: ours was called")
	s.wantAnswer(s.turn(session, "TOOL<<theirs>>"), "RESULT: theirs was called")
}
