package plugin

import (
	"strings"
	"testing"
)

func TestAServerNoticeKeepsOnlyTheHostOfAnAddress(t *testing.T) {
	for cause, want := range map[string]string{
		`Post "https://me:key@host.test:8/key/mcp?key=1": refused`: `Post "https://host.test:8": refused`,
		"no way to (http://[::1]?key=1), or wss://b.test/key.":     "no way to (http://[::1]), or wss://b.test.",
		" ": "no cause is known",
	} {
		if got := ServerNotice("docs", cause, "Mend it.").Text; !strings.HasSuffix(got, ": "+want+"\nMend it.") {
			t.Errorf("got %q, want the cause %q", got, want)
		}
	}
}

func FuzzFailedServer(f *testing.F) {
	f.Add(`a "b" c`, "the MCP server is down")
	f.Fuzz(func(t *testing.T, name, text string) {
		if got, ok := ServerNotice(name, text, "").FailedServer(); !ok || got != name {
			t.Errorf("got %q, want %q", got, name)
		}
		if _, ok := (Event{Kind: Text, Text: serverNoticeStart + text}).FailedServer(); ok {
			t.Error("an agent's words pass for a notice")
		}
	})
}
