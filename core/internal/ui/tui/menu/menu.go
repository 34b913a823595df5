// Package menu holds the full-screen menus of the terminal interface: flows,
// epics and settings. Each is a stack of pages, and each page a list of rows.
package menu

import (
	"context"
	"errors"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/ui/setup"
)

// A Screen fills the terminal. It gets every message while it is open, a
// [tea.WindowSizeMsg] first. Its last message is one of the four below.
type Screen interface {
	Init() tea.Cmd
	Update(tea.Msg) (Screen, tea.Cmd)
	View() string
}

// Closed says that the user left the menu. The settings may have changed.
type Closed struct{}

// Chosen says that the user has set a flow up.
type Chosen struct{ Setup setup.Setup }

// Attach asks for a run to be shown, live or past.
type Attach struct{ Epic epic.Summary }

// Resume asks for a run of this workspace to be resumed.
type Resume struct{ Epic epic.Summary }

type menu struct {
	workspace     string
	start         func() tea.Cmd
	pages         []*page
	width, height int

	editor *editor // nil unless a field is being typed in
	fault  error   // this and notice last until the next key
	notice string
	busy   string // work that the keys wait for
	cancel func() // ends that work

	ctx  context.Context // ends with the menu
	stop func()
}

func newMenu(workspace string) *menu {
	m := &menu{workspace: workspace, width: 80, height: 24}
	m.ctx, m.stop = context.WithCancel(context.Background())
	return m
}

// A step changes the menu. It runs in Update, so it must be quick.
type step func() tea.Cmd

// A job is slow work. It runs in a command and must not touch the menu; the
// step that it returns may, and is taken even beside an error.
type job func(context.Context) (step, error)

// finished carries a job's step to the menu that began it, and to no later one.
type finished struct {
	owner *menu
	then  step
}

func (m *menu) Init() tea.Cmd {
	defer m.refresh()
	return m.start()
}

func (m *menu) Update(msg tea.Msg) (Screen, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = max(msg.Width, 1), max(msg.Height, 1)
	case finished:
		if msg.owner == m && m.ctx.Err() == nil {
			cmd = m.take(msg.then)
		}
	case tea.KeyPressMsg:
		cmd = m.press(msg)
	case tea.PasteMsg:
		if m.busy == "" {
			m.fault = nil
			m.typed(msg.Content)
		}
	case tea.MouseWheelMsg:
		if m.editor == nil {
			m.move(map[tea.MouseButton]int{tea.MouseWheelUp: -1, tea.MouseWheelDown: 1}[msg.Button])
		}
	}
	m.scroll()
	return m, cmd
}

func (m *menu) take(s step) tea.Cmd {
	defer m.refresh()
	if s == nil {
		return nil
	}
	return s()
}

// load fills a page in the background, while the keys go on working.
func (m *menu) load(p *page, label string, work job) tea.Cmd {
	p.loading = label
	return func() tea.Msg {
		then, err := work(m.ctx)
		return finished{m, func() tea.Cmd {
			p.loading, p.fault = "", err
			return m.take(then)
		}}
	}
}

// wait does work that changes something. Meanwhile the keys can only cancel it.
func (m *menu) wait(label string, work job) tea.Cmd {
	ctx, cancel := context.WithCancel(m.ctx)
	m.busy, m.cancel = label, cancel
	return func() tea.Msg {
		defer cancel()
		then, err := work(ctx)
		if err != nil && ctx.Err() != nil {
			err = errors.New("cancelled")
		}
		return finished{m, func() tea.Cmd {
			m.busy, m.fault = "", err
			return m.take(then)
		}}
	}
}

// commit waits for a change. If it succeeds, the menu goes back to a page and says so.
func (m *menu) commit(to *page, notice string, change func(context.Context) error) tea.Cmd {
	return m.wait("Saving", func(ctx context.Context) (step, error) {
		if err := change(ctx); err != nil {
			return nil, err
		}
		return func() tea.Cmd {
			m.notice = notice
			return m.backTo(to)
		}, nil
	})
}

func (m *menu) page() *page { return m.pages[len(m.pages)-1] }

func (m *menu) open(p *page) tea.Cmd {
	m.pages = append(m.pages, p)
	m.refresh()
	if p.reload != nil {
		return p.reload()
	}
	return nil
}

func (m *menu) back() tea.Cmd {
	if len(m.pages) == 1 {
		return m.end(Closed{})
	}
	m.pages = m.pages[:len(m.pages)-1]
	return nil
}

// backTo also reads the page again, since what lay above it has changed something.
func (m *menu) backTo(p *page) tea.Cmd {
	for len(m.pages) > 1 && m.page() != p {
		m.back()
	}
	if p.reload != nil {
		return p.reload()
	}
	return nil
}

func (m *menu) end(last tea.Msg) tea.Cmd {
	m.stop()
	return func() tea.Msg { return last }
}
