package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// A CLI that knows the size compacts the conversation once it nears that, and no sooner.
func TestALocalModelGetsItsTrueContext(t *testing.T) {
	t.Parallel()
	for cli, c := range map[string]struct {
		flags      []string
		compaction string
	}{
		"claude": {[]string{"--recipe", "ollama"}, "detailed summary"},
		"codex":  {[]string{"--way", "ollama"}, "CONTEXT CHECKPOINT COMPACTION"},
	} {
		t.Run(cli, func(t *testing.T) {
			t.Parallel()
			u := newMockedUser(t, cli)
			var loaded atomic.Bool
			ollama := http.NewServeMux()
			ollama.Handle("/v1/", parityCases[cli].countAsTold(&u.vendor.Model))
			ollama.HandleFunc("POST /api/generate", func(http.ResponseWriter, *http.Request) { loaded.Store(true) })
			ollama.HandleFunc("GET /api/ps", func(w http.ResponseWriter, _ *http.Request) {
				models := ""
				if loaded.Load() {
					models = `{"name": "mock-1:latest", "context_length": 65536}`
				}
				_, _ = io.WriteString(w, `{"models": [`+models+`]}`)
			})
			server := httptest.NewServer(ollama)
			t.Cleanup(server.Close)
			u.addAccount(cli+"@here", "", append(c.flags, "--url", server.URL)...)
			u.Write(".hmz/flows/fill.star", `
def main(ctx):
    session = ctx.agents.agent.session()
    for prompt in ["count 40000", "count 62000", "the end"]:
        session.turn("SAY<<%s>>" % prompt)

flow(main, agents = {"agent": agent()})
`)
			ran := u.Run("exec", "-f", "fill", "-a", cli+"@here")
			host := server.Listener.Addr().String()
			for _, want := range []string{fmt.Sprintf("no key at %s (%s@here)", host, cli), host + " serves mock-1 with a context of 65536 tokens"} {
				if ran.Code != 0 || !strings.Contains(ran.Stderr, want) {
					t.Fatalf("exit code %d, want 0 and %q:\n%s", ran.Code, want, ran.Stderr)
				}
			}
			var compacts []bool
			for _, r := range u.vendor.Model.Requests() {
				compacts = append(compacts, strings.Contains(string(r.Body), c.compaction))
			}
			if at := slices.Index(compacts, true); at != 2 {
				t.Errorf("these requests are compactions: %v; want the third to be the first", compacts)
			}
		})
	}
}

func TestAContextIsStatedInTheAccount(t *testing.T) {
	t.Parallel()
	u := newMockedUser(t, "codex")
	u.addAccount("codex@lab", "made-up", "--context", "48k")
	if ran := u.Run("account", "update", "codex@lab", "--context", "lots"); ran.Code != 2 || !strings.Contains(ran.Stderr, "such as 32768 or 64k") {
		t.Errorf("a size that is none gives exit code %d:\n%s", ran.Code, ran.Stderr)
	}
	stored, err := os.ReadFile(filepath.Join(u.Home, ".hmz/providers/codex/lab/provider.json"))
	if err != nil || !strings.Contains(string(stored), `"context": 48000`) {
		t.Errorf("the account has no such size (%v)", err)
	}
}
