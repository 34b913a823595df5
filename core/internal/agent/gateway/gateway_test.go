package gateway

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"hmz.local/core/internal/machine/fence/proxy"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

func unreached(t *testing.T) http.HandlerFunc {
	return func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s reached the server", r.URL) }
}

func TestTheTokenIsSwappedForTheKey(t *testing.T) {
	for dialect, want := range map[plugin.Dialect]string{
		plugin.AnthropicMessages: "/base/v1/messages?beta=true&version=1 |" + key + "|team|kept",
		plugin.ChatCompletions:   "/base/v1/chat/completions?beta=true&version=1 Bearer " + key + "||team|kept",
	} {
		seen := make(chan string, 1)
		s := newStage(t, dialect, func(_ http.ResponseWriter, r *http.Request) {
			h := r.Header.Get
			seen <- fmt.Sprintf("%s %s|%s|%s|%s%s%s", r.URL, h("Authorization"), h("X-Api-Key"), h("X-Org"), h("Anthropic-Beta"), h("Cookie"), h("X-Copy"))
		}, func(r *Route) { r.URL, r.Headers = r.URL+"/base/?version=1", map[string]string{"x-org": "team"} })
		s.send("POST "+answerPaths[dialect]+"?beta=true&version=2", "{}",
			"X-Api-Key", "the user's", "X-Org", "other", "Anthropic-Beta", "kept", "Cookie", "c", "X-Copy", s.endpoint.Token)
		if got := <-seen; got != want {
			t.Errorf("the server saw %q, want %q", got, want)
		}
	}
}

func TestTheVersionIsInThePathOnce(t *testing.T) {
	for base, want := range map[string]string{
		"": "/v1/models", "/v1/": "/v1/models", "/api": "/api/v1/models", "/paas/v4": "/paas/v4/models", "/v1beta/openai": "/v1beta/openai/models",
	} {
		if got, err := (Upstream{URL: "https://model.invalid" + base}).Locate(plugin.ChatCompletions, "/v1/models"); err != nil || got.Path != want {
			t.Errorf("%q gave %v, %v; want %s", base, got, err, want)
		}
	}
}

func TestWhatIsRefused(t *testing.T) {
	s := newStage(t, plugin.OpenAIResponses, unreached(t))
	for _, line := range []string{
		"GET /v1/responses", "POST /v1/messages", "POST /v1/files", "DELETE /v1/models", "GET /v1/models/../files", "POST /v1%2Fresponses",
	} {
		if got := s.send(line, "{}"); got.status != http.StatusNotFound {
			t.Errorf("%s: %+v", line, got)
		}
	}
	for _, got := range []answer{s.ask("["), s.ask(`{"background": true}`), s.ask("{}", "Content-Encoding", "br")} {
		if got.status != finalStatus {
			t.Errorf("what cannot be metered got %+v", got)
		}
	}
	if got := s.ask("{}", "Authorization", "Bearer "+key); got.status != http.StatusUnauthorized {
		t.Errorf("another token got %+v", got)
	}
	s = newStage(t, plugin.OpenAIResponses, unreached(t), func(r *Route) { r.Admit = func() error { return errors.New("all spent") } })
	if got := s.ask("{}"); got.status != finalStatus || !strings.Contains(got.body, "all spent") {
		t.Errorf("past the budget: %+v", got)
	}
}

func TestClosingCutsARouteAndSparesTheOthers(t *testing.T) {
	s := newStage(t, plugin.AnthropicMessages, func(w http.ResponseWriter, r *http.Request) {
		for r.Context().Err() == nil { // fills every buffer, since nobody reads
			say(w, strings.Repeat("data: {}\n\n", 1000))
		}
	})
	other, _ := s.gateway.Open(Route{Dialect: s.dialect})
	stream := s.begin("POST /v1/messages", "{}")
	defer stream.Body.Close()
	s.close()
	if _, err := io.Copy(io.Discard, stream.Body); err == nil {
		t.Error("the cut stream looks whole")
	}
	if got := s.ask("{}"); got.status != http.StatusUnauthorized {
		t.Errorf("a dead token got %+v", got)
	}
	if s.endpoint = other; !strings.Contains(s.ask("{}").body, "not an http") {
		t.Error("the other route is gone, or does not say that it has no URL")
	}
}

