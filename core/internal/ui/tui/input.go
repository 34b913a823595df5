package tui

import (
	"fmt"
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/ui/tui/styled"
)

const wheelRows = 3

// input handles the keyboard and the mouse while no menu is open.
func (m *model) input(msg tea.Msg) tea.Cmd {
	inBody := func(x, y int) styled.Point { return styled.Point{X: x, Y: y - 1} } // the header takes the first line
	switch msg := msg.(type) {
	case tea.KeyPressMsg:
		return m.key(msg)
	case tea.PasteMsg:
		m.hold()
		m.prompt.Insert(msg.Content)
		return m.prompt.edited()
	case tea.MouseWheelMsg:
		m.selection = selection{}
		m.scroll(wheelRows * direction(msg.Button, tea.MouseWheelUp, tea.MouseWheelDown))
	case tea.MouseClickMsg:
		rows := m.body(m.frame().bodyHeight)
		if at := inBody(msg.X, msg.Y); msg.Button == tea.MouseLeft && at.Y >= 0 && at.Y < len(rows) {
			m.selection.click(rows, at)
		} else {
			m.selection = selection{}
		}
	case tea.MouseMotionMsg:
		m.selection.drag(inBody(msg.X, msg.Y))
	case tea.MouseReleaseMsg:
		if copied := m.selection.release(); copied != nil {
			return tea.Batch(copied, m.flash.show("copied", copiedFor))
		}
	}
	return nil
}

// direction returns -1 if got is up, 1 if it is down, and otherwise 0.
func direction[T comparable](got, up, down T) int {
	switch got {
	case up:
		return -1
	case down:
		return 1
	}
	return 0
}

func (m *model) key(key tea.KeyPressMsg) tea.Cmd {
	name := key.Keystroke()
	m.selection = selection{}
	m.flash.keyPressed(name)
	m.hold()
	if m.panel.leaving {
		return m.leavingKey(name)
	}
	if asking := m.panel.asking; asking != nil {
		m.panel.asking = nil
		if name == "y" && m.prompt.Empty() {
			return asking.yes()
		}
		return m.panel.tell("Nothing was changed.")
	}
	if m.page == jobPage && m.job.running() && (name == "esc" || name == "ctrl+c" && m.prompt.Empty()) {
		m.job.interrupt()
		return nil
	}
	if cmd, used := m.prompt.completionKey(name, m.submit); used {
		return cmd
	}
	if m.prompt.Empty() && m.pageKey(name) {
		return nil
	}
	switch name {
	case "enter":
		m.panel.release = ""
		return m.submit()
	case "ctrl+c":
		return m.interrupt()
	case "ctrl+q":
		return m.exit()
	case "ctrl+z":
		return tea.Suspend
	case "ctrl+l":
		return tea.ClearScreen
	case "ctrl+o":
		return m.setDetails(!m.details)
	case "esc":
		m.escape()
	case "tab", "shift+tab":
		if m.conn != nil {
			m.panel.dismiss()
			m.conn.log.turn(m.conn.tabs(), direction(name, "tab", "shift+tab"))
			if m.page == boardPage {
				m.page = logPage
			}
		}
	case "pgup", "pgdown":
		m.scroll(max(m.frame().bodyHeight-2, 1) * direction(name, "pgup", "pgdown"))
	case "up", "ctrl+p":
		m.prompt.climb(-1, m.width-2)
	case "down", "ctrl+n":
		m.prompt.climb(1, m.width-2)
	default:
		if name == "ctrl+d" && m.prompt.Empty() {
			return m.flash.confirm("ctrl+d again to leave", m.exit)
		}
		edited := m.prompt.Key(name)
		if !edited && key.Text != "" {
			m.prompt.Insert(key.Text)
		}
		return m.prompt.edited()
	}
	return nil
}

// hold keeps the page and the board's cursor from moving by themselves, so that words go where the user began to type them.
func (m *model) hold() {
	m.offerBoard = false
	if m.page == boardPage {
		m.conn.items.Hold()
	}
}

// showBoard turns to the board. Behind it lies the whole run's transcript, so that it shows every item's questions.
func (m *model) showBoard() {
	m.page = boardPage
	m.panel.dismiss()
	if m.conn.log.tab != (tab{}) {
		m.conn.log.show(tab{})
	}
}

// followChosen turns from the board to the transcript of the item under its cursor.
func (m *model) followChosen() {
	m.conn.log.show(tab{item: m.conn.chosenItem()})
	m.page = logPage
}

// pageKey handles the keys that act on the page while the editor is empty, and reports whether name was one.
func (m *model) pageKey(name string) bool {
	monitoring := m.page == monitorPage
	by := direction(name, "up", "down")
	switch q := m.conn.question(); {
	case m.conn.hasBoard() && (name == "left" && m.page == logPage || name == "right" && monitoring):
		m.showBoard()
	case name == "left" && m.page.showsRun() && m.conn != nil:
		m.page = monitorPage
		m.panel.dismiss()
	case name == "right" && (monitoring || m.page == boardPage):
		m.page = logPage
	case name == "space" && m.page == boardPage:
		m.conn.items.ToggleDone()
	case name == "enter" && m.page == boardPage && (q == nil || m.conn.questions.option == 0):
		m.followChosen()
	case name == "ctrl+t" && monitoring:
		m.monitor.Flat = !m.monitor.Flat
	case name == "space" && monitoring:
		m.monitor.Expanded = !m.monitor.Expanded
	case name == "enter" && monitoring:
		if s, found := m.monitor.Session(&m.conn.status); found {
			m.conn.log.show(sessionTab(s))
			m.page = logPage
		}
	case by != 0 && m.page.showsRun() && q != nil && len(q.Options) > 0:
		m.conn.questions.move(q, by)
	case by != 0 && m.page != logPage && m.page != asidePage && m.page != jobPage:
		m.scroll(by)
	case name == "end" && m.conn != nil:
		m.conn.log.Follow()
	default:
		return false
	}
	return true
}

