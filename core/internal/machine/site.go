package machine

import (
	"context"
	"sync"

	"hmz.local/core/internal/fence"
	"hmz.local/core/internal/fence/layout"
	"hmz.local/sdk/plugin/client"
)

// sweeping keeps two processes' sweeps from both finding one file.
var sweeping sync.Mutex

// lay gives the command the fence that it asks for, and returns the sweep of that.
func (l Local) lay(command *Command) (sweep func() bool, err error) {
	request := *command.Layout
	request.Env = command.Env
	plan, err := l.Site.Lay(request, command.Files)
	if err != nil {
		return nil, err
	}
	gaps, err := fence.Probe().Hold(plan.Policy)
	for _, gap := range gaps {
		command.Tell(Notice{Text: gap, Gap: true})
	}
	if err == nil {
		command.Env, err = l.Site.Relays.Replace(command.Env)
	}
	command.Fence = &plan.Policy
	command.views = append(command.views, plan.Views...)
	return func() bool { return sweepUp(plan, command.Tell) }, err
}

func graft(command *Command) (err error) {
	for _, g := range command.Grafts {
		policy := fence.Policy{Rules: []fence.Rule{{Path: "/", Access: fence.Write}}, Online: true}
		if command.Fence != nil {
			policy = *command.Fence
		}
		if policy, err = policy.With(g); err != nil {
			return err
		}
		command.Fence = &policy
	}
	return nil
}

func sweepUp(plan *layout.Plan, tell func(Notice)) (whole bool) {
	sweeping.Lock()
	defer sweeping.Unlock()
	for _, notice := range plan.Sweep() {
		tell(Notice{Text: notice})
	}
	lapsed := plan.Lapsed()
	for _, path := range lapsed {
		tell(Notice{Text: path + " was replaced from outside during a turn or command, which could write it from then on; check it"})
	}
	return len(lapsed) == 0
}

// PrivateDir implements [Machine].
func (l Local) PrivateDir(context.Context) (string, error) { return l.Site.Files() }

// ReadLog implements [Machine].
func (Local) ReadLog(_ context.Context, query LogQuery) ([]byte, error) {
	files := client.Files{Home: query.Home, Sessions: query.Sessions}
	files.Own(query.ID)
	return files.ReadLog(query.Pattern, query.Offset)
}
