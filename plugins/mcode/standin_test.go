package main

import (
	"slices"
	"strings"
	"testing"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/acp/acptest"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/plugintest"
	"hmz.local/sdk/plugin/testmodel"
)

// The stand-in follows packages/tui/src/acp of github.com/MiniMax-AI/minimax-code.
func TestMain(m *testing.M) {
	acptest.Main(m, acptest.CLI{
		Words: []string{"acp"}, HTTP: "acp", Resume: true, Fork: true,
		Elsewhere: "Invalid params: Requested cwd does not match the persisted session workspace",
		Models:    []string{"m:minimax:M:v:thinking", "m:minimax:M:v:", "m:custom_provider%3Amine:org%2Fbig%20(2):u", "m:minimax:uncounted:u"},
		Efforts:   []string{"low", "max"},
		Reply: func(model string, used testmodel.Tokens) any {
			if strings.Contains(model, "uncounted") {
				return object{"stopReason": "end_turn"}
			}
			return object{
				"stopReason": "end_turn",
				"usage":      object{"inputTokens": used.Input - 30, "outputTokens": used.Output, "thoughtTokens": 5, "cachedReadTokens": 20, "cachedWriteTokens": 10},
				"_meta":      object{"minimax-code/turn": object{"model": object{"providerId": "minimax", "modelId": "served"}}},
			}
		},
	})
}

func TestOnTheStandIn(t *testing.T) {
	subject, hello := acptest.Subject(t, "."), plugin.Turn{Prompt: "/help SAY<<hello>>"}

	for name, value := range map[string]string{
		"minimax/M#": "m:minimax:M:v:", "m:minimax:M:v:thinking": "m:minimax:M:v:thinking",
		"custom_provider:mine/org/big (2)": "m:custom_provider%3Amine:org%2Fbig%20(2):u",
	} {
		t.Run("model", func(t *testing.T) {
			config, model := acptest.Stage(t, subject)
			config.Spec.Model, config.Spec.Effort = name, "max"
			got := plugintest.Open(t, config).Turn(t.Context(), hello)
			want := plugin.Usage{Model: "served", Input: 970, Output: 100, Reasoning: 5, CacheRead: 20, CacheWrite: 10}
			if got.Answer.Text != "hello" || !slices.Equal(got.Usage, []plugin.Usage{want}) {
				t.Fatalf("%s: got %+v", name, got)
			}
			if asked := model.Requests()[0]; asked.Model != value || !strings.Contains(string(asked.Body), `"reasoning_effort":"max"`) {
				t.Errorf("%s: the model got %s", name, asked.Body)
			}
		})
	}

	t.Run("no tokens, and another folder", func(t *testing.T) {
		config, _ := acptest.Stage(t, subject)
		config.Spec.Model = "minimax/uncounted"
		session := plugintest.Open(t, config)
		got := session.Turn(t.Context(), hello)
		if got.Err != nil || !slices.ContainsFunc(got.Events, func(e plugin.Event) bool { return e.Kind == plugin.Notice }) {
			t.Errorf("got %+v; want a notice", got)
		}
		config.Spec.Resume, config.Spec.Workdir = session.ID(), t.TempDir()
		if got = plugintest.Open(t, config).Turn(t.Context(), hello); failure.KindOf(got.Err) != failure.Unsupported {
			t.Errorf("in another folder: got %v", got.Err)
		}
	})
}
