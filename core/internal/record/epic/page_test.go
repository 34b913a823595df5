package epic

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestPagesMergeWorkspacesAndSeeNewRuns(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HUMANIZE_HOME", home)
	record := func(name, workspace, flow, task, how string) {
		t.Helper()
		dir := filepath.Join(home, "epics", "-"+workspace, name)
		text := fmt.Sprintf(`{"event":"began","workspace":"/%s","flow":%q,"task":%q}`+"\n"+`{"event":"ended","how":%q}`, workspace, flow, task, how)
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, recordFile), []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	want := func(q Query, want string) {
		t.Helper()
		page, more, err := Page(q)
		var names []string
		for _, s := range page {
			names = append(names, s.Name)
		}
		got := strings.Join(names, "")
		if more {
			got += "…"
		}
		if got != want || err != nil {
			t.Errorf("%+v gives %q, %v; want %q", q, got, err, want)
		}
	}
	record("1", "a", "chat", "Fix the Parser", "done")
	record("2", "b", "rlar", "parser tests", "failed")
	record("3", "a", "rlar", "docs", "done")
	record("4", "c", "chat", "", "stopped")
	if err := os.Chtimes(filepath.Join(home, "epics", "-a"), time.Time{}, time.Now().Add(-time.Hour)); err != nil {
		t.Fatal(err)
	}
	want(Query{Limit: 4}, "4321")
	want(Query{Limit: 2, Offset: 1}, "32…")
	want(Query{Limit: 9, Before: "3"}, "21")
	want(Query{Limit: 9, Words: "PARSER fix"}, "1")
	want(Query{Limit: 9, Flow: "rlar", State: "done"}, "3")
	record("5", "a", "chat", "", "done")
	want(Query{Limit: 9, Workspace: "/a"}, "531")
}
