package menu_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/ui/tui/menu"
)

// record makes an epic, which stays live if how is "".
func record(t *testing.T, workspace, task string, how event.How, age time.Duration) string {
	t.Helper()
	name := epic.NewName(time.Now().Add(-age))
	writer, err := epic.Create(name, epic.Began{
		Flow: "rlar", Task: task, Workspace: workspace, Resumable: true, Agents: []epic.FilledRole{{Role: "actor", CLI: "fake", Model: "large"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	end := func() {
		if err := writer.End(event.Event{Kind: event.Ended, Ending: &event.Ending{How: how, Reason: "why" + hostile}}); err != nil {
			t.Error(err)
		}
	}
	if how == "" {
		t.Cleanup(end)
	} else {
		end()
	}
	return name
}

func TestEpicsAreOpenedAndResumed(t *testing.T) {
	w := newFixture(t)
	open(t, menu.Epics(w.workspace)).sees("No run is recorded here").misses("enter")
	live := record(t, w.workspace, "still going", "", 0)
	failed := record(t, w.workspace, "修理"+hostile+" the\nparser", event.HowFailed, time.Hour)
	record(t, "/elsewhere", "far away", event.HowFailed, 2*time.Hour)

	u := open(t, menu.Epics(w.workspace)).sees("running rlar still going").misses("far away").misses("resume").keys("ctrl+r", "enter")
	if got, ok := u.last.(menu.Attach); !ok || got.Epic.Name != live {
		t.Fatalf("ended with %#v", u.last)
	}
	u = open(t, menu.Epics(w.workspace)).keys("ctrl+a", "far").sees("elsewhere far away").misses("resume").keys("ctrl+a").sees("Nothing matches")
	u.keys("esc", "failed 修理").sees("failed: why", "actor fake/large", "Spent").keys("ctrl+r")
	if got, ok := u.last.(menu.Resume); !ok || got.Epic.Name != failed {
		t.Fatalf("ended with %#v", u.last)
	}
}

func TestThousandsOfEpicsShowBeforeAllAreRead(t *testing.T) {
	w := newFixture(t)
	first, err := epic.Find(w.workspace, record(t, w.workspace, "newest", event.HowDone, 0))
	if err != nil {
		t.Fatal(err)
	}
	for i := range 2000 {
		name := epic.NewName(time.Now().Add(-time.Duration(i+1) * time.Minute))
		w.write(filepath.Join(filepath.Dir(first.Dir), name, "epic.jsonl"), fmt.Sprintf(`{"event":"began","workspace":%q,"task":"task-%d."}`, w.workspace, i))
	}
	u := &user{t: t, screen: menu.Epics(w.workspace)}
	u.send(tea.WindowSizeMsg{Width: 80, Height: 24})
	rest := u.screen.Update(u.screen.Init()())
	u.sees("newest", "Reading").keys("down", "down").sees("task-1.")
	u.run(rest)
	u.sees("3/2001").keys("task-1999").sees("killed task-1999.").misses("newest")
}

func TestALateAnswerToAClosedMenuIsIgnored(t *testing.T) {
	w := newFixture(t)
	record(t, w.workspace, "old news", event.HowDone, 0)
	late := menu.Epics(w.workspace).Init()()
	u := open(t, menu.Epics(t.TempDir()))
	u.send(late)
	u.misses("old news").sees("No run is recorded here")
}
