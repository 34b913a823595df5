package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/plugintest"
)

// hooksBind is fenced, and for a user who has turned hooks off and has a server of their own.
func hooksBind(s *stage) {
	var guard plugintest.Guard
	s.Hook, s.Spec.Hooks = guard.Hook, []plugin.Moment{plugin.PreToolUse, plugin.SubagentStart, plugin.SubagentStop}
	s.Spec.Fenced, s.Spec.Model, s.Spec.MCP = true, manifest.TrialModel, []plugin.MCPServer{plugintest.MCP(s.T, "ours")}
	theirs := plugintest.MCP(s.T, "theirs")
	s.toml += fmt.Sprintf("[features]\nhooks = false\n[mcp_servers.theirs]\nrequired = true\nurl = %q\nhttp_headers.Authorization = %q\n", theirs.URL, "Bearer "+theirs.Token)
	s.newHome()
	session := plugintest.Open(s.T, s.Config)
	want := func(prompt, words string) {
		s.Helper()
		got, request := s.ask(session, prompt)
		if !strings.Contains(got.Answer.Text, words) || bytes.Contains(request.Body, []byte("Not for the model")) {
			s.Errorf("%s: got %q; want %q, and the hooks' tool hidden", prompt, got.Answer.Text, words)
		}
	}
	want("TOOL<<ours>>", "ours was called")
	want("TOOL<<theirs>>", "theirs was called")
	s.ask(session, `CALL<<exec_command {"cmd":"sh","tty":true,"yield_time_ms":250}>>`)
	if last := s.last().History; strings.Contains(last[len(last)-1].Text, "session ID") {
		s.Error("the agent got a terminal, into which it can type past the hook")
	}
	s.ask(session, `CALL<<spawn_agent {"message":"RUN\u003c\u003ctouch vetoed\u003e\u003e SAY\u003c\u003cseen\u003e\u003e"}>>`)
	guard.Want(s.T, plugin.SubagentStart, "")
	guard.Want(s.T, plugin.PreToolUse, `"command":"touch vetoed"`)
	guard.Want(s.T, plugin.SubagentStop, "seen")

	// The default model calls its tools from JavaScript.
	s.Spec.Model, s.Spec.Resume, s.Spec.Fork = "gpt-6.3-astra", session.ID(), true
	s.Spec.Hooks = append(s.Spec.Hooks, plugin.PermissionRequest)
	session = plugintest.Open(s.T, s.Config)
	want("TOOL<<ours>>", "ours was called")
	want("RUN<<touch vetoed>>", "the flow says no")
	patch := `CALL<<exec "text(await tools.apply_patch('*** Begin Patch\\n*** Add File: %s\\n+x\\n*** End Patch'))">>`
	want(fmt.Sprintf(patch, "vetoed"), "the flow says no")
	want(fmt.Sprintf(patch, "allowed"), "")
	guard.Want(s.T, plugin.PermissionRequest, `allowed","diff"`)
	if _, err := os.Stat(filepath.Join(s.Spec.Workdir, "vetoed")); err == nil {
		s.Error("a blocked tool ran")
	}
}
