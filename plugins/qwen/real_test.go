package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/plugintest"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

// userSettings have providers, which outrank qwen's variables and arguments.
const userSettings = `{"$version":4,"env":{"MINE":"the-users"},"security":{"auth":{"selectedType":"openai"}},"model":{"name":"one"},
"modelProviders":{"openai":[{"id":"one","baseUrl":"%s/v1","envKey":"MINE"},{"id":"two","name":"Second","baseUrl":"%[1]s/v1","envKey":"MINE"}]}}`

// It starts qwen three times, so CI leaves it out.
func TestQuirks(t *testing.T) {
	t.Parallel()
	program, home := sandbox.Extra(t, "qwen"), sandbox.TempDir(t)
	model, err := testmodel.Start()
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	file, own := filepath.Join(home, "settings.json"), fmt.Sprintf(userSettings, model.URL)
	if err := os.WriteFile(file, []byte(own), 0o600); err != nil {
		t.Fatal(err)
	}
	config := plugintest.Config{
		Adapter: plugintest.Build(t, "."), Program: program, Sessions: manifest.Sessions, Env: append(sandbox.Env(t), "QWEN_HOME="+home),
		Spec: plugin.Spec{Name: "qwen", Workdir: sandbox.TempDir(t), Home: home},
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	session := plugintest.Open(t, config)
	defer func() { session.Close() }()
	resume := func() {
		config.Spec.Resume = session.ID()
		session.Close()
		session = plugintest.Open(t, config)
	}
	turn := func(prompt, key, name string, answers int64) (got plugintest.Result, body string) {
		t.Helper()
		got = session.Turn(ctx, plugin.Turn{Prompt: prompt})
		want := []plugin.Usage{{Model: name, Input: answers * testmodel.InputTokens, Output: answers * testmodel.OutputTokens}}
		if got.Err != nil || !slices.Equal(got.Usage, want) {
			t.Fatalf("%s: error %v and usage %+v, want %+v", prompt, got.Err, got.Usage, want)
		}
		requests := model.Requests()
		last := requests[len(requests)-1]
		if last.Key != key || last.Model != name {
			t.Errorf("%s: the request has the key %q and the model %q", prompt, last.Key, last.Model)
		}
		return got, string(last.Body)
	}
	turn("/help SAY<<heard>>", "the-users", "one", 1)

	got, _ := turn(`CALL<<agent {"description":"look round","prompt":"RUN\u003c\u003ctrue\u003e\u003e","run_in_background":false}>>`, "the-users", "one", 4)
	var kinds []plugin.EventKind
	for _, event := range got.Events {
		if event.Whose != "" || event.Kind == plugin.Text {
			kinds = append(kinds, event.Kind)
		}
	}
	if !slices.Equal(kinds, []plugin.EventKind{plugin.Subagent, plugin.Tool, plugin.SubagentEnds, plugin.Text}) {
		t.Errorf("the events are %+v", got.Events)
	}
	spans, _, err := session.Trace(ctx)
	if outline := plugintest.Outline(spans); err != nil || !strings.Contains(outline, "subagent general-purpose RUN<<true>>") {
		t.Errorf("error %v; want the sub-agent in the trace:\n%s", err, outline)
	}

	config.Spec.Model = "two"
	resume()
	turn("SAY<<switched>>", "the-users", "two", 1)

	config.Spec.Endpoint, config.Spec.Model, config.Spec.Effort = plugin.Endpoint{URL: model.URL, Token: "the-endpoints"}, "one", "high"
	resume()
	if _, body := turn("SAY<<moved>>", "the-endpoints", "one", 1); !strings.Contains(body, `effort":"high"`) {
		t.Error("the request has no effort")
	}
	if now, _ := os.ReadFile(file); string(now) != own {
		t.Errorf("settings.json has become:\n%s", now)
	}
}
