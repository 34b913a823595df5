package machine

import (
	"context"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/proxy"
	"hmz.local/sdk/plugin/host/client"
)

// lay gives the command the fence that it asks for, and begins its guard.
func (l Local) lay(command *Command, guard *guard) error {
	request := *command.Layout
	request.Env = command.Env
	plan, err := l.Site.Lay(request, command.Files)
	if err != nil {
		return err
	}
	gaps, err := fence.Probe().Hold(plan.Policy)
	for _, gap := range gaps {
		command.Tell(Notice{Text: gap, Gap: true})
	}
	if !plan.Policy.Online {
		command.Env = proxy.WithoutProxies(command.Env)
	}
	if err == nil {
		command.Env, err = l.Site.Relays.Replace(command.Env)
	}
	command.Fence = &plan.Policy
	command.views = append(command.views, plan.Views...)
	if err != nil {
		return err
	}
	return guard.begin(&l.Site.Sweeper, plan, command)
}

// exit returns the way out of the command's offline fence.
func (c *Command) exit() proxy.Exit {
	exit := proxy.Exit{Hosts: c.Fence.Hosts, Network: proxy.OwnNetwork(), Blocked: c.Blocked}
	if tell := c.Tell; tell != nil {
		exit.Failed = func(text string) { tell(Notice{Text: text}) }
	}
	return exit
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

// PrivateDir implements [Machine].
func (l Local) PrivateDir(context.Context) (string, error) { return l.Site.Files() }

// ReadLog implements [Machine].
func (Local) ReadLog(_ context.Context, query LogQuery) ([]byte, error) {
	files := client.Files{Home: query.Home, Sessions: query.Sessions}
	files.Own(query.ID)
	return files.ReadLog(query.Pattern, query.Offset)
}
