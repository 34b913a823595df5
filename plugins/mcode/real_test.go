package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/conformance"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/plugintest"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	conformance.Test(t, conformance.Subject{Program: sandbox.Extra(t, "mcode"), Adapter: plugintest.Build(t, ".")})
}

// realStage has the real mcode talk to a scripted model, as it does behind the gateway.
func realStage(t *testing.T) (plugintest.Config, *testmodel.Server) {
	t.Parallel()
	config := plugintest.Config{Program: sandbox.Extra(t, "mcode"), Adapter: plugintest.Build(t, ".")}
	model, err := testmodel.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(model.Close)
	config.Spec = plugin.Spec{Name: "mcode", Workdir: sandbox.TempDir(t), Home: sandbox.TempDir(t), Endpoint: plugin.Endpoint{URL: model.URL, Token: "made-up"}}
	config.Env = append(sandbox.Env(t), "MINIMAX_DATA_DIR="+config.Spec.Home)
	return config, model
}

func TestRealModelAndEffort(t *testing.T) {
	config, model := realStage(t)
	// Under an account, this must not outrank the endpoint.
	own := `{defaultModel: "custom_provider:mine/other", custom_provider: {mine: {options: {baseURL: "http://127.0.0.1:1", apiKey: own}, models: {other: {}}}}}`
	if err := os.WriteFile(filepath.Join(config.Spec.Home, "config.yaml"), []byte(own), 0o600); err != nil {
		t.Fatal(err)
	}
	config.Spec.Model, config.Spec.Effort = "minimax/MiniMax-M4", "low"
	got := plugintest.Open(t, config).Turn(t.Context(), plugin.Turn{Prompt: "SAY<<hello>>"})
	if got.Answer.Text != "hello" || len(got.Usage) != 1 || got.Usage[0].Model != "MiniMax-M4" {
		t.Fatalf("got %+v", got)
	}
	chosen := func(r testmodel.Request) bool {
		return r.Model == "MiniMax-M4" && strings.Contains(string(r.Body), `"effort":"low"`)
	}
	if !slices.ContainsFunc(model.Requests(), chosen) {
		t.Error("no request had that model and effort")
	}
	config.Spec.Model = "custom_provider:mine/other"
	got = plugintest.Open(t, config).Turn(t.Context(), plugin.Turn{Prompt: "SAY<<hello>>"})
	if failure.KindOf(got.Err) != failure.Retired || !strings.Contains(got.Err.Error(), "minimax/MiniMax-M4") {
		t.Errorf("got %v, want the list of models", got.Err)
	}
}

func TestRealResumeInAnotherFolder(t *testing.T) {
	config, _ := realStage(t)
	session := plugintest.Open(t, config)
	if got := session.Turn(t.Context(), plugin.Turn{Prompt: "SAY<<hello>>"}); got.Err != nil {
		t.Fatal(got.Err)
	}
	config.Spec.Resume, config.Spec.Workdir = session.ID(), sandbox.TempDir(t)
	if got := plugintest.Open(t, config).Turn(t.Context(), plugin.Turn{Prompt: "SAY<<hello>>"}); failure.KindOf(got.Err) != failure.Unsupported {
		t.Errorf("got %v", got.Err)
	}
}

func TestRealSignedOut(t *testing.T) {
	config, _ := realStage(t)
	config.Spec.Endpoint = plugin.Endpoint{}
	if got := plugintest.Open(t, config).Turn(t.Context(), plugin.Turn{Prompt: "SAY<<hello>>"}); failure.KindOf(got.Err) != failure.Refused {
		t.Errorf("got %v", got.Err)
	}
}
