package tui

import (
	"cmp"
	"context"
	"errors"
	"slices"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/run/plan"
	"hmz.local/core/internal/ui/setup"
)

const chatFlow = "chat"

// A launcher starts runs and attaches to them. It plans a run, starts it
// and attaches to it, and reports with the messages [planned], [refused] and [attached].
type launcher struct {
	ctx       context.Context
	workspace string
	host      host

	flow    string       // what a plain line starts; "" until the last flow used here is known
	chosen  *setup.Setup // how the user set that flow up in this terminal, or nil
	pending draft        // waits for the user to finish the setup menu
	busy    string       // the step under way, for the status line, or ""
}

// A draft is a task, and the line that goes back to the editor if the task does not start.
type draft struct{ task, typed string }

// planned says how a flow would be run.
type planned struct {
	draft
	flow      string
	needsTask bool
	request   *plan.Request // nil if the flow must be set up first
}

// refused says why a run did not start.
type refused struct {
	typed string
	err   error
}

// attached carries an open run, or the reason why it could not be opened.
type attached struct {
	name string
	run  live.Run
	last []live.Record // the run's newest event, if it has one
	err  error
}

func (l *launcher) flowName() string { return cmp.Or(l.flow, chatFlow) }

// begin starts a flow as it was last set up. With flow "" it starts the current one.
// A flow that was never set up runs on the project's defaults. If those do not suffice, its setup opens first.
func (l *launcher) begin(flow string, d draft) tea.Cmd {
	if l.chosen != nil && (flow == "" || flow == l.chosen.Flow && d.task != "") {
		return l.startChosen(d)
	}
	flow = cmp.Or(flow, l.flow)
	l.busy = "starting"
	return func() tea.Msg {
		last, complete := l.host.remembered(flow)
		p := planned{draft: d, flow: cmp.Or(last.Flow, flow, chatFlow)}
		var err error
		if p.needsTask, err = l.host.needsTask(p.flow); err != nil {
			return refused{d.typed, err}
		}
		if complete {
			p.request = new(last.Request(l.workspace, d.task))
		} else if p.request, err = l.defaultRequest(p.flow, d.task); err != nil {
			return refused{d.typed, err}
		}
		if p.request != nil {
			_ = l.host.prefer(p.flow) // settings that cannot be written must not keep a run from starting
		}
		return p
	}
}

// defaultRequest returns the request for a flow that the user has not set up,
// or nil if the flow cannot run without a setup. It runs off the main loop.
func (l *launcher) defaultRequest(flow, task string) (*plan.Request, error) {
	request := &plan.Request{Workspace: l.workspace, Flow: flow, Task: task}
	if l.host.preset(flow) {
		return request, nil
	}
	if flow != chatFlow {
		return nil, nil
	}
	clis, err := l.host.clis(l.ctx)
	if err != nil {
		return nil, err
	}
	first := slices.IndexFunc(clis, func(c foundCLI) bool { return c.fault == "" })
	if first < 0 {
		return nil, errors.New("no coding-agent CLI is installed; `hmz plugin list` says how to get each")
	}
	request.Agents = []string{clis[first].name}
	return request, nil
}

// switchTo makes flow the current one, and forgets a setup that was made for another.
func (l *launcher) switchTo(flow string) {
	l.flow = flow
	if l.chosen != nil && l.chosen.Flow != flow {
		l.chosen = nil
	}
}

// choose adopts a setup from the menu and starts the pending task. It returns nil if there is none.
func (l *launcher) choose(made setup.Setup) tea.Cmd {
	l.flow = made.Flow
	l.chosen = &made
	d := l.pending
	l.pending = draft{}
	if d.task == "" {
		return nil
	}
	return l.startChosen(d)
}

func (l *launcher) startChosen(d draft) tea.Cmd {
	request := l.chosen.Request(l.workspace, d.task)
	if len(l.chosen.Allow) > 0 {
		l.chosen = nil // trusted commands are allowed for one run only
	}
	return l.start(request, d.typed)
}

// resume resumes the named epic, or for "" the newest.
func (l *launcher) resume(name string, params []string, typed string) tea.Cmd {
	return l.start(plan.Request{Workspace: l.workspace, Params: params, Resume: &plan.Resume{Epic: name}}, typed)
}

// continueRun runs the flow of the named epic, or for "" the newest, again on a new task.
func (l *launcher) continueRun(name string, d draft) tea.Cmd {
	return l.launch(func() (epic.Summary, error) { return l.host.continueRun(l.ctx, name, d.task) }, d.typed)
}

func (l *launcher) start(request plan.Request, typed string) tea.Cmd {
	return l.launch(func() (epic.Summary, error) { return l.host.start(l.ctx, request) }, typed)
}

func (l *launcher) launch(start func() (epic.Summary, error), typed string) tea.Cmd {
	l.busy = "starting"
	return func() tea.Msg {
		summary, err := start()
		if err != nil {
			return refused{typed, err}
		}
		return callback(func() tea.Cmd { return l.attach(summary.Name) })
	}
}

func (l *launcher) attach(name string) tea.Cmd {
	l.busy = "attaching"
	return func() tea.Msg {
		run, err := l.host.attach(l.ctx, name)
		if err != nil {
			return attached{name: name, err: err}
		}
		last, err := run.Before(live.End, 1)
		if err != nil {
			_ = run.Close()
		}
		return attached{name, run, last, err}
	}
}