// leavingKey takes the answer to the question that /exit asks about a live run.
func (m *model) leavingKey(name string) tea.Cmd {
	m.panel.leaving = false
	switch name {
	case "d", "enter", "ctrl+q":
		return tea.Quit
	case "s":
		return m.stopAndQuit()
	}
	return nil
}

func (m *model) interrupt() tea.Cmd {
	switch {
	case !m.prompt.Empty():
		m.prompt.Set("")
		m.prompt.recall.Reset()
		return nil
	case m.conn.stopping():
		return m.stop()
	case !m.conn.live() || m.conn.betweenTurns():
		return m.flash.confirm("ctrl+c again to quit", m.exit)
	case m.conn.chat():
		return m.flash.confirm("ctrl+c again to stop and quit", m.stopAndQuit)
	}
	return m.flash.confirm("ctrl+c again to stop the run", m.stop)
}

func (m *model) escape() {
	switch {
	case m.page.showsRun() && m.panel.notice.Text != "":
		m.panel.dismiss()
	case m.page != logPage:
		m.page = logPage
	case m.panel.release != "":
		m.panel.release = ""
	case m.conn.hasBoard() && m.conn.log.tab.item != "" && !m.conn.log.Scrolled():
		m.showBoard()
	case m.conn != nil:
		m.conn.log.Follow()
	}
}

func (m *model) scroll(by int) {
	switch {
	case m.page == helpPage:
		m.helpOffset += by
	case m.page == diffPage:
		m.diff.scroll(by)
	case m.page == jobPage:
		m.job.scroll(by)
	case m.conn == nil:
	case m.page == boardPage:
		m.conn.items.Move(&m.conn.status.Board, by)
	case m.page == asidePage:
		m.conn.asides.offset -= by
	case m.page == monitorPage:
		m.monitor.Move(&m.conn.status, by)
	default:
		m.conn.log.Scroll(by)
	}
}

// submit acts on the editor's text. After a leading space, /, ! and $ are plain text.
func (m *model) submit() tea.Cmd {
	typed := m.prompt.Text()
	text := strings.TrimSpace(typed)
	word, rest := firstWord(typed)
	isCommand := strings.HasPrefix(word, "/") && strings.Count(word, "/") == 1 // with more slashes it is a path
	isShell := strings.HasPrefix(word, "!")
	if m.launcher.busy != "" && !isCommand && !isShell {
		return nil // the text stays in the editor, to be sent once the run has started
	}
	if !isCommand && !isShell && text != "" && !strings.HasPrefix(word, "$") && m.page != asidePage {
		if warning := m.prompt.readdress(m.conn.addressee()); warning != "" {
			return m.panel.tell(warning)
		}
	}
	m.prompt.Set("")
	m.prompt.dismissed = false
	m.panel.dismiss()
	if m.page == helpPage || !isCommand && (m.page == monitorPage || m.page == diffPage || m.page == jobPage) {
		m.page = logPage
	}
	refuse := func(err error) tea.Cmd { return m.refuse(err, typed) }
	unsent := func(err error) tea.Cmd {
		if err == nil {
			return nil
		}
		return refuse(fmt.Errorf("not sent: %w", err))
	}
	var cmd tea.Cmd
	switch {
	case isCommand:
		cmd = m.command(word, line{typed, rest, refuse})
	case isShell:
		cmd = m.runInShell(line{typed, strings.TrimSpace(text[1:]), refuse})
	case text == "":
		return m.submitNothing()
	case len(word) > 1 && word[0] == '$':
		cmd = m.launcher.begin(word[1:], draft{rest, typed})
	case m.page == asidePage:
		cmd = m.btw(line{typed, text, refuse})
	case !m.conn.live():
		cmd = m.launcher.begin("", draft{text, typed})
	case m.conn.question() != nil:
		cmd = m.conn.answer(text, unsent)
	default:
		if m.page == boardPage {
			m.followChosen()
		}
		cmd = m.conn.steer(text, unsent)
	}
	return tea.Batch(cmd, m.record(typed))
}

func firstWord(text string) (word, rest string) {
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], strings.TrimSpace(text[end:])
	}
	return text, ""
}

// submitNothing handles enter on an empty line. Unless the user has moved to an
// option, it needs a second press, so that a stray enter answers or starts nothing.
func (m *model) submitNothing() tea.Cmd {
	switch q := m.conn.question(); {
	case !m.page.showsRun(), m.conn.betweenTurns():
	case q != nil && len(q.Options) == 0:
		return m.flash.confirm("enter again to answer with nothing", func() tea.Cmd { return m.conn.answer("", m.panel.fail) })
	case q != nil:
		if answer, ok := m.conn.questions.selected(q); ok {
			return m.conn.answer(answer, m.panel.fail)
		}
	case m.conn == nil && m.launcher.flowName() != chatFlow:
		return m.flash.confirm("enter again to start with no task", func() tea.Cmd { return m.launcher.begin("", draft{}) })
	}
	return nil
}

// record adds a line to the history, in memory and on disk.
func (m *model) record(line string) tea.Cmd {
	added := m.prompt.recall.Add(line)
	if !added {
		return nil
	}
	return m.queue.add(func() error { return m.host.record(line) }, func(err error) tea.Cmd {
		if err != nil && m.panel.notice.Text == "" {
			return m.panel.fail(fmt.Errorf("the line is not in the history: %w", err))
		}
		return nil
	})
}
