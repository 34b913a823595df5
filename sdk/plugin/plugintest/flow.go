package plugintest

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/internal/harness"
	"hmz.local/sdk/plugin/internal/mcpserve"
)

// MCP serves, until t ends, a server whose one tool has the server's name and answers "NAME was called".
func MCP(t testing.TB, name string) plugin.MCPServer {
	t.Helper()
	server, stop, err := harness.ServeMCP(t.Context(), name, mcpserve.Tool{
		Name: name, Description: "A tool for tests.", Schema: json.RawMessage(`{"type":"object","properties":{}}`),
		Call: func(context.Context, json.RawMessage) (string, error) { return name + " was called", nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	return server
}

// A Guard plays a flow's hooks. It blocks a tool whose input holds "vetoed", unless
// that only hands out a task with a directive in it.
type Guard struct {
	mu    sync.Mutex
	hooks []plugin.Hook
}

// Hook is for [Config].
func (g *Guard) Hook(hook plugin.Hook) plugin.Verdict {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.hooks = append(g.hooks, hook)
	block := bytes.Contains(hook.Input, []byte("vetoed")) && !bytes.Contains(hook.Input, []byte("RUN"))
	return plugin.Verdict{Block: block, Reason: "the flow says no"}
}

// Want fails t unless a hook of that moment comes, with words in its input or text.
func (g *Guard) Want(t testing.TB, moment plugin.Moment, words string) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		g.mu.Lock()
		hooks := slices.Clone(g.hooks)
		g.mu.Unlock()
		if slices.ContainsFunc(hooks, func(h plugin.Hook) bool {
			return h.Moment == moment && h.Tool+h.Subagent != "" && strings.Contains(string(h.Input)+h.Text, words)
		}) {
			return
		}
		if time.Now().After(deadline) {
			t.Errorf("no %s hook has %q, among %s", moment, words, hooks)
			return
		}
	}
}
