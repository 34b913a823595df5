package epic

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"hmz.local/core/internal/record/event"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, name, workspace string) *Writer {
	t.Helper()
	w, err := Create(name, Began{Flow: "f", Task: "é<😀", Workspace: workspace})
	must(t, err)
	t.Cleanup(func() { _ = w.close() })
	return w
}

func find(t *testing.T, name string) (Summary, []event.Event) {
	t.Helper()
	s, err := Find("/w", name)
	must(t, err)
	var events []event.Event
	for e, err := range s.Events() {
		must(t, err)
		events = append(events, e)
	}
	return s, events
}

func TestARunIsRecorded(t *testing.T) {
	t.Setenv("HUMANIZE_HOME", t.TempDir())
	w := create(t, NewName(time.Unix(0, 691e6)), "/w")
	must(t, w.Opened(Opened{Role: "a", CLI: "c", Session: "s/ 1", Where: "sessions/c"}))
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() { _ = w.Write([]event.Event{{Kind: event.Text}}) })
	}
	writers.Wait()
	must(t, w.End(event.Event{Kind: event.Ended, Seconds: 2, Usage: &event.Usage{Output: 7},
		Ending: &event.Ending{How: event.HowStopped, Reason: "r", Kind: "budget", Value: []byte(`"é"`)}}))

	text, err := os.ReadFile(w.Dir() + "/epic.jsonl")
	must(t, err)
	got := regexp.MustCompile(`"at":"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"`).ReplaceAllString(string(text), "AT")
	want := `{"event":"began",AT,"flow":"f","task":"\u00e9<\ud83d\ude00","workspace":"/w","resumable":false,"fenced":false,"agents":[],"params":{},"budget":{"duration":null,"cost":null,"output_tokens":null,"graceful":true},"envs":[],"spelling":2}
{"event":"opened",AT,"agent":"a","backend":"c","provider":"local","session":"s/ 1","name":"a-c@local-s-1","where":"sessions/c"}
{"event":"usage",AT,"cost":null,"output_tokens":7,"seconds":2}
{"event":"ended",AT,"how":"stopped","reason":"r","error":"budget","value":"\u00e9"}
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	s, events := find(t, "19700101T000000.691Z-")
	info, _ := os.Stat(s.Dir)
	if files, _ := os.ReadDir(s.Dir); s.State != "stopped" || len(events) != 9 || info.Mode().Perm() != 0o700 || len(files) != 3 {
		t.Errorf("%+v has %d events, the mode %v and the files %v", s, len(events), info.Mode(), files)
	}
}

func TestARunIsLiveWhileAnyHolderIs(t *testing.T) {
	t.Setenv("HUMANIZE_HOME", t.TempDir())
	w := create(t, "1-a", "/w")
	inherited, err := syscall.Dup(int(w.Held().Fd()))
	must(t, errors.Join(err, w.close()))
	if s, _ := find(t, ""); s.State != Running {
		t.Errorf("with a holder left it is %s", s.State)
	}
	must(t, syscall.Close(inherited))
	if s, _ := find(t, ""); s.State != Unfinished {
		t.Errorf("with no holder it is %s", s.State)
	}
}

func TestListAndFind(t *testing.T) {
	t.Setenv("HUMANIZE_HOME", t.TempDir())
	create(t, "11-aaa", "/a/b.c")
	create(t, "12-bbb", "/a/b.c")
	create(t, "13-ccc", "/a/b-c")
	create(t, "14-eee", "/\xff")
	must(t, os.WriteFile(create(t, "2-ddd", "/a/b.c").Dir()+"/epic.jsonl", []byte("\x00\x00"), 0o600))
	for workspace, want := range map[string]string{"/a/b.c": "12-bbb11-aaa", "": "14-eee13-ccc12-bbb11-aaa", "/\xff": "14-eee", "/none": ""} {
		all, err := All(workspace)
		must(t, err)
		var names strings.Builder
		for s := range all {
			names.WriteString(s.Name)
		}
		if names.String() != want {
			t.Errorf("%q lists %q", workspace, &names)
		}
	}
	for name, want := range map[string]string{"": "12-bbb", "11": "11-aaa", "BBB": "12-bbb", "1": "fits 2", "ccc": "another workspace", "ddd": "damaged", "..": "no epic"} {
		s, err := Find("/a/b.c", name)
		if s.Name != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q finds %q, %v; want %q", name, s.Name, err, want)
		}
	}
}

func TestAnEpicOfThePythonProgramIsRead(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HUMANIZE_HOME", home)
	must(t, os.MkdirAll(home+"/epics/-w/1-a", 0o755))
	must(t, os.WriteFile(home+"/epics/-w/1-a/epic.jsonl", []byte(`{"event": "began", "at": "2026-09-30T05:33:55.691Z", "flow": "chat", "workspace": "/w", "version": 3, "agents": [{"agent": "a", "name": "n"}], "budget": {"duration": "PT15H", "cost": "Infinity"}, "profile": true}
{"event": "called", "flow": "x:x"}
{"event": "ope
{"event": "usage", "cost": 0.5, "output_tokens": 9, "seconds": 1.5}
{"event": "ended", "at": "2026-09-30T05:34:55.691Z", "how": "done"}
{"event": "en`), 0o644))
	s, events := find(t, "")
	if s.State != "done" || s.Began.Flow != "chat" || len(s.Began.Agents) != 1 || s.Began.Budget.String() != "15h, any cost" ||
		*s.Usage.Cost != 0.5 || s.EndedAt.Sub(s.BeganAt) != time.Minute || len(events) != 0 {
		t.Errorf("got %+v", s)
	}
}

func BenchmarkCreateAndEnd(b *testing.B) {
	b.Setenv("HUMANIZE_HOME", b.TempDir())
	for b.Loop() {
		w, err := Create(NewName(time.Now()), Began{Workspace: "/w"})
		if err != nil || w.End(event.Event{Kind: event.Ended}) != nil {
			b.Fatal("cannot record a run:", err)
		}
	}
}
