// Package tui is the terminal interface that bare hmz opens. It shows runs and
// passes on what a person says to them; it holds none of their logic.
//
// Nothing here may import bubbles' textarea or textinput: their clipboard
// package searches PATH at init, which every start of hmz would pay for.
package tui

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"golang.org/x/term"

	"hmz.local/core/internal/run/daemon"
	"hmz.local/core/internal/ui/progress"
)

// Run holds the terminal until the person leaves. It returns a last word for
// them, or "".
func Run(ctx context.Context, workspace string, in, out *os.File) (farewell string, err error) {
	ctx, cancel := context.WithCancel(ctx)
	outside := system{workspace, new(sync.RWMutex)}
	defer outside.looking.Lock() // waits until cancel has ended the CLIs that were being asked
	defer cancel()
	m := newModel(ctx, workspace, outside)
	m.held = daemon.Held()
	if width, height, err := term.GetSize(int(out.Fd())); err == nil && width > 0 && height > 0 {
		m.width, m.height = width, height
	}
	// Left to itself, Bubble Tea would start tmux to ask about its colours.
	profile := colorprofile.ANSI
	if !progress.Colour(os.Getenv, true) {
		profile = colorprofile.ASCII
	}
	_, err = tea.NewProgram(m, tea.WithContext(ctx), tea.WithInput(in), tea.WithOutput(out),
		tea.WithColorProfile(profile), tea.WithFPS(120)).Run()
	if errors.Is(err, tea.ErrInterrupted) {
		err = nil
	}
	m.settle()
	if m.held {
		stopping, stop := signal.NotifyContext(ctx, os.Interrupt)
		defer stop()
		err = errors.Join(err, daemon.StopHeld(stopping))
	} else if m.link.live() && !m.link.stopping() {
		farewell = "The run " + m.link.epic.Name + " goes on. Run hmz here to return to it."
	}
	m.link.close()
	return farewell, err
}
