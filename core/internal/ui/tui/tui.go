// Package tui is the terminal interface that bare hmz opens. It shows runs and
// passes on what the user says to them; it holds none of their logic.
//
// The root [model] receives every message and passes it to its parts: the
// launcher, the connection, the prompt, the panel and so on. No part refers back to the root.
package tui

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"golang.org/x/term"

	"hmz.local/core/internal/run/daemon"
	"hmz.local/core/internal/self/crash"
	"hmz.local/core/internal/ui/progress"
)

// Run shows the interface until the user leaves. It returns a message to print
// afterwards, or "".
// Bare hmz prints its help instead if it has no terminal, or if TERM is dumb.
func Run(ctx context.Context, workspace string, in, out *os.File) (farewell string, err error) {
	ctx, cancel := context.WithCancel(ctx)
	outside := system{workspace, new(sync.RWMutex)}
	defer outside.working.Lock() // waits for an undo, and until cancel has ended the CLIs that were asked for their versions
	defer cancel()
	m := newModel(ctx, workspace, outside)
	m.panel.noDaemon = daemon.Held()
	if width, height, err := term.GetSize(int(out.Fd())); err == nil && width > 0 && height > 0 {
		m.width, m.height = width, height
	}
	// Without a profile, Bubble Tea would start tmux to ask about its colours.
	profile := colorprofile.ANSI
	if !progress.Colour(os.Getenv, true) {
		profile = colorprofile.ASCII
	}
	_, err = tea.NewProgram(m, tea.WithContext(ctx), tea.WithInput(in), tea.WithOutput(out),
		tea.WithColorProfile(profile), tea.WithFPS(120)).Run()
	if errors.Is(err, tea.ErrInterrupted) {
		err = nil
	}
	m.queue.drain()
	if m.panel.noDaemon {
		stopping, stop := signal.NotifyContext(ctx, os.Interrupt)
		defer stop()
		err = errors.Join(err, daemon.StopHeld(stopping))
	} else if m.conn.goesOn() {
		farewell = "The run " + m.conn.epic.Name + " goes on. Run hmz here to return to it."
	}
	m.conn.close()
	return farewell, err
}

// A callback is a message that the main loop calls. It is how the result of
// slow work changes the model, which only the main loop may touch.
type callback func() tea.Cmd

// background calls work on another goroutine, and then done on the main loop.
func background[T any](work func() (T, error), done func(T, error) tea.Cmd) tea.Cmd {
	return func() tea.Msg {
		result, err := work()
		return callback(func() tea.Cmd { return done(result, err) })
	}
}

// after calls do on the main loop once the delay has passed.
func after(delay time.Duration, do func()) tea.Cmd {
	return tea.Tick(delay, func(time.Time) tea.Msg {
		return callback(func() tea.Cmd {
			do()
			return nil
		})
	})
}

// reportingPanics wraps cmd so that a panic in it is reported before Bubble Tea recovers from it.
func reportingPanics(cmd tea.Cmd) tea.Cmd {
	if cmd == nil {
		return nil
	}
	return func() tea.Msg {
		defer crash.Notice()
		msg := cmd()
		batch, _ := msg.(tea.BatchMsg)
		for i := range batch {
			batch[i] = reportingPanics(batch[i])
		}
		return msg
	}
}

// A queue does work in the background, one piece at a time, so that lines reach
// the run in the order in which they were typed.
type queue struct {
	last chan struct{} // closed when the newest piece has finished
}

// add starts work once all earlier work has finished, even if the returned
// command is never run. The command calls done on the main loop.
func (q *queue) add(work func() error, done func(error) tea.Cmd) tea.Cmd {
	previous := q.last
	finished := make(chan struct{})
	q.last = finished
	var err error
	go func() {
		defer close(finished)
		if previous != nil {
			<-previous
		}
		err = work()
	}()
	return func() tea.Msg {
		<-finished
		return callback(func() tea.Cmd { return done(err) })
	}
}

// drain waits up to 3 s for the queued work, so that the last line typed is not lost at exit.
func (q *queue) drain() {
	if q.last != nil {
		select {
		case <-q.last:
		case <-time.After(3 * time.Second):
		}
	}
}
