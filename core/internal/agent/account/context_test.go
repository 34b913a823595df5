package account

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin"
)

func sizedTool() adapter.Listing {
	sized := tool
	sized.Manifest.Context = plugin.ContextSize{
		Variable: "TOOL_CONTEXT", Args: []string{"--window={tokens}"}, AnswerVariable: "TOOL_ANSWER", Answer: 4000, Least: 8000,
	}
	return sized
}

func TestALocalServerIsAskedForItsContext(t *testing.T) {
	type answers = map[string]string
	const unknown = "does not say"
	for name, c := range map[string]struct {
		answers    answers
		size, note string
	}{
		"vLLM": {answers{"/v1/models": `{"data": [{"id": "other", "max_model_len": 999}, {"id": "a/b", "max_model_len": 9000}]}`}, "9000", "9000 tokens"},
		"llama.cpp": {answers{
			"/v1/models": `{"data": [{"id": "a/b", "meta": {"n_ctx_train": 131072}}]}`, "/props": `{"default_generation_settings": {"n_ctx": 4096}}`,
		}, "4096", "only 4096"},
		"LM Studio": {answers{"/props": `{"error": "no such path"}`, "/api/v1/models": `{"models": [{"key": "a/b", "max_context_length": 262144, "loaded_instances": [
			{"id": "a/b", "config": {"context_length": 9000}}, {"id": "a/b:2", "config": {"context_length": 20000}}]}]}`}, "9000", "9000 tokens"},
		"LM Studio, not loaded": {answers{"/api/v1/models": `{"models": [{"key": "a/b", "max_context_length": 262144, "loaded_instances": []}]}`}, "", unknown},
		"Ollama":                {answers{"/api/ps": `{"models": [{"name": "a/b:7b", "context_length": 999}, {"name": "a/b:latest", "context_length": 9000}]}`}, "9000", "9000 tokens"},
		"an older Ollama":       {answers{"/api/ps": `{"models": [{"name": "a/b:latest"}]}`}, "", unknown},
		"an absurd size":        {answers{"/props": `{"default_generation_settings": {"n_ctx": -1}}`}, "", unknown},
		"another server":        {answers{"/v1/models": "<html>"}, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			freshHome(t)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if c.answers[r.URL.Path] == "" || r.Header.Get("X-Api-Key") != key {
					w.WriteHeader(http.StatusNotFound)
				}
				_, _ = io.WriteString(w, c.answers[r.URL.Path])
			}))
			defer server.Close()
			work(t, Account{Env: map[string]string{"TOOL_URL": server.URL + "/v1/", "TOOL_KEY": key}})
			l := launch(t, "work")
			var notes []string
			for range 2 {
				sized := l.WithContext(t.Context(), sizedTool(), "a/b", true, func(note string) { notes = append(notes, note) })
				if got := settings.Environ(sized.Vars)["TOOL_CONTEXT"]; got != c.size || slices.Contains(sized.Args, "--window="+got) != (got != "") {
					t.Errorf("the CLI gets %q and %q, want the size %q", got, sized.Args, c.size)
				}
			}
			if len(notes) != min(len(c.note), 1) || !strings.Contains(strings.Join(notes, ""), c.note) {
				t.Errorf("the notes are %q, want %q once", notes, c.note)
			}
		})
	}
}

func TestAStatedContextAsksNoServer(t *testing.T) {
	freshHome(t)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was asked for", r.URL) }))
	defer server.Close()
	for _, c := range []struct {
		stated      int
		shell, want string
	}{
		{16000, "TOOL_CONTEXT=5", "16000 2000"},
		{16000, "TOOL_ANSWER=7", "16000 7"},
		{64000, "", "64000 "},
		{0, "TOOL_CONTEXT=5", "5 "},
	} {
		work(t, Account{Env: map[string]string{"TOOL_URL": server.URL}, Context: c.stated})
		sized := launch(t, "work", strings.Fields(c.shell)...).WithContext(t.Context(), sizedTool(), "m", true, func(note string) { t.Error(note) })
		if vars := settings.Environ(sized.Vars); vars["TOOL_CONTEXT"]+" "+vars["TOOL_ANSWER"] != c.want {
			t.Errorf("with %+v the CLI gets %v", c, vars)
		}
	}
}

func TestOnlyALocalServerIsAsked(t *testing.T) {
	for address, want := range map[string]bool{"http://gpu.test:8000": true, "https://localhost": true, "https://10.1.2.3": true, "https://api.vendor.test": false} {
		if isLocal(address) != want {
			t.Errorf("%s: local is not %v", address, want)
		}
	}
}

func TestSetContext(t *testing.T) {
	m := sizedTool().Manifest
	var a Account
	rapid.Check(t, func(t *rapid.T) {
		thousands := rapid.IntRange(1, mostContext/1000).Draw(t, "thousands")
		text := strconv.Itoa(thousands) + rapid.SampledFrom([]string{"000", "k", "K "}).Draw(t, "unit")
		if err := a.SetContext(m, text); err != nil || a.Context != thousands*1000 {
			t.Fatalf("%q gives %d, %v", text, a.Context, err)
		}
	})
	for _, text := range []string{"0", "-4k", "k", "64", "1.5k", "lots", "99999999999999999999"} {
		wantError(t, a.SetContext(m, text), "such as 32768")
	}
	wantError(t, a.SetContext(tool.Manifest, "64k"), "leave out --context")
	if must(t, a.SetContext(m, "")); a.Context != 0 {
		t.Errorf("an empty value leaves %d", a.Context)
	}
}

func FuzzSetContext(f *testing.F) {
	f.Add("64k")
	f.Fuzz(func(t *testing.T, text string) {
		var a Account
		err := a.SetContext(sizedTool().Manifest, text)
		if isSize := a.Context >= leastContext && a.Context <= mostContext; isSize != (err == nil && text != "") {
			t.Errorf("%q gives %d, %v", text, a.Context, err)
		}
	})
}
