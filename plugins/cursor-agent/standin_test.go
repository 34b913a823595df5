package main

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/acp/acptest"
	"hmz.local/sdk/plugin/conformance"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/jsonrpc"
	"hmz.local/sdk/plugin/plugintest"
)

// The stand-in follows cursor.com/docs/cli/acp and /docs/cli/reference/parameters.
func TestMain(m *testing.M) {
	acptest.Main(m, acptest.CLI{
		Words: []string{"--force", "--sandbox", "disabled", "acp"}, Yolo: "--force",
		Tools: []acptest.Tool{extension("ask_question", `{"required":["questions"],"properties":{"questions":{"items":
			{"required":["id","prompt"],"properties":{"id":{},"prompt":{},"options":{"items":
			{"required":["id","label"],"properties":{"id":{},"label":{}}}}}}}}}`), extension("create_plan", `{}`)},
	})
}

// extension makes a request of its arguments. The model hears the reply, with labels for the suite's ids.
func extension(name, schema string) acptest.Tool {
	return acptest.Tool{Name: name, Schema: schema, Call: func(ctx context.Context, client *jsonrpc.Peer, arguments json.RawMessage) (string, error) {
		var reply json.RawMessage
		err := client.Call(ctx, "cursor/"+name, arguments, &reply)
		return strings.ReplaceAll(string(reply), `["id_`, `["label_`), err
	}}
}

func TestOnTheStandIn(t *testing.T) {
	subject := acptest.Subject(t, ".")
	t.Run("conformance", func(t *testing.T) { conformance.Test(t, subject) })

	t.Run("requests", func(t *testing.T) {
		const ask = `CALL<<ask_question {"questions":[{"id":"q","prompt":"Which?","allowMultiple":true,
			"options":[{"id":"r","label":"Red"},{"id":"b","label":"Blue, dark"},{"id":"g","label":"Green"}]}]}>>`
		config, _ := acptest.Stage(t, subject)
		words := make(chan string, 1)
		config.Answer = func(plugin.Question) string { return <-words }
		session := plugintest.Open(t, config)
		for _, test := range []struct{ prompt, words, want string }{
			{ask, "Blue, dark", `{"outcome":{"outcome":"answered","answers":[{"questionId":"q","selectedOptionIds":["b"]}]}}`},
			{ask, "red, green", `"selectedOptionIds":["r","g"]`},
			{ask, "red, or none", `"skipped","reason":"The person answered in words:\nWhich? red, or none"`},
			{ask, "", `"skipped","reason":"Nobody is there`},
			{`CALL<<create_plan {"plan":"Go on."}>>`, "", `{"outcome":{"outcome":"accepted"}}`},
			{"/etc is a folder SAY<<text>>", "", "text"},
		} {
			if test.prompt == ask {
				words <- test.words
			}
			if got := session.Turn(t.Context(), plugin.Turn{Prompt: test.prompt}); !strings.Contains(got.Answer.Text, test.want) {
				t.Errorf("%.20s with %q: got %q, %v; want %s", test.prompt, test.words, got.Answer.Text, got.Err, test.want)
			}
		}
	})

	t.Run("fenced account", func(t *testing.T) {
		config, model := acptest.Stage(t, subject)
		config.Spec.Account, config.Spec.Fenced = true, true
		if got := plugintest.Open(t, config).Turn(t.Context(), plugin.Turn{Prompt: "hello"}); failure.KindOf(got.Err) != failure.Refused || len(model.Requests()) > 0 {
			t.Errorf("with no key: got %v, and %d requests", got.Err, len(model.Requests()))
		}
		config.Spec.Variables = []string{keyVar}
		session := plugintest.Open(t, config)
		if got := session.Turn(t.Context(), plugin.Turn{Prompt: "SAY<<hello>>"}); got.Err != nil {
			t.Fatal(got.Err)
		}
		if args := session.Starts()[0].Args; !slices.Equal(args, []string{"--force", "--sandbox", "disabled", "acp"}) {
			t.Errorf("started with %q", args)
		}
	})
}
