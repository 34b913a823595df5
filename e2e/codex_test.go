package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

func realCodex(t *testing.T) realCLI {
	return realCLI{program: "codex", spec: "codex", keepsSessions: true, namesHost: true, signIn: func(p *rig.Project, modelURL string) {
		home := sandbox.TempDir(t)
		config := fmt.Appendf(nil, `model_provider = "scripted"
[model_providers.scripted]
name = "scripted"
base_url = "%s/v1"
env_key = "SCRIPTED_KEY"
stream_max_retries = 0
`, modelURL)
		if err := os.WriteFile(filepath.Join(home, "config.toml"), config, 0o600); err != nil {
			t.Fatal(err)
		}
		p.Setenv("CODEX_HOME", home)
		p.Setenv("SCRIPTED_KEY", rig.Canary)
	}}
}

func TestCodex(t *testing.T) { testRealCLI(t, realCodex(t)) }

func TestHooksOfCodex(t *testing.T) { testRealHooks(t, realCodex(t)) }

func TestCodexActsAndClaudeReviews(t *testing.T) {
	p, actor := newClaudeProject(t), startModel(t)
	sandbox.Program(t, "codex")
	realCodex(t).signIn(p.Project, actor.URL)
	// The reviewer reads the file, and approves only the actor's second try.
	actor.SetScript(func(r testmodel.Request) testmodel.Reply {
		switch {
		case r.History[len(r.History)-1].Role == testmodel.ToolResult:
			return testmodel.Reply{Text: "written"}
		case r.Said(testmodel.User, "a draft will not do") && r.Said(testmodel.Assistant, "written"):
			return testmodel.Reply{Shell: "echo final > work.txt"}
		}
		return testmodel.Reply{Shell: "echo draft > work.txt"}
	})
	p.model.SetScript(func(r testmodel.Request) testmodel.Reply {
		switch {
		case r.Said(testmodel.ToolResult, "final"):
			return approve(r)
		case r.Said(testmodel.ToolResult, "draft"):
			return testmodel.Reply{Call: &testmodel.Call{Name: "StructuredOutput", Arguments: []byte(`{"done":false,"notes":"a draft will not do"}`)}}
		}
		return testmodel.Reply{Shell: "cat work.txt"}
	})
	run := p.finished(p.Run("exec", "--json", "-f", "rlar", "-a", "actor=codex", "-a", "reviewer=claude", "-p", "rounds=2", "write work.txt"), 0)

	if ended := run.ended(); ended.Value != "approved" || p.Read("work.txt") != "final\n" {
		t.Errorf("ended %+v with %q; want the second try approved", ended, p.Read("work.txt"))
	}
	want := actor.Tokens().Output + p.model.Tokens().Output
	if !slices.ContainsFunc(run.records, func(l claudeLine) bool { return l.Event == "usage" && l.OutputTokens == want }) {
		t.Errorf("the epic does not count the models' %d output tokens: %+v", want, run.records)
	}
}
