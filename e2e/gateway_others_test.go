package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
)

// An exportedKey is a key that a CLI takes from the shell by itself, for a vendor's own server.
type exportedKey struct {
	spec, variable, server string
	more                   []string // other variables, as NAME=value
	inCI                   bool     // the others run under `make test-clis`
	hasToolFence           bool
}

var exportedKeys = []exportedKey{
	{spec: "claude", variable: "ANTHROPIC_API_KEY", server: "api.anthropic.com", inCI: true, hasToolFence: true},
	{spec: "codex", variable: "OPENAI_API_KEY", server: "api.openai.com", inCI: true, hasToolFence: true},
	{spec: "pi/anthropic/claude-sonnet-4-5", variable: "ANTHROPIC_API_KEY", server: "api.anthropic.com", inCI: true},
	{spec: "pi/google/gemini-2.5-flash", variable: "GEMINI_API_KEY", server: "generativelanguage.googleapis.com"},
	{spec: "omp/anthropic/claude-sonnet-4-5", variable: "ANTHROPIC_API_KEY", server: "api.anthropic.com"},
	{spec: "opencode/anthropic/claude-sonnet-4-5", variable: "ANTHROPIC_API_KEY", server: "api.anthropic.com"},
	{spec: "kimi", variable: "KIMI_MODEL_API_KEY", server: "api.moonshot.ai", more: []string{"KIMI_MODEL_NAME=mock-1"}},
	{spec: "dsh", variable: "DEEPSEEK_API_KEY", server: "api.deepseek.com"},
	{spec: "grok/mock-1", variable: "XAI_API_KEY", server: "api.x.ai"},
	{spec: "gemini", variable: "GEMINI_API_KEY", server: "generativelanguage.googleapis.com", more: []string{"GEMINI_MODEL=mock-1"}},
	{spec: "qwen/qwen3-coder-plus", variable: "OPENAI_API_KEY", server: "dashscope.aliyuncs.com", more: []string{"OPENAI_BASE_URL=https://dashscope.aliyuncs.com/compatible-mode/v1"}},
	{spec: "copilot", variable: "COPILOT_PROVIDER_API_KEY", server: "llm.example.test", more: []string{
		"COPILOT_PROVIDER_BASE_URL=https://llm.example.test/v1", "COPILOT_MODEL=mock-1", "COPILOT_OFFLINE=true",
	}},
}

const listVariables = "{ env; cat /proc/[0-9]*/environ; } > seen.txt"

func TestRealCLIsGetATokenForAnExportedKey(t *testing.T) {
	t.Parallel()
	for _, c := range exportedKeys {
		t.Run(strings.ReplaceAll(c.spec, "/", " "), func(t *testing.T) {
			cli, _, _ := strings.Cut(c.spec, "/")
			if !c.inCI {
				sandbox.Extra(t, cli)
			}
			t.Parallel()
			u := newMockedUser(t, cli)
			u.writeHome(".copilot/config.json", `{"firstLaunchAt": "2026-01-01T00:00:00.000Z"}`) // as a sign-in leaves it
			if !c.hasToolFence {                                                                 // the mock plays the vendors of those by itself
				u.vendor.Handle(c.server+"/", u.vendor.Model.ServeHTTP)
			}
			u.Env = slices.Concat(u.Env, c.more, []string{c.variable + "=" + rig.Canary})
			// The rig searches the workspace for the key.
			prompt := "RUN<<" + listVariables + ">>"
			if cli == "pi" { // whose strict schema the scripted model cannot fill in
				prompt = `CALL<<bash {"command": "` + listVariables + `"}>>`
			}
			var flags []string
			if c.hasToolFence { // which would hide the CLI's variables, whether or not they have the key
				prompt, flags = "RUN<<{ env; cat /proc/$PPID/environ; } > seen.txt>>", []string{"--no-fence"}
			}
			_, requests := u.ask(c.spec, prompt, flags...)
			if !strings.Contains(u.Read("seen.txt"), "HOME=") {
				t.Error("the agent did not list its variables")
			}
			for _, r := range requests {
				if key := keyIn(r) + r.Header.Get("X-Goog-Api-Key"); r.Host == c.server && r.Method == http.MethodPost && key != rig.Canary {
					t.Errorf("%s got the key %q", r.Path, key)
				}
				if cli == "qwen" && r.Host == c.server && r.Header.Get("X-Dashscope-Cachecontrol") == "" {
					t.Error("qwen left out its cache marks")
				}
			}
		})
	}
}
