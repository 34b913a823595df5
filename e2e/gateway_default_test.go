package e2e

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/e2e/internal/vendormock"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

// payersOf returns the hosts that were asked for an answer, each with its credential.
func payersOf(requests []vendormock.Request) (payers []string) {
	for _, r := range requests {
		if r.Method != http.MethodPost || !strings.HasSuffix(r.Path, "/messages") && !strings.HasSuffix(r.Path, "/responses") {
			continue
		}
		key := keyIn(r)
		if strings.Contains(key, vendormock.Mark) {
			key = "the sign-in"
		}
		payers = append(payers, r.Host+" "+key)
	}
	return slices.Compact(payers)
}

// Each case has what the bare CLI does, which @local shows. CI runs that only under `make test-clis`.
func TestOnRealCLIsTheSameAccountPaysAsGoingDirect(t *testing.T) {
	t.Parallel()
	const company = "llm.example.test"
	for name, c := range map[string]struct {
		cli   string
		setUp func(mockedUser)
		want  string
	}{
		"claude prefers a key to its sign-in": {"claude", func(u mockedUser) { u.vendor.SignInClaude(u.Home, "") }, "api.anthropic.com " + rig.Canary},
		"claude's settings name the server": {"claude", func(u mockedUser) {
			u.Setenv("ANTHROPIC_BASE_URL", "https://outranked.example.test")
			u.writeHome(".claude/settings.json", `{"env": {"ANTHROPIC_BASE_URL": "https://`+company+`/team"}}`)
		}, company + " " + rig.Canary},
		"claude's settings name another key": {"claude", func(u mockedUser) {
			u.writeHome(".claude/settings.json", `{"env": {"ANTHROPIC_API_KEY": "from-settings"}}`)
		}, "api.anthropic.com from-settings"},
		"claude's settings name the proxy": {"claude", func(u mockedUser) {
			u.writeHome(".claude/settings.json", `{"env": {"https_proxy": "`+u.Getenv("HTTPS_PROXY")+`"}}`)
			u.Setenv("HTTPS_PROXY", "")
		}, "api.anthropic.com " + rig.Canary},
		"codex prefers its sign-in to a key": {"codex", func(u mockedUser) { u.vendor.SignInCodex(filepath.Join(u.Home, ".codex")) }, "chatgpt.com the sign-in"},
		"codex's settings name the server": {"codex", func(u mockedUser) {
			u.vendor.SignInCodex(filepath.Join(u.Home, ".codex"))
			u.writeHome(".codex/config.toml", `model_provider = "team"
model_providers.team = {name = "team", base_url = "https://`+company+`/team/v1", env_key = "OPENAI_API_KEY"}`)
		}, company + " " + rig.Canary},
	} {
		for _, account := range []string{"", "@local"} {
			t.Run(name+account, func(t *testing.T) {
				if account != "" {
					sandbox.Extra(t, c.cli)
				}
				t.Parallel()
				u := newMockedUser(t, c.cli)
				u.vendor.Handle(company+"/team/v1/", u.vendor.Model.ServeHTTP)
				u.Setenv(shellKeys[c.cli].key, rig.Canary)
				c.setUp(u)
				prompt := "SAY<<hello>>"
				if account == "" {
					prompt = "RUN<<env > seen.txt>>" // which the rig searches for the key
				}
				_, requests := u.ask(c.cli+account, prompt)
				if got := payersOf(requests); !slices.Equal(got, []string{c.want}) {
					t.Errorf("%q paid, want %q", got, c.want)
				}
				if account == "" && !strings.Contains(u.Read("seen.txt"), "HOME=") {
					t.Error("the agent did not list its variables")
				}
			})
		}
	}
}

// Bare claude waits out such a limit and goes on from the same request. Ending its turn would send the whole prompt again.
func TestAShortLimitIsLeftToTheCLI(t *testing.T) {
	t.Parallel()
	u := newMockedUser(t, "claude")
	u.Setenv("ANTHROPIC_API_KEY", rig.Canary)
	var limits atomic.Int32
	u.vendor.Model.SetScript(func(r testmodel.Request) testmodel.Reply {
		if r.Said(testmodel.ToolResult, "ran") && limits.Add(1) == 1 {
			return limited(11)
		}
		return testmodel.Obey(r)
	})
	answer, _ := u.ask("claude", "RUN<<echo ran | tee -a count.txt>> SAY<<done>>")
	if asked := len(u.vendor.Model.Requests()); answer != "done" || asked != 3 || u.Read("count.txt") != "ran\n" {
		t.Errorf("the answer is %q after %d requests, and the command wrote %q; want one request repeated", answer, asked, u.Read("count.txt"))
	}
}
