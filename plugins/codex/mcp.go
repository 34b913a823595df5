package main

import (
	"encoding/json"
	"regexp"
	"strings"

	"hmz.local/sdk/plugin"
)

const serverStatusMethod = "mcpServer/startupStatus/updated"

// onServerStatus tells of an MCP server that did not start. codex says so as a thread opens, which is before any turn.
func (s *session) onServerStatus(params json.RawMessage) {
	var server struct{ Name, Status, Error string }
	if plugin.DecodeJSON(params, &server) && server.Status == "failed" {
		const advice = "Check it in codex's config.toml. If it starts in codex alone, it needs something that the role's fence withholds."
		s.host.Emit(plugin.ServerNotice(server.Name, serverCause(server.Error), advice))
	}
}

// serverCause takes codex's preamble, its Rust types and its repeats out of an error.
func serverCause(words string) string {
	noise := regexp.MustCompile("^MCP client for `[^`]*` failed to start: |MCP startup failed: |Send message error Transport \\[\\S*\\] error: ")
	cause, _, _ := strings.Cut(noise.ReplaceAllString(words, ""), ", when send ")
	return cause
}
