package gateway

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"hmz.local/sdk/plugin"
)

func TestTermsAndToolsAreMetered(t *testing.T) {
	const (
		priority = `{"model":"m","service_tier":"priority"}`
		searched = `{"type":"web_search_call","action":{"type":"search"}}`
		opened   = `{"type":"web_search_call","action":{"type":"open_page"}}`
		done     = `{"type":"response.output_item.done","item":`
	)
	for name, c := range map[string]struct {
		dialect plugin.Dialect
		request string
		events  []string
		want    []plugin.Usage
	}{
		"the tier that was asked for": {plugin.OpenAIResponses, priority, []string{
			`{"response":{"service_tier":"auto","usage":{"input_tokens":5}}}`,
		}, []plugin.Usage{{Model: "m", Input: 5, Prompt: 5, Tier: "priority"}}},
		"the tier that was served": {plugin.ChatCompletions, priority, []string{
			`{"service_tier":"default","usage":{"prompt_tokens":5}}`,
		}, []plugin.Usage{{Model: "m", Input: 5, Prompt: 5, Tier: "default"}}},
		"a speed and a prompt that only the end tells": {plugin.AnthropicMessages, priority, []string{
			`{"message":{"usage":{"input_tokens":5,"output_tokens":1}}}`, `{"usage":{"input_tokens":5000,"output_tokens":9,"speed":"fast"}}`,
		}, []plugin.Usage{{Model: "m", Input: 5000, Output: 9, Prompt: 5000, Tier: "fast"}}},
		"a search that the end repeats": {plugin.OpenAIResponses, `{"model":"m"}`, []string{
			done + searched + "}", done + opened + "}", `{"response":{"output":[` + searched + "," + opened + `],"usage":{"input_tokens":5}}}`,
		}, []plugin.Usage{{Model: "m", Input: 5, Prompt: 5, Searches: 1}}},
		"a tool and a field with no price, which has the key in its name": {plugin.OpenAIResponses, `{"model":"m"}`, []string{
			done + `{"type":"file_search_call"}}`, `{"usage":{"` + key + `":1}}`, `{"usage":{"` + key + `":2}}`,
		}, []plugin.Usage{{Model: "m", Unknown: "file_search_call"}, {Model: "m", Unknown: (&lease{Route: Route{Upstream: Upstream{Key: key}}}).mask(key)}}},
	} {
		s := newStage(t, c.dialect, func(w http.ResponseWriter, _ *http.Request) {
			say(w, "data: "+strings.Join(c.events, "\n\ndata: ")+"\n\n")
		})
		s.ask(c.request)
		s.close()
		got := slices.DeleteFunc(s.spent, func(u plugin.Usage) bool { return u.IsEmpty() && u.Unknown == "" })
		if !slices.Equal(got, c.want) || slices.ContainsFunc(got, func(u plugin.Usage) bool { return u.Unknown == key }) {
			t.Errorf("%s: metered %+v, want %+v", name, got, c.want)
		}
	}
}
