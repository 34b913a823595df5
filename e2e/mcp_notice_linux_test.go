package e2e

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
)

// restartingFlow takes two turns in one session. The new tool makes hmz start the CLI again for the second.
const restartingFlow = `
def late():
    """Does nothing."""
    return ""

def main(ctx):
    session = ctx.agents.worker.session()
    first = session.turn("RUN<<sleep 1>> SAY<<one>>").text
    ctx.agents.worker.tool(late)
    return first + " " + session.turn("SAY<<two>>").text

flow(main, agents = {"worker": agent(needs = ["mcp"])})
`

// refusingServer returns the address of an MCP server that answers 429, with a key in it.
func refusingServer(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) }))
	t.Cleanup(server.Close)
	return server.URL + "/mcp?key=in-the-address"
}

// wantServerNotices runs the flow, which must end well with one notice for each server, and that must hold its cause.
func wantServerNotices(t *testing.T, p *rig.Project, cli string, causes map[string]string) {
	t.Helper()
	p.Write("two.star", restartingFlow)
	ran := p.Run("exec", "--json", "-f", "./two.star", "-a", cli)
	notices := noticesOf(ran)
	if ended := endingOf(t, ran); ended.Value != "one two" {
		t.Fatalf("ended %+v\n%s", ended, notices)
	}
	told := strings.Split(notices, "the MCP server ")[1:]
	if len(told) != len(causes) || strings.Contains(notices, "in-the-address") {
		t.Fatalf("want a notice for each of %v, and no key; got\n%s", causes, notices)
	}
	for _, notice := range told {
		name := strings.Split(notice, `"`)[1]
		if cause, wanted := causes[name]; !wanted || !strings.Contains(notice, cause) {
			t.Errorf("got %q, want the cause %q", notice, cause)
		}
		delete(causes, name)
	}
}

func TestARelayedMCPServerThatDidNotStartIsANotice(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	(&subscriber{t: t}).put(filepath.Join(p.Home, ".hmz", "settings.yaml"), `
agent:
  mcp:
    absent: {command: [no-such-program]}
    dies: {command: [sh, -c, "echo no licence >&2"]}
    busy: {url: "`+refusingServer(t)+`"}
`)
	wantServerNotices(t, p, "scripted", map[string]string{"absent": "no-such-program", "dies": "no licence", "busy": "Too Many Requests"})
}

func TestOnRealCLIsTheirOwnMCPServerThatDidNotStartIsANotice(t *testing.T) {
	t.Parallel()
	t.Run("claude", func(t *testing.T) {
		t.Parallel()
		s := newSubscriber(t, "claude", fenceMode{})
		s.Write(".mcp.json", `{"mcpServers": {"absent": {"command": "no-such-program"}, "busy": {"type": "http", "url": "`+refusingServer(t)+`"}}}`)
		s.put(filepath.Join(s.home, "settings.json"), `{"enableAllProjectMcpServers": true}`)
		wantServerNotices(t, s.Project, s.cli, map[string]string{"absent": "Connection closed", "busy": "dialing http:"})
	})
	t.Run("codex", func(t *testing.T) {
		t.Parallel()
		s := newSubscriber(t, "codex", fenceMode{})
		s.put(filepath.Join(s.home, "config.toml"), "mcp_servers.absent.command = 'no-such-program'\nmcp_servers.busy.url = '"+refusingServer(t)+"'\n")
		wantServerNotices(t, s.Project, s.cli, map[string]string{"absent": "No such file", "busy": "429"})
	})
}
