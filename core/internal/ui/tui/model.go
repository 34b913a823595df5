package tui

import (
	"cmp"
	"context"
	"fmt"
	"time"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/self/crash"
	"hmz.local/core/internal/ui/tui/mention"
	"hmz.local/core/internal/ui/tui/menu"
	"hmz.local/core/internal/ui/tui/monitor"
)

// A page is what fills the middle of the screen.
type page int

const (
	logPage page = iota
	boardPage
	monitorPage
	asidePage
	helpPage
	diffPage
	jobPage
)

// showsRun reports whether the run's questions are shown under the page.
func (p page) showsRun() bool { return p == logPage || p == boardPage }

// The model is the root of the interface. This file routes messages to its
// parts, input.go routes keys and lines, and view.go lays the parts out.
type model struct {
	ctx       context.Context
	workspace string
	host      host
	queue     queue

	width, height int
	blurred       bool // the terminal's window lacks the focus
	ticking       bool // a redraw of the clocks is scheduled
	page          page
	offerBoard    bool // the board opens by itself once it has items, since the user has pressed no key in this run
	helpOffset    int  // how many rows the help is scrolled down
	details       bool // transcripts show tool calls and reasoning
	savedDetails  bool // the value of details in the settings, when they were last read

	launcher  launcher
	conn      *connection // nil until there is a run
	menu      *menu.Menu  // covers everything while it is open
	welcome   welcome
	monitor   monitor.Monitor
	diff      pager
	job       *job // nil until the user has run a command
	selection selection
	panel     panel
	prompt    prompt
	flash     flash
}

func newModel(ctx context.Context, workspace string, h host) *model {
	listFiles := func() *mention.Index { return h.files(ctx) }
	return &model{
		ctx: ctx, workspace: workspace, host: h, width: 80, height: 24,
		launcher: launcher{ctx: ctx, workspace: workspace, host: h},
		prompt:   prompt{listFlows: h.flows, files: fileChoices{list: listFiles}},
	}
}

func (m *model) Init() tea.Cmd {
	load := tea.BatchMsg{m.loadSettings(), m.loadHistory(), m.findRun(), m.findRelease(), m.askAboutReports()}
	// The delay keeps the loading from competing with the first frame.
	return reportingPanics(tea.Tick(15*time.Millisecond, func(time.Time) tea.Msg { return load }))
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	defer crash.Notice()
	cmd := m.route(msg)
	if m.prompt.Empty() {
		m.prompt.meantFor = m.conn.addressee()
	}
	if m.page == boardPage && !m.conn.hasBoard() {
		m.page = logPage
	}
	if !m.conn.live() {
		m.panel.leaving = false
	}
	if m.conn != nil {
		cmd = tea.Batch(cmd, m.conn.fillLog(m.width, m.frame().bodyHeight, m.panel.fail))
	}
	return m, reportingPanics(tea.Batch(cmd, m.scheduleTick()))
}

func (m *model) route(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case callback:
		return msg()
	case planned:
		return m.onPlanned(msg)
	case refused:
		m.launcher.busy = ""
		return m.refuse(msg.err, msg.typed)
	case attached:
		return m.onAttached(msg)
	case updated:
		if msg.from != m.conn {
			return nil
		}
		return tea.Batch(m.onUpdated(msg.update), msg.next)
	case disconnected:
		if msg.from != m.conn {
			return nil
		}
		cmd, err := m.conn.lost(msg.err, m.host)
		return tea.Batch(cmd, m.panel.fail(err))
	case reconnected:
		if msg.from != m.conn {
			return m.panel.fail(msg.run.Close())
		}
		return m.conn.rejoin(msg.run)
	case menu.Closed:
		m.menu = nil
		m.prompt.restore(m.launcher.pending.typed)
		m.launcher.pending = draft{}
		return m.loadSettings()
	case menu.Chosen:
		m.menu = nil
		if start := m.launcher.choose(msg.Setup); start != nil {
			return start
		}
		return m.reset()
	case menu.Attach:
		m.menu = nil
		return m.launcher.attach(msg.Epic.Name)
	case menu.Resume:
		m.menu = nil
		return m.launcher.resume(msg.Epic.Name, nil, "")
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
		m.selection = selection{}
	case tea.FocusMsg:
		m.blurred = false
	case tea.BlurMsg:
		m.blurred = true
	}
	if m.menu != nil {
		return m.menu.Update(msg)
	}
	return m.input(msg)
}

// onUpdated turns to the board when a run first has several items, and back to the transcript for the run's ending.
func (m *model) onUpdated(update live.Update) tea.Cmd {
	wasLive := m.conn.live()
	followsItem := m.page == logPage && m.conn.log.tab.item != "" && !m.conn.log.Scrolled()
	alert := m.conn.apply(update, m.blurred)
	switch {
	case m.conn.live() && m.offerBoard && m.page == logPage && m.conn.status.Board.Count.Total > 1:
		m.offerBoard = false
		m.page = boardPage
	case wasLive && !m.conn.live() && (m.page == boardPage || followsItem):
		m.conn.log.show(tab{})
		m.page = logPage
	}
	return alert
}

