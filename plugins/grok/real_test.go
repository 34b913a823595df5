package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/host/client"
	"hmz.local/sdk/plugin/plugintest"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

// listing has a model that grok knows, and one that takes an effort.
const listing = `{"data":[{"id":"grok-4.6"},{"id":"thinker","supportsReasoningEffort":true}]}`

func TestQuirks(t *testing.T) {
	t.Parallel()
	program, home, model := sandbox.Extra(t, "grok"), sandbox.TempDir(t), &testmodel.Model{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/models" {
			fmt.Fprint(w, listing)
		} else {
			model.ServeHTTP(w, r)
		}
	}))
	defer server.Close()
	file, own := filepath.Join(home, "config.toml"), "[models]\ndefault = \"thinker\"\n\n"+manifest.Seeds["home/config.toml"]
	if err := os.WriteFile(file, []byte(own), 0o600); err != nil {
		t.Fatal(err)
	}
	config := plugintest.Config{
		Adapter: plugintest.Build(t, "."), Program: program, Sessions: manifest.Sessions, Env: append(sandbox.Env(t), "GROK_HOME="+home),
		Spec: plugin.Spec{
			Name: "grok", Model: "grok-4.6", Workdir: sandbox.TempDir(t), Home: home, Endpoint: plugin.Endpoint{URL: server.URL, Token: "the-endpoints"},
		},
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	names, err := client.Models(ctx, manifest.Catalog, append(sandbox.Env(t), apiKey+"=made-up", modelsURL+"="+server.URL+"/v1"), program)
	if !slices.Equal(names, []string{"grok-4.6", "thinker"}) {
		t.Errorf("the models are %q, %v", names, err)
	}

	session := plugintest.Open(t, config)
	turn := func(prompt string) plugintest.Result { return session.Turn(ctx, plugin.Turn{Prompt: prompt}) }
	wantEvent := func(got plugintest.Result, kind plugin.EventKind, words string) {
		t.Helper()
		if !slices.ContainsFunc(got.Events, func(e plugin.Event) bool { return e.Kind == kind && strings.Contains(e.Text, words) }) {
			t.Errorf("no %s event with %q in %+v", kind, words, got)
		}
	}
	wantEvent(turn("/context SAY<<heard>>"), plugin.Text, "heard")

	got := turn(`CALL<<spawn_subagent {"description":"look round","prompt":"hello","background":false}>>`)
	wantEvent(got, plugin.Subagent, "general-purpose look round")
	wantEvent(got, plugin.SubagentEnds, "general-purpose look round")
	if want := []plugin.Usage{{Model: "grok-4.6", Input: 3 * testmodel.InputTokens, Output: 3 * testmodel.OutputTokens}}; !slices.Equal(got.Usage, want) {
		t.Errorf("usage %+v, want %+v", got.Usage, want)
	}

	got = turn("FAIL<<429 slow down>>")
	wantEvent(got, plugin.Notice, "Too Many Requests")
	if failure.KindOf(got.Err) != failure.Throttled {
		t.Errorf("got %v, want it throttled", got.Err)
	}

	config.Spec.Resume, config.Spec.Model, config.Spec.Effort = session.ID(), "thinker", "low"
	session.Close()
	session = plugintest.Open(t, config)
	defer session.Close()
	wantEvent(turn("SAY<<moved>>"), plugin.Text, "moved")
	requests := model.Requests()
	if last := requests[len(requests)-1]; last.Model != "thinker" || !strings.Contains(string(last.Body), `effort":"low"`) {
		t.Errorf("the last request is for %q, and ends %s", last.Model, last.Body[len(last.Body)-200:])
	}
	for _, r := range requests {
		if r.Path != "/v1/chat/completions" || r.Key != "the-endpoints" {
			t.Errorf("a request to %s has the key %q", r.Path, r.Key)
		}
	}
	if now, _ := os.ReadFile(file); string(now) != own {
		t.Errorf("config.toml has become:\n%s", now)
	}
}

func TestOwnServersAreRefused(t *testing.T) {
	for config, refused := range map[string]bool{
		"[endpoints]\nmodels_base_url = 'u'":          true,
		`endpoints = {"xai_api_base_url"="u"}`:        true,
		"[model.mine]\r\n  base_url = 'u'\r\n":        true,
		"model.grok.api_key = 'k'":                    true,
		"[model.mine]\n# api_key = 'k'\ntop_p = 0.9":  false,
		"[endpoints]\nfeedback_base_url = 'u'":        false,
		"[mcp_servers.x]\nenv = {MY_API_KEY = 'key'}": false,
	} {
		home := t.TempDir()
		if err := os.WriteFile(filepath.Join(home, "config.toml"), []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := manifest.CheckRivals(home); (err != nil) != refused {
			t.Errorf("%q: got %v", config, err)
		}
	}
}
