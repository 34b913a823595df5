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

// The stand-in gives the replies that the real mcode does not give for the scripted model.
func TestMain(m *testing.M) {
	acptest.Main(m, acptest.CLI{
		Words: []string{"acp"}, HTTP: "acp", Resume: true, Fork: true,
		Elsewhere: "Invalid params: Requested cwd does not match the persisted session workspace",
		Models:    []string{"minimax/M#thinking", "minimax/uncounted"},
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

	t.Run("tokens", func(t *testing.T) {
		config, _ := acptest.Stage(t, subject)
		config.Spec.Model = "minimax/M#thinking"
		got := plugintest.Open(t, config).Turn(t.Context(), hello)
		want := plugin.Usage{Model: "served", Input: 970, Output: 100, Reasoning: 5, CacheRead: 20, CacheWrite: 10}
		if got.Answer.Text != "hello" || !slices.Equal(got.Usage, []plugin.Usage{want}) {
			t.Errorf("got %+v", got)
		}
	})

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
