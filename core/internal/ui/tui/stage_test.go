package tui

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/live"
)

// A stage runs the model as Bubble Tea would, in a bubble whose clock moves only in wait.
type stage struct {
	*model
	t    *testing.T
	fake *fake

	mu      sync.Mutex // guards inbox
	inbox   []tea.Msg
	updates int
	quit    bool
	raw     string // what went to the terminal beside the frames
}

func onStage(t *testing.T, f *fake, play func(s *stage)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f.updates = make(chan live.Update)
		s := &stage{model: newModel(t.Context(), "/work", f), t: t, fake: f}
		s.spawn(s.Init())
		s.wait(time.Second)
		play(s)
		s.conn.close()
		time.Sleep(time.Minute) // lets the timers run out
	})
}

func (s *stage) spawn(cmd tea.Cmd) {
	if cmd != nil {
		go func() {
			msg := cmd()
			s.mu.Lock()
			defer s.mu.Unlock()
			s.inbox = append(s.inbox, msg)
		}()
	}
}

// send delivers messages, and then all that follows from them.
func (s *stage) send(msgs ...tea.Msg) {
	for {
		for _, msg := range msgs {
			switch msg := msg.(type) {
			case tea.BatchMsg:
				for _, cmd := range msg {
					s.spawn(cmd)
				}
			case tea.QuitMsg:
				s.quit = true
			case tea.RawMsg:
				s.raw += fmt.Sprint(msg.Msg)
			default:
				s.updates++
				_, cmd := s.Update(msg)
				s.spawn(cmd)
			}
		}
		synctest.Wait()
		s.mu.Lock()
		msgs, s.inbox = s.inbox, nil
		s.mu.Unlock()
		if len(msgs) == 0 {
			return
		}
	}
}

func (s *stage) wait(d time.Duration) {
	for ; d > 0; d -= spinEvery {
		time.Sleep(spinEvery)
		s.send()
	}
}

func (s *stage) press(names ...string) {
	codes := map[string]rune{"enter": tea.KeyEnter, "esc": tea.KeyEscape, "tab": tea.KeyTab, "up": tea.KeyUp, "down": tea.KeyDown, "left": tea.KeyLeft, "pgup": tea.KeyPgUp}
	for _, name := range names {
		key := tea.KeyPressMsg{Code: codes[name]}
		if letter, found := strings.CutPrefix(name, "ctrl+"); found {
			key = tea.KeyPressMsg{Code: rune(letter[0]), Mod: tea.ModCtrl}
		}
		s.send(key)
	}
}

func (s *stage) write(text string) {
	for _, r := range text {
		s.send(tea.KeyPressMsg{Code: r, Text: string(r)})
	}
}

func (s *stage) enter(text string) { s.write(text); s.press("enter") }

func (s *stage) emit(events ...event.Event) {
	s.fake.updates <- live.Update{Records: s.fake.add(events...)}
	s.send()
}

func (s *stage) report(status live.Status) {
	if status.At = time.Now(); status.State == "" {
		status.State = "running"
	}
	s.fake.updates <- live.Update{Status: &status}
	s.send()
}

// shows checks the screen for texts, or for their absence after a "!".
func (s *stage) shows(texts ...string) {
	s.t.Helper()
	screen := ansi.Strip(s.View().Content)
	for _, text := range texts {
		if text, absent := strings.CutPrefix(text, "!"); strings.Contains(screen, text) == absent {
			s.t.Errorf("want %q on the screen: %t\n%s", text, !absent, screen)
		}
	}
}

// did checks what was asked of the host and the run since the last check.
func (s *stage) did(want ...string) {
	s.t.Helper()
	if !slices.Equal(s.fake.calls, want) {
		s.t.Errorf("did %.200q, want %.200q", s.fake.calls, want)
	}
	s.fake.calls = nil
}
