// Package menu holds the full-screen menus of the terminal interface: flows,
// epics and settings. menu.go, page.go and view.go are the machinery, and each
// other file builds the pages of one subject.
package menu

import (
	"context"
	"errors"
	"slices"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/ui/setup"
	"hmz.local/core/internal/ui/tui/styled"
)

// Closed says that the user left the menu. The settings may have changed.
type Closed struct{}

// Chosen says that the user has set a flow up.
type Chosen struct{ Setup setup.Setup }

// Attach asks for a run to be shown, live or past.
type Attach struct{ Epic epic.Summary }

// Resume asks for a run of this workspace to be resumed.
type Resume struct{ Epic epic.Summary }

// A Menu is a stack of pages that fills the terminal. It ends by sending
// [Closed], [Chosen], [Attach] or [Resume].
type Menu struct {
	workspace     string
	start         func() tea.Cmd
	pages         []*page
	width, height int

	editor *fieldEditor // nil unless a field is being typed in
	fault  error        // shown until the next key, as is notice
	notice string
	busy   string // the label of the work that blocks the keys, or ""
	cancel func() // cancels that work

	ctx  context.Context // cancelled by stop when the menu ends
	stop func()
}

func newMenu(workspace string, first *page) *Menu {
	m := &Menu{workspace: workspace, pages: []*page{first}, width: 80, height: 24}
	m.ctx, m.stop = context.WithCancel(context.Background())
	return m
}

// A step changes the menu. It runs in Update, so it must be quick.
type step func() tea.Cmd

// A job is slow work. It runs on another goroutine and must not touch the menu.
// The step that it returns may do so, and is run even if there is an error too.
type job func(context.Context) (step, error)

// finished carries a job's step back to Update. A menu ignores it if another menu began the job.
type finished struct {
	owner *Menu
	then  step
}

// Init begins to load the first page.
func (m *Menu) Init() tea.Cmd { return m.take(m.start) }

// Update must be given every message while the menu is open, a [tea.WindowSizeMsg] first.
func (m *Menu) Update(msg tea.Msg) (cmd tea.Cmd) {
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
		if m.editor == nil && msg.Button == tea.MouseWheelUp {
			m.page().move(-1)
		} else if m.editor == nil && msg.Button == tea.MouseWheelDown {
			m.page().move(1)
		}
	}
	m.page().scroll(m.frame().listHeight)
	return cmd
}

// take runs a step, which may be nil, and then rebuilds the rows of the page in view.
func (m *Menu) take(s step) tea.Cmd {
	defer func() { m.page().refresh() }()
	if s == nil {
		return nil
	}
	return s()
}

// load fills a page in the background, while the keys go on working.
func (m *Menu) load(p *page, label string, work job) tea.Cmd {
	p.loading = label
	return func() tea.Msg {
		then, err := work(m.ctx)
		return finished{m, func() tea.Cmd {
			p.loading = ""
			p.fault = err
			return m.take(then)
		}}
	}
}

// wait runs a job, and blocks every key but those that cancel it.
func (m *Menu) wait(label string, work job) tea.Cmd {
	ctx, cancel := context.WithCancel(m.ctx)
	m.busy = label
	m.cancel = cancel
	return func() tea.Msg {
		defer cancel()
		then, err := work(ctx)
		if err != nil && ctx.Err() != nil {
			err = errors.New("cancelled")
		}
		return finished{m, func() tea.Cmd {
			m.busy = ""
			m.fault = err
			return m.take(then)
		}}
	}
}

// commit waits for a change to be saved. If it succeeds, the menu goes back to the page to, and shows notice.
func (m *Menu) commit(to *page, notice string, change func(context.Context) error) tea.Cmd {
	return m.wait("Saving", func(ctx context.Context) (step, error) {
		if err := change(ctx); err != nil {
			return nil, err
		}
		return m.backTo(to, notice), nil
	})
}

func (m *Menu) page() *page { return m.pages[len(m.pages)-1] }

func (m *Menu) open(p *page) tea.Cmd {
	m.pages = append(m.pages, p)
	p.refresh()
	p.point(p.startAt)
	return m.take(p.reload)
}

// opens returns the step that opens a page.
func (m *Menu) opens(p *page) step { return func() tea.Cmd { return m.open(p) } }

func (m *Menu) back() tea.Cmd {
	if len(m.pages) == 1 {
		return m.end(Closed{})
	}
	m.pages = m.pages[:len(m.pages)-1]
	return nil
}

// backTo returns the step that goes back to a page after a change, shows a notice and reads the page again.
func (m *Menu) backTo(p *page, notice string) step {
	return func() tea.Cmd {
		m.notice = notice
		for len(m.pages) > 1 && m.page() != p {
			m.back()
		}
		return m.take(p.reload)
	}
}

func (m *Menu) end(last tea.Msg) tea.Cmd {
	m.stop()
	return func() tea.Msg { return last }
}

const maxQuery = 1024

// actions returns the keys that work now. Both press and the hints on the last line use it, so they always agree.
func (m *Menu) actions() (all []action) {
	p := m.page()
	r := p.current()
	switch {
	case m.busy != "":
		return []action{{"esc", "cancel", does(m.cancel)}}
	case m.editor != nil:
		return []action{{"enter", "keep", m.keep}, {"esc", "cancel", does(func() { m.editor = nil })}}
	case r.field != nil:
		all = append(all, action{"enter", "edit", does(func() { m.editor = newFieldEditor(r.field, r.field.value) })})
	case r.do != nil:
		all = append(all, action{"enter", r.verb, r.do})
	}
	all = slices.Concat(all, r.keys, p.keys)
	if f := m.frame(); len(f.pane) > f.paneHeight {
		all = append(all, action{"tab", "read all", m.opens(&page{title: "More", text: f.paneText})})
	}
	switch {
	case p.query != "":
		return append(all, action{"esc", "clear", does(func() { p.search("") })})
	case len(m.pages) == 1:
		return append(all, action{"esc", "close", m.leave})
	}
	return append(all, action{"esc", "back", m.leave})
}

