package tui

import (
	"fmt"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/live"
)

// boardAt returns a status of 200 items, of which the first done have ended and the next is running.
func boardAt(done int) live.Status {
	b := board.Board{Count: board.Count{Total: 200, Done: done - 1, Failed: 1, Running: 1, SecondsLeft: new(240.0)}}
	for i := range 200 {
		item := board.Item{Name: fmt.Sprintf("src/file%d.go", i), State: board.Queued}
		item.Title = item.Name
		switch {
		case i == 0:
			item.State, item.Status = board.Failed, "the check failed"
		case i < done:
			item.State, item.Seconds, item.Cost = board.Done, 42, new(0.25)
			item.Files, item.Added, item.Removed = 1, 12, 3
		case i == done:
			item.State, item.Status = board.Running, "reviewing"
			item.Began = time.Now()
		}
		b.Items = append(b.Items, item)
	}
	return live.Status{Board: b}
}

func TestTheBoardFollowsTheWorkUntilTheUserTypes(t *testing.T) {
	onStage(t, &fake{flow: "review"}, func(s *stage) {
		s.report(boardAt(107))
		s.shows("107 of 200", "1 failed", "about 4m left", "file106.go", "42s", "$0.25", "+12 −3", "reviewing", "Steer src/file107.go", "↓ 8")
		s.send(tea.WindowSizeMsg{Width: 36, Height: 20})
		s.shows("107 of 200", "src/file107.go", "42s")
		s.write("be")
		s.report(boardAt(108))
		s.enter(" brief")
		s.did("say src/file107.go be brief")
		s.send(tea.WindowSizeMsg{Width: 80, Height: 24})
		s.press("left")
		s.write(" ")
		s.shows("the check failed", "file108.go", "!file106.go")
	})
}

func TestAnItemIsFollowedAlone(t *testing.T) {
	onStage(t, &fake{flow: "review"}, func(s *stage) {
		status := boardAt(1)
		s.report(status)
		s.emit(
			event.Event{Kind: event.Text, Text: "mine", Agent: "actor", Item: "src/file1.go / review", Step: 1},
			event.Event{Kind: event.Text, Text: "another's", Agent: "actor", Item: "src/file10.go", Step: 2},
			event.Event{Kind: event.Runs, Text: "git rev-parse", Item: "src/file1.go", Housekeeping: true, Step: 3})
		s.press("enter")
		s.shows("review actor", "mine", "!another's", "!git rev-parse")
		s.press("ctrl+o")
		s.shows("git rev-parse")

		status.Questions = []live.Question{{ID: "q", Item: "src/file10.go", Text: "May I?"}}
		s.report(status)
		s.shows("!May I?", "a question waits on the board")
		s.enter("hurry")
		s.enter("/diff")
		s.did("say src/file1.go hurry", "diff epic-1 src/file1.go")
		s.press("esc", "esc")
		s.shows("src/file10.go · review asks: May I?")

		s.press("ctrl+o")
		value := []byte(`[{"item":"a.go","state":"failed"}]`)
		s.emit(event.Event{Kind: event.Ended, Ending: &event.Ending{How: event.HowFailed, Reason: "1 failed", Trace: "Traceback", Value: value}})
		s.shows("ITEM  STATE", "a.go  failed", "!Traceback")
	})
}

func TestFilesAreCompletedAnywhereInALine(t *testing.T) {
	onStage(t, &fake{flow: "review"}, func(s *stage) {
		s.write("read @mai")
		s.shows("❯ @src/main.go")
		s.enter("")
		s.write("and @my")
		s.press("tab")
		s.write("to")
		s.press("tab")
		s.enter("then @src/main.go")
		s.did(`say  read @src/main.go and @"my notes/to do.md" then @src/main.go`)
	})
}

func TestWhatDidNotReachTheRunKeepsItsText(t *testing.T) {
	onStage(t, &fake{flow: "review"}, func(s *stage) {
		s.enter("/continue add a test")
		s.shows("still going", "› /continue add a test")
		s.press("ctrl+c")
		s.fake.refuses = true
		s.enter("hurry")
		s.shows("not sent: refused", "› hurry")
		s.press("ctrl+c")
		s.emit(event.Event{Kind: event.Ended, Ending: &event.Ending{How: event.HowStopped}})
		for _, line := range []string{"/btw why", "/resume rounds=5", "/continue add a test"} {
			s.enter(line)
			s.shows("› " + line)
			s.press("ctrl+c")
		}
	})
}
