package tui

import (
	"cmp"
	"errors"
	"slices"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/run"
	"hmz.local/core/internal/ui/setup"
	"hmz.local/core/internal/ui/tui/menu"
)

// begin starts a flow as it was last set up, or opens its set-up. typed goes
// back to the editor if it does not start.
func (m *model) begin(flow, task, typed string) tea.Cmd {
	if m.setup != nil && (flow == "" || flow == m.setup.Flow && task != "") {
		return m.startChosen(task, typed)
	}
	if flow == "" {
		flow = m.flow // still "" if the last one used has not been read yet
	}
	m.starting = "starting"
	return func() tea.Msg {
		p, err := m.plan(flow, task)
		return then(func() tea.Cmd {
			if m.starting = ""; err != nil {
				return m.refuse(err, typed)
			}
			if p.request == nil {
				m.pending = &draft{task, typed}
				return m.open(menu.Flows(m.workspace, p.flow))
			}
			if m.flow = p.flow; m.setup != nil && m.setup.Flow != p.flow {
				m.setup = nil
			}
			if task == "" && (p.needsTask || p.flow == chatFlow) {
				return m.reset()
			}
			return m.start(*p.request, typed)
		})
	}
}

// A draft is a task that waits for its flow's set-up.
type draft struct{ task, typed string }

type plan struct {
	flow      string
	needsTask bool
	request   *run.Request // nil if the flow must be set up first
}

// plan runs in a command, so it reads nothing of the model that changes.
func (m *model) plan(flow, task string) (p plan, err error) {
	setup, remembered := m.host.remembered(flow)
	p.flow = cmp.Or(setup.Flow, flow, chatFlow)
	if p.needsTask, err = m.host.needsTask(p.flow); err != nil {
		return p, err
	}
	request := run.Request{Workspace: m.workspace, Flow: p.flow, Task: task}
	switch {
	case remembered:
		request = setup.Request(m.workspace, task)
	case m.host.preset(p.flow):
	case p.flow != chatFlow:
		return p, nil
	default:
		clis, err := m.host.clis(m.ctx)
		first := slices.IndexFunc(clis, func(c foundCLI) bool { return c.fault == "" })
		if err != nil {
			return p, err
		} else if first < 0 {
			return p, errors.New("no coding-agent CLI is installed; `hmz plugin list` says how to get each")
		}
		request.Agents = []string{clis[first].name}
	}
	p.request = &request
	_ = m.host.prefer(p.flow) // settings that cannot be written must not keep a run from starting
	return p, nil
}

func (m *model) chosen(made setup.Setup) tea.Cmd {
	waiting := m.pending
	m.menu, m.pending, m.setup, m.flow = nil, nil, &made, made.Flow
	if waiting != nil && waiting.task != "" {
		return m.startChosen(waiting.task, waiting.typed)
	}
	return m.reset()
}

func (m *model) startChosen(task, typed string) tea.Cmd {
	request := m.setup.Request(m.workspace, task)
	if len(m.setup.Allow) > 0 {
		m.setup = nil // trusted commands are allowed for one run
	}
	return m.start(request, typed)
}

// reset goes back to the first screen, where a plain line starts the flow.
func (m *model) reset() tea.Cmd {
	m.page = logPage
	return tea.Batch(m.leave(), m.findCLIs())
}

func (m *model) start(request run.Request, typed string) tea.Cmd {
	m.starting = "starting"
	return func() tea.Msg {
		summary, err := m.host.start(m.ctx, request)
		return then(func() tea.Cmd {
			if m.starting = ""; err != nil {
				return m.refuse(err, typed)
			}
			return m.attach(summary.Name)
		})
	}
}

// refuse shows an error, if there is one, and hands back what was typed.
func (m *model) refuse(err error, typed string) tea.Cmd {
	if err != nil && m.editor.Empty() {
		m.editor.Set(typed)
	}
	return m.fail(err)
}