func (m *Menu) leave() tea.Cmd {
	if p := m.page(); p.dirty != nil && p.dirty() {
		return m.take(m.confirm("Not saved", "Leave, and lose what you changed?", "", "Yes, leave", m.back))
	}
	return m.back()
}

func (m *Menu) press(msg tea.KeyPressMsg) tea.Cmd {
	key := msg.String()
	switch {
	case m.ctx.Err() != nil: // the menu has sent its last message
		return nil
	case key == "ctrl+c", key == "ctrl+q":
		return m.end(Closed{})
	case key == "ctrl+s" && m.editor != nil && m.busy == "": // keep the field, and then save the form
		m.take(m.keep)
		if m.editor != nil {
			return nil
		}
	case key == "delete" && m.editor == nil:
		key = "del"
	}
	actions := m.actions()
	m.fault = nil
	m.notice = ""
	if at := slices.IndexFunc(actions, func(a action) bool { return a.key == key }); at >= 0 {
		return m.take(actions[at].do)
	}
	switch {
	case m.busy != "":
	case msg.Text != "":
		m.typed(msg.Text)
	case m.editor == nil:
		m.page().press(key, m.frame().listHeight)
	case key == "up", key == "down", key == "tab":
		m.take(m.keep)
		if m.editor == nil {
			m.page().press(key, m.frame().listHeight)
		}
	default:
		m.editor.press(key)
	}
	return nil
}

// typed takes typed or pasted text. On a field it starts a new value, and elsewhere it extends the filter.
func (m *Menu) typed(text string) {
	p := m.page()
	if f := p.current().field; m.editor == nil && f != nil {
		m.editor = newFieldEditor(f, "")
	}
	if m.editor != nil {
		m.fault = m.editor.insert(text)
	} else if p.filters && len(p.query) < maxQuery {
		p.search(p.query + oneLine(clip(text, maxQuery)))
	}
}

// keep stores the edited value and closes the editor, unless the value is invalid.
func (m *Menu) keep() tea.Cmd {
	if e := m.editor; e.fault == nil {
		m.editor = nil
		e.set(e.entered())
	}
	return nil
}

// confirm returns the step that asks before an action that cannot be undone. The cursor starts on "No".
func (m *Menu) confirm(title, question, about, yes string, do step) step {
	return func() tea.Cmd {
		return m.open(&page{title: title, intro: paragraphs(question, about), all: []row{button("No", m.back), button(yes, m.backThen(do))}})
	}
}

// backThen returns the step that goes back a page, and then takes the step next.
func (m *Menu) backThen(next step) step {
	return func() tea.Cmd {
		m.back()
		return next()
	}
}

// option returns a row that passes value to set and goes back a page.
func (m *Menu) option(label, note, value string, set func(string)) row {
	return row{label: label, cells: []cell{{note, styled.Dim}}, verb: "choose", do: m.backThen(does(func() { set(value) }))}
}

// picker makes a page that offers words, after a row for the empty value if none gives it a label.
func (m *Menu) picker(title, none string, words []string, now string, set func(string)) *page {
	p := &page{title: title, filters: true, startAt: now}
	if none != "" {
		p.all = []row{m.option(none, "", "", set)}
	}
	for _, word := range words {
		p.all = append(p.all, m.option(word, "", word, set))
	}
	return p
}

// withCLIs finds the CLIs and accounts, and then opens the page that build makes of them.
func (m *Menu) withCLIs(build func(*setup.Roster) *page) tea.Cmd {
	return m.wait("Looking for CLIs", func(ctx context.Context) (step, error) {
		r, err := setup.Survey(ctx, m.workspace)
		if err != nil {
			return nil, err
		}
		return m.opens(build(r)), nil
	})
}

// formPage makes a form with a Save button. It has unsaved edits whenever the result of state has changed.
func formPage(title string, state func() string, fields func() []row, save step) *page {
	before := state()
	return &page{
		title: title, keys: []action{{"ctrl+s", "save", save}}, dirty: func() bool { return state() != before },
		rows: func() []row { return append(fields(), heading(""), button("Save", save)) },
	}
}

// savedList opens a list of the saved items that read returns, above a button that adds one.
func (m *Menu) savedList(title, add, about string, adder func(*page) tea.Cmd, read func(context.Context, *page) ([]row, error)) tea.Cmd {
	p := &page{title: title, about: about, filters: true}
	p.reload = func() tea.Cmd {
		p.search("") // an old filter could hide an item that was just added
		return m.load(p, "Reading", func(ctx context.Context) (step, error) {
			found, err := read(ctx, p)
			found = append(found, button(add, func() tea.Cmd { return adder(p) }))
			return does(func() { p.all = found }), err
		})
	}
	return m.open(p)
}

// remove returns the step that asks for confirmation, removes an item and goes back to its list.
func (m *Menu) remove(list *page, name, about string, remove func(context.Context) error) step {
	return m.confirm("Remove", "Remove "+name+"?", about, "Yes, remove", func() tea.Cmd {
		return m.commit(list, "Removed "+name+".", remove)
	})
}
