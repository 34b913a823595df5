package tui

import (
	"cmp"
	"context"
	"time"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/run"
	"hmz.local/core/internal/self/crash"
	"hmz.local/core/internal/ui/setup"
	"hmz.local/core/internal/ui/tui/editor"
	"hmz.local/core/internal/ui/tui/history"
	"hmz.local/core/internal/ui/tui/menu"
	"hmz.local/core/internal/ui/tui/monitor"
	"hmz.local/core/internal/ui/tui/styled"
)

const chatFlow = "chat"

// A page is what fills the middle of the screen.
type page int

const (
	logPage page = iota
	monitorPage
	asidePage
	helpPage
)

type model struct {
	ctx       context.Context
	workspace string
	host      host
	now       func() time.Time
	after     func(time.Duration, func(time.Time) tea.Msg) tea.Cmd

	width, height int
	blurred       bool
	page          page
	offset        int         // how far the help or the side questions are scrolled
	menu          menu.Screen // covers everything while it is open
	monitor       monitor.Monitor
	mouse         mouse
	details       bool
	usualDetails  bool // as the settings last had it
	ticking       bool
	held          bool // runs end with this process

	editor     editor.Editor
	meant      addressee // of its text, when the typing began
	recall     history.Recall
	completion completion
	notice     styled.Span
	armed      string // the key that was pressed once, and acts if it is pressed again
	armings    int
	leaving    bool // /exit is asking what to do with the run

	flow     string       // what a plain line starts
	setup    *setup.Setup // chosen for it in this terminal
	pending  *draft
	starting string // what is being started or attached to
	link     *link  // nil until there is a run
	queue    chan struct{}

	clis   []foundCLI
	looked bool // for the CLIs

	newer string // a line about a newer hmz, until enter or esc
}

// A then is how a command's result changes the model.
type then func() tea.Cmd

func newModel(ctx context.Context, workspace string, h host) *model {
	return &model{ctx: ctx, workspace: workspace, host: h, now: time.Now, after: tea.Tick, width: 80, height: 24}
}

func (m *model) Init() tea.Cmd {
	// Nothing competes with the first frame.
	return m.later(15*time.Millisecond, func() tea.Cmd {
		return tea.Batch(m.loadSettings(), m.loadPast(), m.findRun(), m.findRelease(), m.askAboutReports())
	})
}

func (m *model) later(d time.Duration, do then) tea.Cmd {
	return m.after(d, func(time.Time) tea.Msg { return do })
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	defer crash.Notice()
	cmd := m.handle(msg)
	if m.editor.Empty() {
		m.meant = m.addressee()
	}
	return m, noticed(tea.Batch(cmd, m.wantPage(), m.wantTick()))
}

// noticed has a command's panic reported before Bubble Tea recovers from it.
func noticed(cmd tea.Cmd) tea.Cmd {
	if cmd == nil {
		return nil
	}
	return func() tea.Msg {
		defer crash.Notice()
		msg := cmd()
		batch, _ := msg.(tea.BatchMsg)
		for i := range batch {
			batch[i] = noticed(batch[i])
		}
		return msg
	}
}

func (m *model) handle(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case then:
		return msg()
	case tea.WindowSizeMsg:
		m.width, m.height, m.mouse = msg.Width, msg.Height, mouse{}
	case tea.FocusMsg:
		m.blurred = false
	case tea.BlurMsg:
		m.blurred = true
	case menu.Closed:
		if m.pending != nil && m.editor.Empty() {
			m.editor.Set(m.pending.typed)
		}
		m.menu, m.pending = nil, nil
		return m.loadSettings()
	case menu.Chosen:
		return m.chosen(msg.Setup)
	case menu.Attach:
		m.menu = nil
		return m.attach(msg.Epic.Name)
	case menu.Resume:
		m.menu = nil
		return m.start(run.Request{Workspace: m.workspace, Resume: &run.Resume{Epic: msg.Epic.Name}}, "")
	}
	if m.menu != nil {
		var cmd tea.Cmd
		m.menu, cmd = m.menu.Update(msg)
		return cmd
	}
	switch msg := msg.(type) {
	case tea.KeyPressMsg:
		return m.key(msg)
	case tea.PasteMsg:
		m.editor.Insert(msg.Content)
		return m.edited()
	case tea.MouseMsg:
		return m.point(msg)
	}
	return nil
}

func (m *model) open(screen menu.Screen) tea.Cmd {
	var sized tea.Cmd
	m.menu, sized = screen.Update(tea.WindowSizeMsg{Width: m.width, Height: m.height})
	m.completion.flows = nil // a menu may install one
	return tea.Batch(sized, m.menu.Init())
}

// wantTick keeps the clocks moving while there are any, and not otherwise.
func (m *model) wantTick() tea.Cmd {
	if m.ticking || m.menu != nil || !m.busy() {
		return nil
	}
	m.ticking = true
	return m.later(spinEvery, func() tea.Cmd { m.ticking = false; return nil })
}

func (m *model) busy() bool {
	return m.starting != "" || m.link.live() && m.link.status.Ticking || m.link != nil && m.link.asking()
}

func (m *model) flowName() string { return cmp.Or(m.flow, chatFlow) }

func (m *model) tell(text string) tea.Cmd {
	m.notice = styled.Span{Text: text, Style: styled.Yellow}
	return nil
}

// fail shows an error, if there is one.
func (m *model) fail(err error) tea.Cmd {
	if err != nil {
		m.notice = styled.Span{Text: secret.HideKeys(err.Error()), Style: styled.Red}
	}
	return nil
}
