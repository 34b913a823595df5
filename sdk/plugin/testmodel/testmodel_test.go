package testmodel

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func post(ctx context.Context, model *Model, path, body string) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(ctx, http.MethodPost, path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer made-up")
	response := httptest.NewRecorder()
	model.ServeHTTP(response, request)
	return response
}

// Each body is the same conversation, and lacks its opening brace.
var dialects = map[string]struct {
	body          string
	whole, stream []string
}{
	"/v1/messages": {
		body: `"model":"m","system":[{"type":"text","text":"be brief"}],"tools":[{"name":"bash","input_schema":{}}],"messages":[
			{"role":"user","content":"go"},
			{"role":"assistant","content":[{"type":"tool_use","name":"bash","input":{}}]},
			{"role":"user","content":[{"type":"tool_result","content":[{"type":"text","text":"out"}]}]}]}`,
		whole: []string{`"thinking":"hmm"`, `"text":"hi"`, `"input":{"command":"ls"}`, `"stop_reason":"tool_use"`, `"output_tokens":100`},
		stream: []string{
			"event: message_start\n", "thinking_delta", "text_delta", `"partial_json":"{\"command\":\"ls\"}"`,
			"event: message_delta\n", `"output_tokens":100`, "event: message_stop\n",
		},
	},
	"/v1/responses": {
		body: `"model":"m","instructions":"be brief","input":[
			{"type":"additional_tools","tools":[{"name":"functions","tools":[{"name":"bash","parameters":{}}]}]},
			{"type":"message","role":"user","content":[{"type":"input_text","text":"go"}]},
			{"type":"function_call","name":"bash","arguments":"{}"},
			{"type":"function_call_output","output":"out"}]}`,
		whole: []string{`"text":"hmm"`, `"text":"hi"`, `"arguments":"{\"command\":\"ls\"}"`, `"type":"function_call"`, `"total_tokens":1100`},
		stream: []string{
			"event: response.created\n", `"text":"hmm"`, `"delta":"hi"`, `"type":"function_call"`,
			"event: response.completed\n", `"total_tokens":1100`,
		},
	},
	"/v1/chat/completions": {
		body: `"model":"m","tools":[{"type":"function","function":{"name":"bash","parameters":{}}}],"messages":[
			{"role":"system","content":"be brief"},
			{"role":"user","content":[{"type":"text","text":"go"}]},
			{"role":"assistant","content":null,"tool_calls":[{"function":{"name":"bash","arguments":"{}"}}]},
			{"role":"tool","content":"out"}]}`,
		whole:  []string{`"finish_reason":"tool_calls"`, `"content":"hi"`, `"reasoning_content":"hmm"`, `"arguments":"{\"command\":\"ls\"}"`, `"completion_tokens":100`},
		stream: []string{`"content":"hi"`, `"name":"bash"`, `"finish_reason":"tool_calls"`, `"completion_tokens":100`, "data: [DONE]\n\n"},
	},
}

func TestDialects(t *testing.T) {
	for path, dialect := range dialects {
		t.Run(path, func(t *testing.T) {
			var model Model
			model.SetScript(func(Request) Reply { return Reply{Reasoning: "hmm", Text: "hi", Shell: "ls"} })
			wantInOrder(t, post(t.Context(), &model, path, "{"+dialect.body).Body.String(), dialect.whole)
			wantInOrder(t, post(t.Context(), &model, path, `{"stream":true,`+dialect.body).Body.String(), dialect.stream)

			empty := json.RawMessage("{}")
			want := Request{
				Path: path, Model: "m", Key: "made-up", System: "be brief", Body: json.RawMessage("{" + dialect.body),
				Tools: []Tool{{Name: "bash", Schema: empty}},
				History: []Message{
					{Role: User, Text: "go"},
					{Role: Assistant, Call: &Call{Name: "bash", Arguments: empty}},
					{Role: ToolResult, Text: "out"},
				},
			}
			if got := model.Requests()[0]; !reflect.DeepEqual(got, want) {
				t.Errorf("request %+v, want %+v", got, want)
			}
			if got := model.Tokens(); got != (Tokens{Input: 2000, Output: 200}) {
				t.Errorf("tokens %+v, want those of two answers", got)
			}
		})
	}
}

func TestUsageIsLaidOverTheAnswers(t *testing.T) {
	for path, names := range map[string]struct{ changed, kept string }{
		"/v1/messages":                     {"output_tokens", "input_tokens"},
		"/v1/responses":                    {"output_tokens", "input_tokens"},
		"/v1/chat/completions":             {"completion_tokens", "prompt_tokens"},
		"/v1beta/models/m:generateContent": {"candidatesTokenCount", "promptTokenCount"},
	} {
		var model Model
		model.SetScript(func(Request) Reply { return Reply{Usage: map[string]any{names.changed: 7, "speed": "fast"}} })
		for _, request := range []string{`{}`, `{"stream":true}`} {
			body := post(t.Context(), &model, path, request).Body.String()
			for _, piece := range []string{`"` + names.changed + `":7`, `"` + names.kept + `":1000`, `"speed":"fast"`} {
				wantInOrder(t, body, []string{piece})
			}
		}
	}
}

func wantInOrder(t *testing.T, body string, pieces []string) {
	t.Helper()
	rest := body
	for _, piece := range pieces {
		var found bool
		if _, rest, found = strings.Cut(rest, piece); !found {
			t.Fatalf("no %s at its place in:\n%s", piece, body)
		}
	}
}

func TestCustomTool(t *testing.T) {
	response := post(t.Context(), new(Model), "/v1/responses", `{"input":"CALL<<exec \"1+1\">>","tools":[{"name":"exec"}]}`)
	wantInOrder(t, response.Body.String(), []string{`"input":"1+1"`, `"type":"custom_tool_call"`})
}

func TestErrorsCostNothing(t *testing.T) {
	var model Model
	model.SetScript(func(Request) Reply {
		return Reply{Status: 429, Header: map[string]string{"Retry-After": "1"}, Body: "later"}
	})
	response := post(t.Context(), &model, "/v1/messages", "{}")
	if response.Code != 429 || response.Header().Get("Retry-After") != "1" || response.Body.String() != "later" {
		t.Errorf("got %d %v %s", response.Code, response.Header(), response.Body)
	}
	if response := post(t.Context(), &model, "/v1/messages", "{"); response.Code != http.StatusBadRequest {
		t.Errorf("a torn body got %d", response.Code)
	}
	if got := model.Tokens(); got != (Tokens{}) {
		t.Errorf("tokens %+v, want none", got)
	}
}

func TestGateAndDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var model Model
		gate := make(chan struct{})
		model.SetScript(func(Request) Reply { return Reply{Text: "hi", Gate: gate, Delay: time.Minute} })

		impatient, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if post(impatient, &model, "/v1/messages", "{}").Body.Len() > 0 || model.Tokens() != (Tokens{}) {
			t.Error("answered through a shut gate")
		}

		close(gate)
		began := time.Now()
		if post(t.Context(), &model, "/v1/messages", "{}").Body.Len() == 0 || time.Since(began) != time.Minute {
			t.Errorf("want an answer after a minute; waited %v", time.Since(began))
		}
	})
}
