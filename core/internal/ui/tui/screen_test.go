package tui

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/ui/tui/styled"
)

const hostile = "\x1b]0;title\a\x1b[2J\x1b[38;2;1;2;3m\x1bP+q\x1b\\\u009b6n\b\u202e 漢字😀\ttab\r\n"

// tour puts text wherever a run can, and calls look on every screen.
func tour(t *testing.T, text string, look func(s *stage)) {
	onStage(t, &fake{found: []foundCLI{{name: text, version: text}, {name: text, fault: text}, {name: text, fault: text, missing: true}}}, func(s *stage) {
		look(s)
		s.fake.flow = text
		s.spawn(s.launcher.attach("epic-1"))
		s.send()
		s.report(live.Status{})
		s.press("ctrl+o")
		for _, kind := range []event.Kind{
			event.Begins, event.Text, event.Reasoning, event.Tool, event.Subagent, event.SubagentEnds, event.Asks, event.Took, event.Notice,
			event.Result, event.Failed, event.Ends, event.Note, event.Printed, event.Runs, event.Ran, event.Answered,
		} {
			s.emit(event.Event{Kind: kind, Text: string(kind) + " " + text, Item: text, Agent: text, CLI: text, Model: text, Account: text})
			look(s)
		}
		status := live.Status{
			Budget:   budget.Limits{Duration: new(time.Hour), Cost: new(0.0), OutputTokens: new(int64(5))},
			Usage:    event.Usage{Output: 9, Cost: new(1.5), Tokens: map[string]int64{text: 9}},
			Sessions: []live.Session{{Key: text, Role: "actor", CLI: text, ID: text, Since: time.Now(), Waiting: strings.Fields(text)}, {Key: "actor/2", Role: "actor"}},
			Branches: []live.Branch{{ID: "0.1.2", Call: text, Op: text, About: text}},
			Resting:  []live.Rest{{Account: text}}, Clients: []string{text}, Claim: text,
		}
		status.Board = board.Board{Count: board.Count{Total: 3, Done: 1, Failed: 1, Running: 1, SecondsLeft: new(90.0)}, Items: []board.Item{
			{Name: text, Title: text, State: board.Running, Status: text, Cost: new(1.5), Files: 1, Added: 1000},
			{Name: text + " / p", Title: text, Parent: text, Phase: true},
			{Name: text + " / c", Title: text, Parent: text, State: board.Failed, Status: text},
		}}
		s.report(status)
		look(s)
		for _, key := range []string{"left", "down", "enter", "tab"} {
			s.press(key)
			look(s)
		}
		s.enter("/diff")
		look(s)
		s.press("esc")
		status.Questions = []live.Question{{ID: "q", Role: text, Text: text, Options: append(strings.Fields(text), text)}}
		s.report(status)
		for _, step := range []func(){
			func() { s.press("up") },
			func() { s.press("left", "left"); s.write(" ") },
			func() { s.press("enter") },
			func() { s.send(tea.PasteMsg{Content: text}) },
			func() { s.press("ctrl+c"); s.write("/") },
			func() { s.enter("help") },
			func() { s.write("/btw "); s.send(tea.PasteMsg{Content: text}); s.press("enter") },
			func() { s.press("esc", "ctrl+q") },
			func() {
				s.emit(event.Event{Kind: event.Ended, Ending: &event.Ending{How: event.HowFailed, Reason: text, Trace: text, Value: []byte(`"\u001b[2Ja"`)}})
			},
			func() {
				table, _ := json.Marshal([]map[string]string{{text: text, "b": text}})
				s.emit(event.Event{Kind: event.Ended, Ending: &event.Ending{How: event.HowDone, Value: table}})
			},
			func() { s.enter("/undo") },
		} {
			step()
			look(s)
		}
	})
}

func TestEveryScreenFits(t *testing.T) {
	tour(t, strings.Repeat("a word 漢字😀 "+strings.Repeat("x", 90), 4), func(s *stage) {
		for _, size := range []tea.WindowSizeMsg{{Width: 60, Height: 15}, {Width: 80, Height: 24}, {Width: 160, Height: 50}, {Width: 3, Height: 2}} {
			s.send(size)
			view := s.View()
			lines := strings.Split(view.Content, "\n")
			if len(lines) != size.Height || view.Cursor != nil && (view.Cursor.X >= size.Width || view.Cursor.Y >= size.Height) {
				s.t.Errorf("at %v there are %d lines, and the cursor is %v", size, len(lines), view.Cursor)
			}
			for _, line := range lines {
				if styled.Width(line) > size.Width {
					s.t.Errorf("at %v this is too wide: %q", size, line)
				}
			}
		}
	})
}

func TestOnlyOurOwnSixteenColoursReachTheTerminal(t *testing.T) {
	ours := regexp.MustCompile(`\x1b\[((3[1-6]|[1-479]);?)*m`)
	tour(t, hostile, func(s *stage) {
		screen := ours.ReplaceAllString(s.View().Content, "")
		if strings.ContainsFunc(screen, func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }) {
			s.t.Errorf("the screen holds %q", screen)
		}
		if strings.Contains(s.raw, "\x1b]0;") || strings.Contains(s.raw, "\x1b[2J") {
			s.t.Errorf("a notification holds %q", s.raw)
		}
	})
}

func TestNothingTicksWhileNothingWorks(t *testing.T) {
	onStage(t, &fake{}, func(s *stage) {
		idle := func(want bool) {
			s.t.Helper()
			s.wait(time.Second)
			updates, screen := s.updates, s.View().Content
			if s.wait(10 * time.Second); (updates == s.updates && screen == s.View().Content) != want {
				s.t.Errorf("want idle: %t; there were %d updates", want, s.updates-updates)
			}
		}
		idle(true)
		s.enter("$review it")
		s.report(live.Status{Ticking: true})
		idle(false)
		s.report(live.Status{Questions: []live.Question{{ID: "q"}}})
		idle(true)
		s.report(live.Status{Ticking: true})
		s.emit(event.Event{Kind: event.Ended, Ending: &event.Ending{How: event.HowDone, Success: true}})
		idle(true)
	})
}

func TestAMegabytePasteArrivesWhole(t *testing.T) {
	onStage(t, &fake{flow: "review"}, func(s *stage) {
		paste := strings.Repeat("漢字 012345678\n", 1<<16) + "end"
		s.send(tea.PasteMsg{Content: paste})
		s.shows("[pasted 65.5k lines]")
		s.did()
		s.press("enter")
		s.did("say  " + paste)
	})
}

func TestScrollingAndDraggingToCopy(t *testing.T) {
	onStage(t, &fake{flow: "review"}, func(s *stage) {
		s.emit(event.Event{Kind: event.Printed, Text: "the top" + strings.Repeat("\nmore", 25) + "\nthe end"})
		s.shows("!the top", "the end")
		s.press("pgup")
		s.shows("the top", "!the end", "newer below")
		s.send(tea.MouseClickMsg{X: 2, Y: 2, Button: tea.MouseLeft}, tea.MouseMotionMsg{X: 3, Y: 3, Button: tea.MouseLeft})
		if got := s.selection.span.Text(s.selection.rows); got != "the top\nmo" {
			s.t.Errorf("selected %q", got)
		}
		s.send(tea.MouseReleaseMsg{X: 3, Y: 3})
		s.shows("copied")
		s.press("esc")
		s.shows("the end", "!newer below")
	})
}
