package tui

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/ui/progress"
)

// A run counts as live until its last process has gone, which takes a killed one about 2 s.
const (
	reconnectEvery = 500 * time.Millisecond
	maxLosses      = 10
)

// lost handles the end of following: the run's, its process's or only the connection's.
func (m *model) lost(l *link, err error) tea.Cmd {
	state := l.status.State
	switch {
	case state == epic.Unfinished:
		var news tea.Cmd
		if l.live() {
			news = tea.Raw(progress.Alert(event.Event{Kind: event.Ended, Ending: &event.Ending{How: event.HowFailed, Reason: "its process has gone"}}))
		}
		l.over, m.leaving = true, false
		return tea.Batch(news, m.fail(errors.New("the run's process has gone, and the run is unfinished; /resume goes on from where it was")))
	case l.over || state != epic.Running && state != live.Stopping:
		l.over, m.leaving = true, false
		return m.fail(err)
	case l.losses >= maxLosses:
		l.over, l.status.State, m.leaving = true, "unreachable", false
		return m.fail(fmt.Errorf("the run does not answer (%w); /epics tries again", cmp.Or(err, errors.New("it closed the connection"))))
	}
	l.losses++
	return m.after(reconnectEvery, func(time.Time) tea.Msg {
		run, err := m.host.attach(m.ctx, l.epic.Name)
		return then(func() tea.Cmd { return m.rejoin(l, run, err) })
	})
}

func (m *model) rejoin(l *link, run live.Run, err error) tea.Cmd {
	switch {
	case m.link == l && err != nil:
		return m.lost(l, err)
	case err != nil:
		return nil
	case m.link != l:
		return m.fail(run.Close())
	}
	l.close()
	l.run, l.claimed = run, false
	losses := l.losses
	return tea.Batch(m.follow(l), m.later(4*reconnectEvery, func() tea.Cmd {
		if l.losses == losses { // it has held
			l.losses = 0
		}
		return nil
	}))
}
