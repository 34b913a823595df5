package phone

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/machine/fence/proxy"
)

const (
	maxButtons  = 3 // ntfy refuses a message with more
	maxLine     = 1 << 20
	sendTimeout = 10 * time.Second
	// maxSilence ends a subscription that has died unnoticed. ntfy sends a keepalive every 45 s by default.
	maxSilence = 2 * time.Minute
	// A topic is a password, so a short one is refused. ntfy takes no longer one.
	shortestTopic, longestTopic = 16, 64
)

// ntfy's priorities.
const (
	silent = 2
	usual  = 3
	urgent = 4
)

// A Server is an ntfy server, with the user's topic on it. No error of its methods holds the topic or the token.
type Server struct {
	URL          string
	Topic, Token string
	HideText     bool // no word of a question is sent

	transport *http.Transport
}

// Open looks up the secrets of the settings' phone in shell. It asks no server.
func Open(given *settings.Phone, shell map[string]string) (*Server, error) {
	topic, token, err := given.Resolve(shell)
	if err != nil {
		return nil, err
	}
	isForeign := func(r rune) bool { return r != '-' && r != '_' && !isAlphanumeric(r) }
	if len(topic) < shortestTopic || len(topic) > longestTopic || strings.ContainsFunc(topic, isForeign) {
		return nil, fmt.Errorf("%s: a topic is %d to %d letters, digits, - and _; `hmz phone setup` makes one", given.Topic.Where(), shortestTopic, longestTopic)
	}
	server := newServer(given.URL, topic, token, proxy.NetworkOf(func(name string) string { return shell[name] }, ""))
	server.HideText = given.Text != nil && !*given.Text
	return server, nil
}

func newServer(address, topic, token string, network proxy.Network) *Server {
	return &Server{URL: address, Topic: topic, Token: token, transport: network.Transport()}
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// A message is one that is published, or a line of a subscription.
type message struct {
	ID       string   `json:"id,omitempty"`
	Event    string   `json:"event,omitempty"`
	Topic    string   `json:"topic"`
	Title    string   `json:"title,omitempty"`
	Text     string   `json:"message"`
	Priority int      `json:"priority,omitempty"`
	Buttons  []button `json:"actions,omitempty"`
}

// A button posts its body to its URL.
type button struct {
	Action string `json:"action"`
	Label  string `json:"label"`
	URL    string `json:"url"`
	Body   string `json:"body"`
	Clear  bool   `json:"clear"`
}

// A refusal is an HTTP status other than 200. The server's own words are dropped, since they may repeat the topic.
type refusal int

func (r refusal) Error() string {
	text := fmt.Sprintf("it answered %d %s", int(r), http.StatusText(int(r)))
	switch r {
	case http.StatusUnauthorized, http.StatusForbidden:
		return text + ", so it wants an access token that may use the topic"
	case http.StatusTooManyRequests:
		return text + ", so its limit on messages is reached"
	}
	return text
}

// isFinal reports whether asking again would meet the same error.
func isFinal(err error) bool {
	status, refused := errors.AsType[refusal](err)
	return refused && status < http.StatusInternalServerError && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout
}

var errNotNtfy = errors.New("its answer is not that of an ntfy server")

// request follows no redirect, which would take the topic elsewhere. The caller closes the result.
func (s *Server) request(ctx context.Context, method, path string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.URL+path, body)
	if err != nil {
		return nil, errors.New("its url is not valid")
	}
	if s.Token != "" {
		request.Header.Set("Authorization", "Bearer "+s.Token)
	}
	answer, err := s.transport.RoundTrip(request)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, errors.New("it did not answer in time")
	case err != nil:
		return nil, secret.Masker{}.With(s.Topic, s.Token).Error(err)
	case answer.StatusCode != http.StatusOK:
		answer.Body.Close()
		return nil, refusal(answer.StatusCode)
	}
	return answer.Body, nil
}

// publish sends a message to the user's topic.
func (s *Server) publish(ctx context.Context, m message) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	m.Topic = s.Topic
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false) // ntfy takes 8 KiB of JSON
	if err := encoder.Encode(m); err != nil {
		return err
	}
	answer, err := s.request(ctx, http.MethodPost, "/", &body)
	if err != nil {
		return err
	}
	defer answer.Close()
	var stored message
	if json.NewDecoder(io.LimitReader(answer, maxLine)).Decode(&stored) != nil || stored.ID == "" {
		return errNotNtfy
	}
	return nil
}

// subscribe gives hear all that the server has kept of the topics, and then each new line, until the
// connection ends. It returns nil if it had been open.
func (s *Server) subscribe(ctx context.Context, topics []string, hear func(message)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(sendTimeout, cancel)
	defer watchdog.Stop()
	answer, err := s.request(ctx, http.MethodGet, "/"+strings.Join(topics, ",")+"/json?since=all", nil)
	if err != nil {
		return err
	}
	defer answer.Close()
	err = errNotNtfy
	lines := bufio.NewScanner(answer)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		var m message
		if json.Unmarshal(lines.Bytes(), &m) == nil && m.Event != "" {
			err = nil
			watchdog.Reset(maxSilence)
			hear(m)
		}
	}
	return err
}

// failed words an error of the server for the user.
func (s *Server) failed(err error) error {
	return fmt.Errorf("the phone's server at %s cannot be used: %w", s.URL, err)
}
