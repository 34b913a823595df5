package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const recordedRun = "20260101T000000.000Z-abcdef"

// askOfRun records a run of ten events, by agents a and b in turn, and returns a way to call the API.
func askOfRun(t *testing.T) func(path, body string, header ...string) (int, string) {
	t.Helper()
	home := t.TempDir()
	t.Setenv("HUMANIZE_HOME", home)
	var events strings.Builder
	for i := range 10 {
		fmt.Fprintf(&events, `{"at":1,"kind":"text","agent":"%c","text":"%d%s"}`+"\ndamaged\n", 'a'+i%2, i, strings.Repeat("é", i/9*textLimit))
	}
	for name, text := range map[string]string{
		"epic.jsonl":    `{"event":"began","workspace":"/w","flow":"f","ticket":"TICKET"}` + "\n" + `{"event":"ended","how":"done"}`,
		"events.jsonl":  events.String(),
		"diffs/1.patch": "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1,2 @@\n--- old\n+++ new\n+more\n",
	} {
		path := filepath.Join(home, "epics", "-w", recordedRun, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	s, err := Listen(t.Context(), home, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.listener.Close() })
	return func(path, body string, header ...string) (int, string) {
		r, w := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/api/"+path, strings.NewReader(body)), httptest.NewRecorder()
		if body != "" {
			r.Method = http.MethodPost
		}
		if header != nil {
			r.Header.Set(header[0], header[1])
		}
		s.api.ServeHTTP(w, r)
		if strings.Contains(w.Body.String(), "TICKET") {
			t.Errorf("%s gives away the ticket", path)
		}
		return w.Code, w.Body.String()
	}
}

func TestRunRoutesAnswerOrSayWhyNot(t *testing.T) {
	ask := askOfRun(t)
	for _, c := range []struct {
		path, body string
		status     int
		words      string
	}{
		{"runs?q=F&status=done", "", 200, recordedRun},
		{"runs?flow=other", "", 200, `"runs":[]`},
		{"runs?limit=201", "", 400, "at most 200"},
		{"runs?offset=-1", "", 400, "whole number"},
		{"runs?status=odd", "", 400, "use running"},
		{"runs/abcdef", "", 200, `"resumable":false`},
		{"runs/..%2F..", "", 404, "no epic is named"},
		{"runs/abcdef/diffs", "", 200, `"files":1,"added":2,"removed":1`},
		{"runs/abcdef/diffs/2", "", 404, "no diff"},
		{"runs/abcdef/events?limit=1", "", 200, `"cut":32770`},
		{"runs/abcdef/events/0", "", 200, `"text":"0"`},
		{"runs/abcdef/events/3", "", 404, "no event"},
		{"chains?status=killed", "", 200, `{"attention":[],"runs":[],"more":false}`},
		{"chains?status=unfinished", "", 400, "use waiting"},
		{"search?q=x", "", 400, "2 to 200 bytes"},
		{"search?q=xy&cursor=z", "", 400, "no cursor"},
		{"runs/abcdef/search?q=9%C3%89", "", 200, `"match":"9é"`},
		{"runs/abcdef/board", "", 200, `"items":[]`},
		{"runs/abcdef/timeline", "", 200, `"steps":[]`},
		{"runs/abcdef/events?item=other", "", 200, `"records":[]`},
		{"runs/abcdef/undo", "", 200, "which is gone"},
		{"held/undo", `{"run":"abcdef"}`, 409, "which is gone"},
		{"held/socket", "", 400, "WebSocket"},
		{"runs/abcdef/trace", "", 200, "traceEvents"},
		{"held/stream?run=abcdef&after=x", "", 400, "whole number"},
		{"held/stop", `{}`, 400, "name the run"},
		{"held/say", `{"run":"abcdef","text":"hi"}`, 409, "the run is over"},
		{"held/answer", `{"run":"abcdef","text":"hi"}`, 400, "question's id"},
		{"held/claim", `{"run":"abcdef"}`, 400, "as long as a stream"},
	} {
		if status, got := ask(c.path, c.body); status != c.status || !strings.Contains(got, c.words) {
			t.Errorf("%s %s: got %d %.300s, want %d and %s", c.path, c.body, status, got, c.status, c.words)
		}
	}
}

func TestEventPagesAdjoin(t *testing.T) {
	ask := askOfRun(t)
	for query, want := range map[string]string{"after=": "012 345 678 9 ", "before=": "789 456 123 0 ", "agent=b&before=": "579 13 ", "agent=c&after=": " "} {
		got, edge := "", ""
		for more := true; more; got += " " {
			var page eventPage
			if _, text := ask("runs/abcdef/events?limit=3&"+query+edge, ""); json.Unmarshal([]byte(text), &page) != nil {
				t.Fatal(text)
			}
			for _, r := range page.Records {
				_, text, _ := strings.Cut(string(r.Event), `"text":"`)
				got += text[:1]
			}
			if more, edge = page.More, fmt.Sprint(page.To); strings.Contains(query, "before") {
				edge = fmt.Sprint(page.From)
			}
		}
		if got != want {
			t.Errorf("%s pages as %q, want %q", query, got, want)
		}
	}
}

func TestStreamResumesAtEveryID(t *testing.T) {
	ask := askOfRun(t)
	records := func(lastID string) (found []string) {
		_, text := ask("held/stream?run=abcdef&after=0", "", "Last-Event-ID", lastID)
		if !strings.HasSuffix(text, "event: gone\ndata: {}\n\n") || !strings.Contains(text, `"state":"done"`) {
			t.Errorf("the stream is not whole: %.500s", text)
		}
		for message := range strings.SplitSeq(text, "\n\n") {
			if rest, ok := strings.CutPrefix(message, "id: "); ok {
				found = append(found, rest)
			}
		}
		return found
	}
	all := records("")
	if len(all) != 10 {
		t.Fatalf("got %d records, want 10", len(all))
	}
	for i, last := range all {
		id, _, _ := strings.Cut(last, "\n")
		if got := records(id); fmt.Sprint(got) != fmt.Sprint(all[i+1:]) {
			t.Errorf("after id %s come %d records, not the last %d", id, len(got), len(all)-i-1)
		}
	}
}
