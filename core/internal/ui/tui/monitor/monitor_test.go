package monitor

import (
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/run/live"
)

func TestWhatItShows(t *testing.T) {
	now := time.Now()
	status := &live.Status{
		Budget: budget.Limits{Duration: new(time.Hour), Cost: new(5.0)}, Seconds: 1790, Ticking: true, At: now.Add(-10 * time.Second),
		Branches: []live.Branch{{ID: "0.10", Op: "exec", About: "make", Since: now}, {ID: "0.2", Op: "turn", About: "actor", Since: now}},
		Resting:  []live.Rest{{Account: "a@work", Until: now.Add(time.Hour)}},
		Quotas:   []live.Quota{{Account: "a@home", Reading: quota.Reading{Windows: []quota.Window{{Name: "week", Used: 0.75}}, SeenAt: now.Add(-time.Minute)}}},
		Clients:  []string{"ann@tui"}, Claim: "ann@tui",
	}
	screen := strings.Join(strings.Fields(ansi.Strip(strings.Join(new(Monitor).Lines(status, now, 40, 40), "\n"))), " ")
	for _, want := range []string{"30m00s of 1h00m ━━━━┄┄┄┄", "unknown of $5.00", "0 ❯ │ 0.2 turn actor 0s │ 0.10 exec", "a@work", "in 1h00m", "a@home week 25% left, seen", "ann@tui has the questions"} {
		if !strings.Contains(screen, want) {
			t.Errorf("want %q in %s", want, screen)
		}
	}
}

func TestTheCursorStaysInView(t *testing.T) {
	var m Monitor
	status := &live.Status{Sessions: make([]live.Session, 50)}
	status.Sessions[49].Key = "last/1"
	m.Move(status, 100)
	session, _ := m.Session(status)
	if screen := ansi.Strip(strings.Join(m.Lines(status, time.Now(), 60, 10), "\n")); session.Key != "last/1" || !strings.Contains(screen, "❯ last/1") {
		t.Errorf("the cursor is on %q\n%s", session.Key, screen)
	}
}
