package tui

import (
	"context"
	"fmt"
	"slices"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/ui/progress"
)

func (m *model) attach(name string) tea.Cmd {
	m.starting = "attaching"
	return func() tea.Msg {
		run, err := m.host.attach(m.ctx, name)
		var last []live.Record
		if err == nil {
			if last, err = run.Before(live.End, 1); err != nil {
				_ = run.Close()
			}
		}
		return then(func() tea.Cmd {
			if m.starting = ""; err != nil {
				return tea.Batch(m.fail(fmt.Errorf("attaching to %s: %w", name, err)), m.findCLIs())
			}
			left := m.leave()
			l := &link{run: run, epic: run.Summary(), unread: map[string]bool{}}
			l.status.State, l.over = l.epic.State, l.epic.State != epic.Running
			if len(last) > 0 {
				l.end, l.over = last[0].Next, l.over || last[0].Kind == event.Ended
			}
			l.show(tab{}, m.details)
			m.link, m.page = l, logPage
			return tea.Batch(left, m.follow(l))
		})
	}
}

// leave lets go of the run on the screen. A chat that nobody else is in ends.
func (m *model) leave() tea.Cmd {
	l := m.link
	if m.link = nil; l == nil {
		return nil
	}
	l.cancel()
	if l.betweenTurns() && len(l.status.Clients) <= 1 {
		id := l.question().ID
		return m.inOrder(func() error { defer l.close(); return l.run.Answer(m.ctx, id, "") }, m.fail)
	}
	if l.live() && !l.stopping() {
		m.tell("The run " + l.epic.Name + " goes on; /epics returns to it.")
	}
	return m.inOrder(func() error { l.close(); return nil }, m.fail)
}

// follow takes one update at a time, so that a flood waits on disk and not in memory.
func (m *model) follow(l *link) tea.Cmd {
	ctx, cancel := context.WithCancel(m.ctx)
	l.cancel = cancel
	run, offset, updates := l.run, l.end, make(chan live.Update)
	var err error
	go func() {
		defer close(updates)
		err = run.Follow(ctx, offset, func(u live.Update) error {
			if u.Records = slices.Clone(u.Records); u.Status != nil {
				u.Status = new(*u.Status)
			}
			select {
			case updates <- u:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}()
	var next tea.Cmd
	next = func() tea.Msg {
		update, more := <-updates
		return then(func() tea.Cmd {
			switch {
			case m.link != l:
				return nil
			case !more:
				return m.lost(l, err)
			}
			return tea.Batch(m.take(l, update), next)
		})
	}
	return next
}

func (m *model) take(l *link, u live.Update) tea.Cmd {
	var news tea.Cmd
	// A session's first prompt is known to be its own only once an event has its id.
	first := l.tab.id != "" && l.log.Held() == 0 && slices.ContainsFunc(u.Records, func(r live.Record) bool { return r.Session == l.tab.id })
	l.log.Append(u.Records)
	for _, record := range u.Records {
		l.end, l.losses = record.Next, 0
		// Every reply in a chat is a question, and news only to one who has looked away.
		if reply := l.chat() && record.Kind == event.Asks && record.Agent == ""; record.Alerts() && (m.blurred || !reply) {
			news = tea.Raw(progress.Alert(record.Event))
		}
		switch {
		case record.Kind == event.Ended && record.Ending != nil:
			l.over, l.status.State = true, string(record.Ending.How)
		case l.tab.role != "" && record.Agent != l.tab.role && record.Kind == event.Text:
			l.unread[record.Agent] = true
		}
	}
	if first {
		l.show(l.tab, m.details)
	}
	if u.Status != nil {
		m.takeStatus(l, *u.Status)
	}
	m.leaving = m.leaving && l.live()
	return news
}

func (m *model) takeStatus(l *link, status live.Status) {
	before := l.question()
	if l.over && (status.State == epic.Running || status.State == live.Stopping) {
		status.State, status.Ticking = l.status.State, false
	}
	l.status = status
	if q := l.question(); q == nil || before == nil || before.ID != q.ID {
		l.option = 0
	}
	for _, s := range status.Sessions {
		if s.Key == l.tab.key && s.ID != l.tab.id {
			l.show(tab{s.Role, s.Key, s.ID}, m.details)
		}
	}
}

// wantPage reads from disk what the screen lacks.
func (m *model) wantPage() tea.Cmd {
	if m.link == nil {
		return nil
	}
	log := m.link.log
	log.Resize(m.width, m.frame().bodyHeight)
	if q := m.link.question(); q != nil && m.fitsPanel(q) {
		log.Aloft = q.ID
	} else {
		log.Aloft = ""
	}
	read := log.Want(m.link.run)
	if read == nil {
		return nil
	}
	return func() tea.Msg {
		page := read()
		return then(func() tea.Cmd { log.Take(page); return m.fail(page.Err) })
	}
}
