package gateway

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

const key = "sk-made/up-0123456789"

var answerPaths = map[plugin.Dialect]string{
	plugin.AnthropicMessages: "/v1/messages", plugin.OpenAIResponses: "/v1/responses", plugin.ChatCompletions: "/v1/chat/completions",
}

// A stage is a gateway with one route, to a server of the test's own.
type stage struct {
	t        *testing.T
	dialect  plugin.Dialect
	gateway  *Gateway
	endpoint plugin.Endpoint
	close    func()

	mu        sync.Mutex // guards what the route was told
	spent     []plugin.Usage
	failures  []*failure.Error
	uncounted int
}

func newStage(t *testing.T, dialect plugin.Dialect, handler http.HandlerFunc, changes ...func(*Route)) *stage {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	g, err := Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	s := &stage{t: t, dialect: dialect, gateway: g}
	locked := func(note func()) {
		s.mu.Lock()
		defer s.mu.Unlock()
		note()
	}
	route := Route{
		Dialect: dialect, Upstream: Upstream{URL: server.URL, Key: key, Bearer: dialect != plugin.AnthropicMessages},
		Spend:     func(used plugin.Usage) { locked(func() { s.spent = plugin.AddUsage(s.spent, used) }) },
		Failed:    func(failed *failure.Error) { locked(func() { s.failures = append(s.failures, failed) }) },
		Uncounted: func(string) { locked(func() { s.uncounted++ }) },
	}
	for _, change := range changes {
		change(&route)
	}
	s.endpoint, s.close = g.Open(route)
	return s
}

// begin sends a request such as "POST /v1/messages", and leaves the answer unread.
func (s *stage) begin(line, body string, header ...string) *http.Response {
	s.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.endpoint.URL+path, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+s.endpoint.Token)
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	answer, err := new(http.Transport).RoundTrip(request)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { answer.Body.Close() })
	return answer
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (s *stage) send(line, body string, header ...string) answer {
	s.t.Helper()
	got := s.begin(line, body, header...)
	defer got.Body.Close()
	text, _ := io.ReadAll(got.Body)
	return answer{got.StatusCode, got.Header, string(text)}
}

func (s *stage) ask(body string, header ...string) answer {
	s.t.Helper()
	return s.send("POST "+answerPaths[s.dialect], body, header...)
}

func (s *stage) wantSpent(want plugin.Usage) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.spent) == 1 {
		want.Prompt = s.spent[0].Prompt // the tests of terms look at it
	}
	if len(s.spent) != 1 || s.spent[0] != want {
		s.t.Errorf("metered %+v, want %+v", s.spent, want)
	}
}

// say sends each piece on its own.
func say(w http.ResponseWriter, pieces ...string) {
	for _, piece := range pieces {
		_, _ = io.WriteString(w, piece)
		_ = http.NewResponseController(w).Flush()
	}
}
