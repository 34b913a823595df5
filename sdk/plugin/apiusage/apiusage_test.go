package apiusage

import (
	"encoding/json"
	"slices"
	"testing"

	"hmz.local/sdk/plugin"
)

func TestRead(t *testing.T) {
	for name, c := range map[string]struct {
		dialect plugin.Dialect
		objects []string
		want    []plugin.Usage
	}{
		"the end of a stream adds to its start": {plugin.AnthropicMessages, []string{
			`{"input_tokens":5,"output_tokens":1,"cache_creation_input_tokens":30,"cache_creation":{"ephemeral_1h_input_tokens":20,"ephemeral_5m_input_tokens":10},"service_tier":"priority"}`,
			`{"output_tokens":9,"speed":"fast","inference_geo":"us","server_tool_use":{"web_search_requests":2,"web_fetch_requests":1}}`,
		}, []plugin.Usage{{Model: "m", Input: 5, Output: 9, CacheWrite: 30, CacheWriteHour: 20, Searches: 2, Prompt: 35, Tier: "fast", Region: "us"}}},
		"iterations that come twice count once": {plugin.AnthropicMessages, slices.Repeat([]string{
			`{"input_tokens":5,"speed":"fast","iterations":[{"type":"message","input_tokens":5},
				{"type":"advisor_message","model":"big","input_tokens":70,"output_tokens":8},{"type":"compaction","input_tokens":9000}]}`,
		}, 2), []plugin.Usage{
			{Model: "m", Input: 5, Prompt: 5, Tier: "fast"}, {Model: "big", Input: 70, Output: 8, Prompt: 70}, {Model: "m", Input: 9000, Prompt: 9000, Tier: "fast"},
		}},
		"an unknown iteration is counted and named": {plugin.AnthropicMessages, []string{
			`{"iterations":[{"type":"second_opinion","output_tokens":4}]}`,
		}, []plugin.Usage{{Model: "m", Output: 4}, {Model: "m", Unknown: "iterations.second_opinion"}}},
		"only what is set is unknown": {plugin.OpenAIResponses, []string{
			`{"input_tokens":30,"input_tokens_details":{"cached_tokens":20,"audio_tokens":0,"video_tokens":3},"credit":null,"notes":[],"output_tokens":"9"}`,
		}, []plugin.Usage{
			{Model: "m", Input: 10, CacheRead: 20, Prompt: 30}, {Model: "m", Unknown: "input_tokens_details.video_tokens"}, {Model: "m", Unknown: "output_tokens"},
		}},
		"a count out of range is named": {plugin.ChatCompletions, []string{`{"prompt_tokens":-4,"completion_tokens":1e30}`}, []plugin.Usage{
			{Model: "m", Unknown: "completion_tokens"}, {Model: "m", Unknown: "prompt_tokens"},
		}},
		"Google counts thoughts and tools apart": {"generate-content", []string{
			`{"promptTokenCount":30,"toolUsePromptTokenCount":2,"cachedContentTokenCount":20,"candidatesTokenCount":5,"thoughtsTokenCount":4,"promptTokensDetails":[{"tokenCount":30}]}`,
		}, []plugin.Usage{{Model: "m", Input: 12, CacheRead: 20, Output: 9, Reasoning: 4, Prompt: 32}}},
	} {
		answer := Answer{Dialect: c.dialect, Model: "m"}
		for _, object := range c.objects {
			answer.Read(json.RawMessage(object))
		}
		if got := answer.Usage(); !slices.Equal(got, c.want) {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, c.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(`{"input_tokens":5,"cache_creation":{"ephemeral_1h_input_tokens":2},"x":[1],"iterations":[{"type":"compaction","cached_tokens":9,"iterations":[3]}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		answer := Answer{Dialect: plugin.OpenAIResponses}
		answer.Read(text)
		once := answer.Usage()
		for _, u := range once {
			if min(u.Input, u.Output, u.CacheRead, u.CacheWriteHour, u.Searches) < 0 || u.CacheWriteHour > u.CacheWrite {
				t.Errorf("%s gave %+v", text, u)
			}
		}
		answer.Read(text)
		if twice := answer.Usage(); !slices.Equal(once, twice) {
			t.Errorf("%s gave %+v, and read again %+v", text, once, twice)
		}
	})
}
