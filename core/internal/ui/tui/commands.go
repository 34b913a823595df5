package tui

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/run"
	"hmz.local/core/internal/ui/tui/menu"
)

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
		{"/details", onOff, "show tool calls, diffs and thinking", false, func(m *model, word string) tea.Cmd { m.setDetails(switched(word, m.details)); return nil }},
		{"/help", "", "commands and keys", false, func(m *model, _ string) tea.Cmd { m.page, m.offset = helpPage, 0; return nil }},
		{"/exit", "", "leave; a run can go on without you", false, func(m *model, _ string) tea.Cmd { return m.exit() }},
	}
}

func (m *model) command(name, argument, typed string) tea.Cmd {
	var names []string
	for _, c := range commands() {
		switch names = append(names, c.name); {
		case c.name != name:
		case c.argument == "" && argument != "", c.argument == onOff && !slices.Contains([]string{"", "on", "off"}, argument):
			return m.refuse(fmt.Errorf("usage: %s %s", name, c.argument), typed)
		case c.needsRun && !m.link.live():
			return m.tell(name + " needs a live run, and there is none here.")
		default:
			return c.do(m, argument)
		}
	}
	return m.refuse(fmt.Errorf("there is no command %.40s; %s", name, suggest.Hint(name[:min(len(name), 40)], names)), typed)
}

// switched reads on or off; with neither, it turns the switch over.
func switched(word string, now bool) bool { return word == "on" || word == "" && !now }

func (m *model) setDetails(on bool) {
	if m.details != on && m.link != nil {
		m.link.show(m.link.tab, on)
	}
	m.details = on
}

// resume takes an epic's name, then params as -p does. Either may be left out.
func (m *model) resume(argument string) tea.Cmd {
	if m.starting != "" {
		return nil
	}
	name, params, _ := strings.Cut(argument, " ")
	if strings.Contains(name, "=") || name == "-p" {
		name, params = "", argument
	}
	request := run.Request{Workspace: m.workspace}
	if params = strings.TrimSpace(params); params != "" {
		request.Params = []string{strings.TrimPrefix(params, "-p ")}
	}
	if l := m.link; name == "" && l != nil && l.over && l.status.State != "done" {
		name = l.epic.Name
	}
	request.Resume = &run.Resume{Epic: name}
	return m.start(request, "")
}

func (m *model) afk(word string) tea.Cmd {
	run, away := m.link.run, switched(word, m.link.status.Away)
	return m.inOrder(func() error { return run.SetAway(m.ctx, away) }, m.fail)
}

func (m *model) claim(word string) tea.Cmd {
	l, run, claimed := m.link, m.link.run, switched(word, m.link.claimed)
	return m.inOrder(func() error { return run.SetClaim(m.ctx, claimed) }, func(err error) tea.Cmd {
		if err == nil {
			l.claimed = claimed
		}
		return m.fail(err)
	})
}

// stop forces a run that is stopping already. It does not queue behind words to a stuck one.
func (m *model) stop() tea.Cmd {
	run, force := m.link.run, m.link.stopping()
	return func() tea.Msg {
		err := run.Stop(m.ctx, force)
		return then(func() tea.Cmd { return m.fail(err) })
	}
}

func (m *model) clear(string) tea.Cmd {
	l := m.link
	if l.live() && !l.chat() {
		l.floor = l.end
		l.show(l.tab, m.details)
		return nil
	}
	var stopped tea.Cmd
	if l.live() && !l.betweenTurns() && len(l.status.Clients) <= 1 {
		run := l.run
		l.over, stopped = true, m.inOrder(func() error { return run.Stop(m.ctx, false) }, m.fail)
	}
	if l.chat() && m.flowName() != chatFlow {
		m.flow, m.setup = chatFlow, nil
	}
	return tea.Batch(stopped, m.reset())
}

func (m *model) exit() tea.Cmd {
	if m.link.live() && !m.link.betweenTurns() && !m.link.stopping() {
		m.leaving = true
		return nil
	}
	if m.link.betweenTurns() && len(m.link.status.Clients) <= 1 {
		m.leave() // [model.settle] waits for it
	}
	return tea.Quit
}

func (m *model) stopAndQuit() tea.Cmd {
	l, run := m.link, m.link.run
	return m.inOrder(func() error { return run.Stop(m.ctx, false) }, func(err error) tea.Cmd {
		if err != nil && l.live() {
			return m.fail(err)
		}
		l.over = true
		return tea.Quit
	})
}