func TestNoRedirectIsFollowed(t *testing.T) {
	elsewhere := httptest.NewServer(unreached(t))
	defer elsewhere.Close()
	s := newStage(t, plugin.ChatCompletions, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP)
	if got := s.ask("{}"); got.status != finalStatus || got.header.Get("Location") != "" || !strings.Contains(got.body, "redirect") {
		t.Errorf("got %+v", got)
	}
}

func TestTheKeyIsNotEchoed(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusUnauthorized} {
		s := newStage(t, plugin.ChatCompletions, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Seen", key)
			w.WriteHeader(status)
			say(w, `{"error":{"message":"bad `+key[:5], key[5:]+" or "+strings.ReplaceAll(key, "/", `\/`)+`"}} sk-`)
		})
		got := s.ask("{}")
		s.close()
		if all := fmt.Sprint(got, s.failures); strings.Contains(all, "0123") || !strings.HasSuffix(got.body, `***"}} sk-`) || len(s.failures) != 1 {
			t.Errorf("got %s", all)
		}
	}
}

func TestFailuresAreReported(t *testing.T) {
	s := newStage(t, plugin.AnthropicMessages, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "60")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	s.send("POST /v1/messages/count_tokens", "{}")
	got := s.ask("{}")
	s.close()
	if got.status != http.StatusTooManyRequests || got.header.Get("Retry-After") != "60" ||
		len(s.failures) != 1 || s.failures[0].Kind != failure.Throttled || s.failures[0].ResetAt.IsZero() {
		t.Errorf("got %+v and %+v", got, s.failures)
	}
	s = newStage(t, plugin.AnthropicMessages, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	got = s.ask("{}")
	s.close()
	if got.status != http.StatusBadGateway || len(s.failures) != 1 || s.failures[0].Kind != failure.Dropped {
		t.Errorf("got %+v and %+v", got, s.failures)
	}
}

func TestResetTimes(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for headers, want := range map[string]time.Duration{
		"retry-after=1.5":                                         1500 * time.Millisecond,
		"retry-after=9;retry-after-ms=20":                         20 * time.Millisecond,
		"retry-after=Tue, 01 Jan 2030 00:01:00 GMT":               time.Minute,
		"retry-after=-1":                                          0,
		"retry-after=NaN":                                         0,
		"retry-after=99999999":                                    0,
		"anthropic-ratelimit-unified-reset=1893459600":            time.Hour,
		"x-ratelimit-remaining=0;x-ratelimit-reset=1893456002000": 2 * time.Second,
		"x-ratelimit-remaining-tokens=0;x-ratelimit-reset-tokens=6m;x-ratelimit-reset-requests=9h":     6 * time.Minute,
		"anthropic-ratelimit-tokens-remaining=0;anthropic-ratelimit-tokens-reset=2030-01-01T00:00:07Z": 7 * time.Second,
	} {
		header := http.Header{}
		for pair := range strings.SplitSeq(headers, ";") {
			name, value, _ := strings.Cut(pair, "=")
			header.Set(name, value)
		}
		if got := refusal(http.StatusTooManyRequests, header, "", now).ResetAt; got.IsZero() != (want == 0) || want != 0 && got.Sub(now) != want {
			t.Errorf("%s: got %v, want %v from now", headers, got, want)
		}
	}
}

func TestTheUsersProxyIsUsed(t *testing.T) {
	seen := make(chan string, 1)
	corporate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen <- r.Method + " " + r.Host + r.Header.Get("Authorization")
		w.WriteHeader(http.StatusForbidden)
	}))
	defer corporate.Close()
	shell := map[string]string{"HTTPS_PROXY": corporate.URL, "NO_PROXY": "other.invalid"}
	s := newStage(t, plugin.ChatCompletions, unreached(t), func(r *Route) {
		r.URL, r.Network = "https://model.invalid", proxy.NetworkOf(func(name string) string { return shell[name] }, "")
	})
	if got := s.ask("{}"); len(seen) == 0 || <-seen != "CONNECT model.invalid:443" {
		t.Errorf("the proxy was not asked for a tunnel: %+v", got)
	}
}
