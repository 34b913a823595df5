package phone

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"hmz.local/core/internal/machine/fence/proxy"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin/failure"
)

const testTopic = "hmz-a-made-up-topic-for-tests"

// A stage is a phone whose server ends each subscription once it has repeated what it keeps.
type stage struct {
	*Phone
	mu    sync.Mutex
	kept  []message
	notes []string
}

func newStage(t *testing.T, instead http.HandlerFunc) *stage {
	s := new(stage)
	if instead == nil {
		instead = s.serve
	}
	server := httptest.NewServer(instead)
	t.Cleanup(server.Close)
	// The server is reached as a proxy, so each test also shows that one is honoured.
	s.Phone = New(newServer("http://ntfy.invalid", testTopic, "", proxy.Network{HTTPProxy: server.URL}), Run{"flow", "project", "epic"},
		func(note string) { s.notes = append(s.notes, note) })
	s.pause = time.Millisecond
	return s
}

func (s *stage) serve(w http.ResponseWriter, r *http.Request) {
	out := json.NewEncoder(w)
	if r.Method == http.MethodPost {
		var m message
		_ = json.NewDecoder(r.Body).Decode(&m)
		_ = out.Encode(s.keep(m))
		return
	}
	_ = out.Encode(message{Event: "open"})
	for _, m := range s.all() {
		_ = out.Encode(m)
	}
}

func (s *stage) keep(m message) message {
	s.mu.Lock()
	defer s.mu.Unlock()
	m.ID, m.Event = fmt.Sprint(len(s.kept)), "message"
	s.kept = append(s.kept, m)
	return m
}

func (s *stage) all() []message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.kept)
}

func (s *stage) await(t *testing.T, title string) message {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		for _, m := range s.all() {
			if strings.HasSuffix(m.Title, title) {
				return m
			}
		}
	}
	t.Fatalf("no message %q among %+v", title, s.all())
	return message{}
}

func (s *stage) end() {
	s.End(event.Event{Ending: &event.Ending{How: event.HowFailed, Reason: "private", Value: []byte(`"private"`)}}, "")
}

func TestAReplyCountsOnceThoughEachSubscriptionRepeatsIt(t *testing.T) {
	s := newStage(t, nil)
	var replies []string
	taken := make(chan struct{})
	withdraw := s.Ask(event.Event{Text: "Which?", Options: []string{"red"}}, Asker{Answer: func(reply Reply) error {
		replies = append(replies, reply.Text)
		if reply.Text == "early" {
			return errors.New("it is claimed")
		}
		close(taken)
		return nil
	}})
	code := s.await(t, "asks").Buttons[0].Body[:codeLength]
	s.keep(message{Text: code + " early"})
	s.await(t, "did not take your reply")
	for _, text := range []string{"red", code + " first", code + " second"} {
		s.keep(message{Text: text})
	}
	<-taken
	withdraw()
	s.await(t, "has your answer")
	s.end()
	if !slices.Equal(replies, []string{"early", "first"}) || s.notes != nil {
		t.Errorf("got the replies %q and the notes %q", replies, s.notes)
	}
}

func TestALimitIsToldOnceAndNoReasonIsSent(t *testing.T) {
	s := newStage(t, nil)
	brief := event.Event{Kind: event.Notice, CLI: "some", Failure: failure.Throttled, Seconds: 2, Text: "private"}
	long := brief
	long.Seconds = 3600
	s.Observe([]event.Event{brief, brief, long, long, {Kind: event.Text}})
	s.end()
	if sent := fmt.Sprint(s.all()); len(s.all()) != 3 || !strings.Contains(sent, "waits for 1h0m0s") || strings.Contains(sent, "private") {
		t.Errorf("sent %s", sent)
	}
}

func TestAServerThatFailsIsNotedOnce(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"broken":   func(w http.ResponseWriter, _ *http.Request) { http.Error(w, testTopic, http.StatusBadGateway) },
		"redirect": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/"+testTopic, http.StatusFound) },
		"portal":   func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
	} {
		s := newStage(t, handler)
		unreachable := make(chan struct{})
		withdraw := s.Ask(event.Event{Text: "Which?"}, Asker{Unreachable: sync.OnceFunc(func() { close(unreachable) })})
		<-unreachable
		withdraw()
		s.end()
		if len(s.notes) != 1 || strings.Contains(s.notes[0], testTopic) {
			t.Errorf("%s: got the notes %q", name, s.notes)
		}
	}
}

func TestTextCanBeKeptFromThePhone(t *testing.T) {
	s := newStage(t, nil)
	defer s.end()
	s.server.HideText = true
	m := (&question{phone: s.Phone, asks: event.Event{Text: "private", Options: []string{"private"}}}).message()
	if sent := fmt.Sprint(m); strings.Contains(sent, "private") || len(m.Buttons) != 1 {
		t.Errorf("sent %s", sent)
	}
}
