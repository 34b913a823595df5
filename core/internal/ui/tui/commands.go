package tui

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/ui/tui/menu"
)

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
