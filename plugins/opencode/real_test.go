package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/conformance"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/plugintest"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

// Each turn starts opencode twice, which is too slow for CI. That runs its e2e tests.
func TestConformance(t *testing.T) {
	conformance.Test(t, conformance.Subject{Program: sandbox.Extra(t, "opencode"), Adapter: plugintest.Build(t, ".")})
}

func TestSubagentsCountAndAConversationMoves(t *testing.T) {
	config := plugintest.Config{Program: sandbox.Extra(t, "opencode"), Adapter: plugintest.Build(t, "."), Sessions: cli.Manifest(manifest).Sessions}
	model, err := testmodel.Start()
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	config.Spec = plugin.Spec{Name: "opencode", Model: "mock-1", Workdir: sandbox.TempDir(t), Endpoint: plugin.Endpoint{URL: model.URL, Token: "made-up"}}
	newHome := func() string {
		data := sandbox.TempDir(t)
		config.Env, config.Spec.Home = append(sandbox.Env(t), "XDG_DATA_HOME="+data), filepath.Join(data, "opencode")
		return filepath.Join(config.Spec.Home, "hmz-exports")
	}
	wantRequests := func(got plugintest.Result, requests int64) {
		t.Helper()
		if got.Err != nil || len(got.Usage) != 1 || got.Usage[0].Input != requests*testmodel.InputTokens {
			t.Fatalf("got %+v, %v; want the tokens of %d requests", got.Usage, got.Err, requests)
		}
	}

	exports := newHome()
	first := plugintest.Open(t, config)
	wantRequests(first.Turn(t.Context(), plugin.Turn{Prompt: `CALL<<task {"description":"d","prompt":"look","subagent_type":"general"}>> SAY<<marmalade>>`}), 3)
	if spans, _, err := first.Trace(t.Context()); !slices.ContainsFunc(spans, func(s plugin.Span) bool { return s.Kind == plugin.SpanSubagent }) {
		t.Errorf("no sub-agent in the trace: %v\n%s", err, plugintest.Outline(spans))
	}
	first.Close()

	config.Spec.Resume = first.ID()
	if err := os.CopyFS(newHome(), os.DirFS(exports)); err != nil { // as hmz does for another account
		t.Fatal(err)
	}
	wantRequests(plugintest.Open(t, config).Turn(t.Context(), plugin.Turn{Prompt: "SAY<<moved>>"}), 1)
	if requests := model.Requests(); !requests[len(requests)-1].Said(testmodel.Assistant, "marmalade") {
		t.Error("the other store did not get the history")
	}

	config.Spec.Workdir = sandbox.TempDir(t)
	if got := plugintest.Open(t, config).Turn(t.Context(), plugin.Turn{Prompt: "SAY<<astray>>"}); failure.KindOf(got.Err) != failure.Unsupported {
		t.Errorf("in another folder: %+v", got)
	}
}
