package gateway

import (
	"bufio"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/testmodel"
)

func gzipped(text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

func TestEveryDialectIsMetered(t *testing.T) {
	for dialect := range answerPaths {
		model := new(testmodel.Model)
		s := newStage(t, dialect, model.ServeHTTP)
		s.ask(`{"model":"m"}`)
		s.ask(`{"model":"m","stream":true}`)
		s.ask(gzipped(`{"model":"m","stream":true}`), "Content-Encoding", "gzip")
		s.send("POST /v1/messages/count_tokens", `{"model":"m"}`)
		s.wantSpent(plugin.Usage{Model: "m", Input: 3 * testmodel.InputTokens, Output: 3 * testmodel.OutputTokens})
		for _, r := range model.Requests() {
			if asks := strings.Contains(string(r.Body), `"stream_options":{"include_usage":true}`); asks != (r.Stream && dialect == plugin.ChatCompletions) {
				t.Errorf("%s: the server got %s", dialect, r.Body)
			}
		}
	}
}

func TestCachedTokensAreCountedOnce(t *testing.T) {
	long := strings.Repeat(`{"text":"\"usage\":{\"output_tokens\":999}"},`, 5000) + `{"usage":{"output_tokens":999}}`
	for body, dialect := range map[string]plugin.Dialect{
		`{"content":[` + long + `],"usage":{"input_tokens":10,"cache_read_input_tokens":20,"output_tokens":5}}`:                                               plugin.AnthropicMessages,
		`data: {"response":{"output":[` + long + `],"error":null,"usage":{"input_tokens":30,"input_tokens_details":{"cached_tokens":20},"output_tokens":5}}}`: plugin.OpenAIResponses,
		"{\n \"usage\": {\"prompt_tokens\":30,\n\"prompt_tokens_details\":{\"cached_tokens\":20},\"completion_tokens\":5}\n}":                                 plugin.ChatCompletions,
		": {\r\n\r\ndata:{\"usage\":\r\ndata: {\"prompt_tokens\":30,\"prompt_cache_hit_tokens\":20,\"completion_tokens\":5}}\r\n\r\n":                         plugin.ChatCompletions,
		"data: {\"cut\n\n" + `data: {"choices":[{"usage":{"prompt_tokens":30,"cached_tokens":20,"completion_tokens":5}}]}`:                                    plugin.ChatCompletions,
	} {
		s := newStage(t, dialect, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			say(w, gzipped(body))
		})
		if got := s.ask(`{"model":"m"}`); got.body != body || got.header.Get("Content-Encoding") != "" {
			t.Errorf("the answer became %.200q", got.body)
		}
		s.wantSpent(plugin.Usage{Model: "m", Input: 10, CacheRead: 20, Output: 5})
	}
}

func TestAStreamIsPassedAndMeteredAsItComes(t *testing.T) {
	const first = `data: {"type":"message_start","message":{"model":"m","usage":{"input_tokens":7,"output_tokens":1}}}` + "\n"
	cut := make(chan struct{})
	s := newStage(t, plugin.AnthropicMessages, func(w http.ResponseWriter, _ *http.Request) {
		say(w, first)
		<-cut
		panic(http.ErrAbortHandler)
	})
	answer := s.begin("POST /v1/messages", "{}")
	defer answer.Body.Close()
	stream := bufio.NewReader(answer.Body)
	if line, err := stream.ReadString('\n'); line != first {
		t.Errorf("read %q, %v", line, err)
	}
	s.wantSpent(plugin.Usage{Model: "m", Input: 7, Output: 1})
	close(cut)
	if _, err := io.ReadAll(stream); err == nil {
		t.Error("the cut stream looks whole")
	}
}

func TestAnAnswerWithNoCountIsReported(t *testing.T) {
	s := newStage(t, plugin.ChatCompletions, func(w http.ResponseWriter, _ *http.Request) { say(w, `data: {"usage":null}`) })
	s.ask("{}")
	s.send("GET /v1/models", "")
	if s.close(); s.uncounted != 1 || len(s.spent) > 0 {
		t.Errorf("%d answers were uncounted, and %v spent", s.uncounted, s.spent)
	}
}

func anyJSON(depth int) *rapid.Generator[any] {
	text := rapid.Custom(func(t *rapid.T) any {
		return strings.Repeat(rapid.StringOf(rapid.RuneFrom([]rune("a\"\\{}[]\n<é"))).Draw(t, "text"), rapid.SampledFrom([]int{1, 700}).Draw(t, "times"))
	})
	if depth == 0 {
		return rapid.OneOf(text, rapid.Int().AsAny())
	}
	inner := anyJSON(depth - 1)
	return rapid.OneOf(text, rapid.SliceOfN(inner, 0, 5).AsAny(), rapid.MapOfN(rapid.StringN(0, 3, -1), inner, 0, 4).AsAny())
}

func TestAnOutlineKeepsTheCount(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		event, _ := json.Marshal(map[string]any{"response": map[string]any{
			"a": anyJSON(3).Draw(t, "before"), "usage": map[string]int{"output_tokens": 42}, "z": anyJSON(2).Draw(t, "after"),
		}})
		found := 0
		o := outliner{found: func(outline []byte) {
			var r report
			if err := json.Unmarshal(outline, &r); err != nil || string(*r.Response.Usage) != `{"output_tokens":42}` || len(outline) > 3*partLimit {
				t.Fatalf("%v in %s", err, outline)
			}
			found++
		}}
		o.read(fmt.Appendf(nil, "event: e\ndata: %s\n\ndata: %[1]s\n\ndata: [DONE]\n\n", event))
		if found != 2 {
			t.Fatalf("found %d objects, want 2", found)
		}
	})
}

func TestMaskingDoesNotDependOnThePieces(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOf(rapid.StringOf(rapid.RuneFrom([]rune("ab")))).Draw(t, "pieces")
		var got strings.Builder
		m := maskWriter{to: &got, secrets: [][]byte{[]byte("abab")}}
		for _, piece := range pieces {
			m.write([]byte(piece))
		}
		m.finish()
		if want := strings.ReplaceAll(strings.Join(pieces, ""), "abab", "****"); got.String() != want {
			t.Fatalf("got %q, want %q", &got, want)
		}
	})
}
