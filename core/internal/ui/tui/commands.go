package tui

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/ui/tui/menu"
	"hmz.local/sdk/plugin"
)

// A command is a line that starts with a slash.
type command struct {
	name, argument, about string
	needs                 need
	do                    func(m *model, line line) tea.Cmd
}

// A need is what must hold before a command can be carried out.
type need int

const (
	nothing need = iota
	liveRun
	notBusy // no other slow step is under way
)

// A line is a command as the user typed it.
type line struct {
	typed, argument string
	// refuse shows an error that is not nil, and puts the line back in the editor.
	refuse func(error) tea.Cmd
}

const onOff = "[on|off]"

func commands() []command {
	return []command{
		{"/flow", "[flow]", "pick a flow, and set up its agents and budget", nothing, func(m *model, l line) tea.Cmd { return m.open(menu.Flows(m.workspace, l.argument)) }},
		{"/epics", "", "past and live runs", nothing, func(m *model, _ line) tea.Cmd { return m.open(menu.Epics(m.workspace)) }},
		{"/resume", "[epic] [param=value]", "go on with a run that did not finish", notBusy, (*model).resume},
		{"/continue", "task", "run the flow again, where the last run left off", notBusy, (*model).continueRun},
		{"/diff", "", "show what the run, or the item in view, has changed", notBusy, (*model).showDiff},
		{"/undo", "", "take the run's changes back; it asks first", notBusy, (*model).undo},
		{"/compact", "", "have the agent replace its conversation with a summary", liveRun, (*model).compact},
		{"/settings", "[page]", "settings and accounts", nothing, func(m *model, l line) tea.Cmd { return m.open(menu.Settings(m.workspace, l.argument)) }},
		{"/btw", "[question]", "ask on the side, unseen by the flow", liveRun, (*model).btw},
		{"/afk", onOff, "let questions find nobody there", liveRun, (*model).afk},
		{"/claim", onOff, "keep the questions for this terminal", liveRun, (*model).claim},
		{"/stop", "", "stop the run, for everyone", liveRun, func(m *model, l line) tea.Cmd { return m.conn.stopNow(l.refuse) }},
		{"/clear", "", "empty the view; in a chat, begin a new one", nothing, (*model).clear},
		{"/details", onOff, "show tool calls, diffs, thinking and housekeeping", nothing, func(m *model, l line) tea.Cmd { return m.setDetails(switched(l.argument, m.details)) }},
		{"/help", "", "commands and keys", nothing, (*model).showHelp},
		{"/exit", "", "leave; a run can go on without you", nothing, func(m *model, _ line) tea.Cmd { return m.exit() }},
	}
}

// command checks a command and carries it out.
func (m *model) command(name string, l line) tea.Cmd {
	var names []string
	for _, c := range commands() {
		names = append(names, c.name)
		switch {
		case c.name != name:
		case c.argument == "" && l.argument != "", c.argument == onOff && !slices.Contains([]string{"", "on", "off"}, l.argument):
			return l.refuse(fmt.Errorf("usage: %s %s", name, c.argument))
		case c.needs == liveRun && !m.conn.live() && l.argument == "": // there is no text worth keeping
			return m.panel.tell(name + " needs a live run, and there is none here.")
		case c.needs == liveRun && !m.conn.live():
			return l.refuse(errors.New(name + " needs a live run, and there is none here"))
		case c.needs == notBusy && m.launcher.busy != "":
			return l.refuse(fmt.Errorf("hmz is still %s; try %s again when that is done", m.launcher.busy, name))
		default:
			return c.do(m, l)
		}
	}
	return l.refuse(fmt.Errorf("there is no command %.40s; %s", name, suggest.Hint(name[:min(len(name), 40)], names)))
}

// compact asks the run to compact the conversation in view before its next turn. An idle chat is given that turn at once.
func (m *model) compact(l line) tea.Cmd {
	conn := m.conn
	to, err := conn.target()
	if err != nil {
		return l.refuse(err)
	}
	return conn.request(func(run live.Run) error { return run.Say(m.ctx, to, plugin.CompactPrompt) }, func(err error) tea.Cmd {
		switch {
		case err != nil:
			return l.refuse(err)
		case conn.betweenTurns():
			return conn.answer(plugin.CompactPrompt, l.refuse)
		}
		return m.panel.tell("The agent compacts its conversation before its next turn.")
	})
}

// runInShell starts a command of the user's own. With none, it shows the last one again.
func (m *model) runInShell(l line) tea.Cmd {
	switch {
	case l.argument == "" && m.job == nil:
		return l.refuse(errors.New("give a command after the !, as in !git status"))
	case l.argument == "":
		m.page = jobPage
		return nil
	case m.job.running():
		m.page = jobPage
		return l.refuse(errors.New("the last command is still running; esc interrupts it"))
	}
	m.job = &job{line: l.argument}
	m.page = jobPage
	return m.job.start(m.workspace, l.refuse)
}

// switched reads "on" or "off". With neither, it returns the opposite of now.
func switched(word string, now bool) bool { return word == "on" || word == "" && !now }

func (m *model) afk(l line) tea.Cmd {
	away := switched(l.argument, m.conn.status.Away)
	return m.conn.request(func(run live.Run) error { return run.SetAway(m.ctx, away) }, l.refuse)
}

func (m *model) claim(l line) tea.Cmd {
	return m.conn.setClaim(switched(l.argument, m.conn.claimed), l.refuse)
}

func (m *model) showHelp(line) tea.Cmd {
	m.page = helpPage
	m.helpOffset = 0
	return nil
}

// resume reads an epic's name, and then params as -p takes them. Either may be left out.
func (m *model) resume(l line) tea.Cmd {
	name, rest, _ := strings.Cut(l.argument, " ")
	if strings.Contains(name, "=") || name == "-p" {
		name, rest = "", l.argument
	}
	var params []string
	if rest := strings.TrimSpace(rest); rest != "" {
		params = []string{strings.TrimPrefix(rest, "-p ")}
	}
	if name == "" && m.conn != nil && m.conn.over && m.conn.status.State != "done" {
		name = m.conn.epic.Name
	}
	return m.launcher.resume(name, params, l.typed)
}

// btw opens the page of side questions, and puts a question to the agent in view if one is given.
func (m *model) btw(l line) tea.Cmd {
	conn := m.conn
	question := l.argument
	m.page = asidePage
	conn.asides.offset = 0
	if question == "" {
		return nil
	}
	to, err := conn.target()
	if err != nil {
		return l.refuse(err)
	}
	a := conn.asides.add(question)
	run := conn.run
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
func (m *model) clear(line) tea.Cmd {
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
