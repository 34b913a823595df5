package tui

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/ui/tui/menu"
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
	if m.panel.leaving {
		return m.leavingKey(name)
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

// pageKey handles the keys that act on the page while the editor is empty, and reports whether name was one.
func (m *model) pageKey(name string) bool {
	monitoring := m.page == monitorPage
	by := direction(name, "up", "down")
	switch q := m.conn.question(); {
	case name == "left" && m.page == logPage && m.conn != nil:
		m.page = monitorPage
		m.panel.dismiss()
	case name == "right" && monitoring:
		m.page = logPage
	case name == "ctrl+t" && monitoring:
		m.monitor.Flat = !m.monitor.Flat
	case name == "space" && monitoring:
		m.monitor.Expanded = !m.monitor.Expanded
	case name == "enter" && monitoring:
		if s, found := m.monitor.Session(&m.conn.status); found {
			m.conn.log.show(sessionTab(s))
			m.page = logPage
		}
	case by != 0 && (monitoring || m.page == helpPage):
		m.scroll(by)
	case by != 0 && m.page == logPage && q != nil && len(q.Options) > 0:
		m.conn.questions.move(q, by)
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
	case m.page != logPage:
		m.page = logPage
	case m.panel.notice.Text != "":
		m.panel.dismiss()
	case m.panel.release != "":
		m.panel.release = ""
	case m.conn != nil:
		m.conn.log.Follow()
	}
}

func (m *model) scroll(by int) {
	switch {
	case m.page == helpPage:
		m.helpOffset += by
	case m.conn == nil:
	case m.page == asidePage:
		m.conn.asides.offset -= by
	case m.page == monitorPage:
		m.monitor.Move(&m.conn.status, by)
	default:
		m.conn.log.Scroll(by)
	}
}

// submit acts on the editor's text. After a leading space, / and $ are plain text.
func (m *model) submit() tea.Cmd {
	typed := m.prompt.Text()
	text := strings.TrimSpace(typed)
	word, rest := firstWord(typed)
	isCommand := strings.HasPrefix(word, "/") && strings.Count(word, "/") == 1 // with more slashes it is a path
	if m.launcher.busy != "" && !isCommand {
		return nil // the text stays in the editor, to be sent once the run has started
	}
	if !isCommand && text != "" && !strings.HasPrefix(word, "$") && m.page != asidePage {
		if warning := m.prompt.readdress(m.conn.addressee()); warning != "" {
			return m.panel.tell(warning)
		}
	}
	m.prompt.Set("")
	m.prompt.dismissed = false
	m.panel.dismiss()
	if m.page == helpPage || m.page == monitorPage && !isCommand {
		m.page = logPage
	}
	refuse := func(err error) tea.Cmd { return m.refuse(err, typed) }
	var cmd tea.Cmd
	switch {
	case isCommand:
		cmd = m.command(word, rest, refuse)
	case text == "":
		return m.submitNothing()
	case len(word) > 1 && word[0] == '$':
		cmd = m.launcher.begin(word[1:], draft{rest, typed})
	case m.page == asidePage:
		cmd = m.btw(text)
	case !m.conn.live():
		cmd = m.launcher.begin("", draft{text, typed})
	case m.conn.question() != nil:
		cmd = m.conn.answer(text, refuse)
	default:
		cmd = m.conn.steer(text, refuse)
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
	case m.page != logPage, m.conn.betweenTurns():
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

// A command is a line that starts with a slash.
type command struct {
	name, argument, about string
	needsRun              bool
	do                    func(m *model, argument string) tea.Cmd
}

const onOff = "[on|off]"

func commands() []command {
	return []command{
		{"/flow", "[flow]", "pick a flow, and set up its agents and budget", false, func(m *model, name string) tea.Cmd { return m.open(menu.Flows(m.workspace, name)) }},
		{"/epics", "", "past and live runs", false, func(m *model, _ string) tea.Cmd { return m.open(menu.Epics(m.workspace)) }},
		{"/resume", "[epic] [param=value]", "go on with a run that did not finish", false, (*model).resume},
		{"/settings", "[page]", "settings and accounts", false, func(m *model, page string) tea.Cmd { return m.open(menu.Settings(m.workspace, page)) }},
		{"/btw", "[question]", "ask on the side, unseen by the flow", true, (*model).btw},
		{"/afk", onOff, "let questions find nobody there", true, (*model).afk},
		{"/claim", onOff, "keep the questions for this terminal", true, (*model).claim},
		{"/stop", "", "stop the run, for everyone", true, func(m *model, _ string) tea.Cmd { return m.stop() }},
		{"/clear", "", "empty the view; in a chat, begin a new one", false, (*model).clear},
		{"/details", onOff, "show tool calls, diffs and thinking", false, func(m *model, word string) tea.Cmd { return m.setDetails(switched(word, m.details)) }},
		{"/help", "", "commands and keys", false, (*model).showHelp},
		{"/exit", "", "leave; a run can go on without you", false, func(m *model, _ string) tea.Cmd { return m.exit() }},
	}
}

// command checks a command and carries it out. A mistake in the line goes to refuse.
func (m *model) command(name, argument string, refuse func(error) tea.Cmd) tea.Cmd {
	var names []string
	for _, c := range commands() {
		names = append(names, c.name)
		switch {
		case c.name != name:
		case c.argument == "" && argument != "", c.argument == onOff && !slices.Contains([]string{"", "on", "off"}, argument):
			return refuse(fmt.Errorf("usage: %s %s", name, c.argument))
		case c.needsRun && !m.conn.live():
			return m.panel.tell(name + " needs a live run, and there is none here.")
		default:
			return c.do(m, argument)
		}
	}
	return refuse(fmt.Errorf("there is no command %.40s; %s", name, suggest.Hint(name[:min(len(name), 40)], names)))
}

// switched reads "on" or "off". With neither, it returns the opposite of now.
func switched(word string, now bool) bool { return word == "on" || word == "" && !now }

func (m *model) afk(word string) tea.Cmd {
	away := switched(word, m.conn.status.Away)
	return m.conn.request(func(run live.Run) error { return run.SetAway(m.ctx, away) }, m.panel.fail)
}

func (m *model) claim(word string) tea.Cmd {
	return m.conn.setClaim(switched(word, m.conn.claimed), m.panel.fail)
}

func (m *model) showHelp(string) tea.Cmd {
	m.page = helpPage
	m.helpOffset = 0
	return nil
}

// resume reads an epic's name, and then params as -p takes them. Either may be left out.
func (m *model) resume(argument string) tea.Cmd {
	if m.launcher.busy != "" {
		return nil
	}
	name, rest, _ := strings.Cut(argument, " ")
	if strings.Contains(name, "=") || name == "-p" {
		name, rest = "", argument
	}
	var params []string
	if rest := strings.TrimSpace(rest); rest != "" {
		params = []string{strings.TrimPrefix(rest, "-p ")}
	}
	if name == "" && m.conn != nil && m.conn.over && m.conn.status.State != "done" {
		name = m.conn.epic.Name
	}
	return m.launcher.resume(name, params)
}

// btw opens the page of side questions, and puts a question to the agent in view if one is given.
func (m *model) btw(question string) tea.Cmd {
	conn := m.conn
	m.page = asidePage
	conn.asides.offset = 0
	if question == "" {
		return nil
	}
	a := conn.asides.add(question)
	run := conn.run
	to := conn.log.tab.target()
	return background(func() (string, error) { return run.Aside(m.ctx, to, question) }, func(answer string, err error) tea.Cmd {
		a.finish(answer, err)
		if m.conn == conn && m.page != asidePage {
			return m.panel.tell("Your side question has its answer; /btw shows it.")
		}
		return nil
	})
}

func (m *model) stop() tea.Cmd { return m.conn.stopNow(m.panel.fail) }

// clear empties the transcript of a live flow. Otherwise it goes back to the
// first screen, and stops a chat in mid-turn that nobody else is in.
func (m *model) clear(string) tea.Cmd {
	conn := m.conn
	if conn.live() && !conn.chat() {
		conn.log.clear()
		return nil
	}
	var stopped tea.Cmd
	if conn.live() && !conn.betweenTurns() && conn.alone() {
		conn.over = true
		stopped = conn.queueStop(m.panel.fail)
	}
	if conn.chat() {
		m.launcher.switchTo(chatFlow)
	}
	return tea.Batch(stopped, m.reset())
}

func (m *model) exit() tea.Cmd {
	if m.conn.goesOn() && !m.conn.betweenTurns() {
		m.panel.leaving = true
		return nil
	}
	if m.conn.endsOnLeaving() {
		m.leave() // Run drains the queue, so the chat gets its last message
	}
	return tea.Quit
}

func (m *model) stopAndQuit() tea.Cmd {
	conn := m.conn
	return conn.queueStop(func(err error) tea.Cmd {
		if err != nil && conn.live() {
			return m.panel.fail(err)
		}
		conn.over = true
		return tea.Quit
	})
}