func (m *model) onPlanned(p planned) tea.Cmd {
	m.launcher.busy = ""
	if p.request == nil {
		m.launcher.pending = p.draft
		return m.open(menu.Flows(m.workspace, p.flow))
	}
	m.launcher.switchTo(p.flow)
	if p.task == "" && (p.needsTask || p.flow == chatFlow) {
		return m.reset()
	}
	return m.launcher.start(*p.request, p.typed)
}

func (m *model) onAttached(a attached) tea.Cmd {
	m.launcher.busy = ""
	if a.err != nil {
		return tea.Batch(m.panel.fail(fmt.Errorf("attaching to %s: %w", a.name, a.err)), m.findCLIs())
	}
	left := m.leave()
	m.conn = connect(m.ctx, &m.queue, a, m.details)
	m.page = logPage
	m.offerBoard = true
	return tea.Batch(left, m.conn.follow())
}

// leave takes the run off the screen, if there is one.
func (m *model) leave() tea.Cmd {
	conn := m.conn
	if conn == nil {
		return nil
	}
	m.conn = nil
	if conn.goesOn() && !conn.endsOnLeaving() {
		m.panel.tell("The run " + conn.epic.Name + " goes on; /epics returns to it.")
	}
	return conn.leave(m.panel.fail)
}

// reset goes back to the first screen, where a plain line starts the flow.
func (m *model) reset() tea.Cmd {
	m.page = logPage
	return tea.Batch(m.leave(), m.findCLIs())
}

// refuse shows err, if it is not nil, and puts the line that caused it back in the editor.
func (m *model) refuse(err error, typed string) tea.Cmd {
	if err == nil {
		return nil
	}
	restored := m.prompt.restore(typed)
	if !restored && typed != "" {
		err = fmt.Errorf("%w\nThe line is in the history; ↑ brings it back", err)
	}
	return m.panel.fail(err)
}

func (m *model) open(screen *menu.Menu) tea.Cmd {
	m.menu = screen
	sized := screen.Update(tea.WindowSizeMsg{Width: m.width, Height: m.height})
	m.prompt.flows = nil // list the flows again later, since a menu may install one
	return tea.Batch(sized, m.menu.Init())
}

func (m *model) setDetails(on bool) tea.Cmd {
	if m.details != on && m.conn != nil {
		m.conn.log.setDetails(on)
	}
	m.details = on
	return nil
}

// scheduleTick redraws the screen shortly, but only while it shows a spinner or a running clock.
func (m *model) scheduleTick() tea.Cmd {
	if m.ticking || m.menu != nil || m.launcher.busy == "" && !m.conn.animated() && !m.job.running() {
		return nil
	}
	m.ticking = true
	return after(spinEvery, func() { m.ticking = false })
}

// loadSettings applies the details setting only when it has changed, so that /details stays in force.
func (m *model) loadSettings() tea.Cmd {
	return background(m.host.details, func(details bool, err error) tea.Cmd {
		if details != m.savedDetails {
			m.savedDetails = details
			m.setDetails(details)
		}
		return m.panel.fail(err)
	})
}

// loadHistory reads the lines typed in earlier sessions, and the flow last used here.
func (m *model) loadHistory() tea.Cmd {
	return func() tea.Msg {
		last, _ := m.host.remembered("")
		lines, err := m.host.history()
		return callback(func() tea.Cmd {
			m.launcher.flow = cmp.Or(m.launcher.flow, last.Flow)
			m.prompt.recall.Prepend(lines)
			if err != nil {
				return m.panel.fail(fmt.Errorf("reading the history: %w", err))
			}
			return nil
		})
	}
}

// findRun attaches to the workspace's live run, unless the user has already started or opened one.
func (m *model) findRun() tea.Cmd {
	return background(m.host.running, func(name string, err error) tea.Cmd {
		if m.conn != nil || m.launcher.busy != "" {
			return nil
		}
		if name != "" {
			return m.launcher.attach(name)
		}
		return tea.Batch(m.panel.fail(err), m.findCLIs())
	})
}

func (m *model) findRelease() tea.Cmd {
	check := func() (string, error) { return m.host.release(m.ctx), nil }
	return background(check, func(line string, _ error) tea.Cmd {
		m.panel.release = line
		return nil
	})
}

// askAboutReports asks for consent to error reports. If the user has begun to
// type, the question is left for the next start of hmz.
func (m *model) askAboutReports() tea.Cmd {
	read := func() (crash.Status, error) { return m.host.reports(), nil }
	return background(read, func(status crash.Status, _ error) tea.Cmd {
		if !status.Unasked() || m.menu != nil || !m.prompt.Empty() {
			return nil
		}
		return m.open(menu.Consent(status))
	})
}

func (m *model) findCLIs() tea.Cmd {
	find := func() ([]foundCLI, error) { return m.host.clis(m.ctx) }
	return background(find, func(clis []foundCLI, err error) tea.Cmd {
		m.welcome = welcome{clis: clis, searched: true}
		return m.panel.fail(err)
	})
}
