package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"hmz.local/core/internal/agent"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/live"
)

const asideBrief = "A person who watches this work has a side question. Answer it briefly. Change nothing, and do not go on with the work."

func (d *desk) Aside(ctx context.Context, to, question string) (string, error) {
	if strings.TrimSpace(question) == "" {
		return "", errors.New("there is no question; give one")
	}
	leave, err := d.visit()
	if err != nil {
		return "", err
	}
	defer leave()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(d.directing, func() { cancel(errors.New("the run ended before the side question was answered")) })()

	session, prompt, err := d.openAside(ctx, to)
	if err != nil {
		return "", err
	}
	defer session.Close()
	meter, booked := budget.NewMeter(d.meter, "turn", budget.Limits{}), d.book(d.scope(""))
	defer meter.Stop()
	reply, err := session.Turn(ctx, agent.Request{
		Prompt: prompt + "\n\n" + question, Meter: meter, Spending: booked.update, Late: booked.late, Identified: func(agent.Conversation) {},
	})
	booked.close(reply, errLate) // its spending is the run's, but its answer must not pass for one of the flow's
	return reply.Text, err
}

// openAside forks the newest session that to may mean, or else briefs a new one.
func (d *desk) openAside(ctx context.Context, to string) (_ *agent.Session, prompt string, err error) {
	d.mu.Lock()
	seats, roles, err := d.addressed(to)
	d.asides++
	id := fmt.Sprint("aside", d.asides)
	d.mu.Unlock()
	if err != nil {
		return nil, "", err
	}
	var (
		role      string
		env       *environment.Environment
		parent    agent.Conversation
		placement agent.Placement
	)
	if len(seats) > 0 {
		s := seats[len(seats)-1]
		role, env, parent, placement = s.role, s.env, s.session.Forkable(), s.session.Placement()
	} else {
		role = roles[0]
		if env, err = d.envs.get(ctx, effect.Workspace, d.run.roleOf(d.agentOf(role).Agent).Grant); err != nil {
			return nil, "", err
		}
	}
	if env = env.Under(readOnly(env.Grant)); env.Site == nil { // it is fenced even where the run is not
		if _, far := env.Machine.(machine.Remote); far {
			return nil, "", errors.New("a side question must be read-only, and this run is unfenced on that machine; resume it without --no-fence")
		}
		env.Site = d.envs.site
	}
	if prompt = asideBrief; parent.ID == "" {
		prompt += d.summary(role)
	}
	session, err := d.crew.NewAside(id, d.agentOf(role), env, placement, parent)
	return session, prompt, err
}

func readOnly(g grant.Grant) grant.Grant {
	for _, level := range []*grant.Level{&g.Local, &g.User, &g.System} {
		if *level == grant.All {
			*level = grant.Read
		}
	}
	g.Read, g.Write = slices.Concat(g.Read, g.Write), nil
	return g
}

// summary has only the role's own turns, since a flow may keep things from it.
func (d *desk) summary(role string) string {
	const window, kept = 1000, 60
	records, _ := live.Before(d.stream.record.Dir(), live.End, window) // it can answer from the files alone
	records = slices.DeleteFunc(records, func(r live.Record) bool {
		return r.Agent != role || !slices.Contains([]event.Kind{event.Begins, event.Text, event.Tool, event.Took, event.Failed}, r.Kind)
	})
	var text strings.Builder
	for _, r := range records[max(0, len(records)-kept):] {
		fmt.Fprintf(&text, "%s: %.1500s\n", r.Kind, r.Text)
	}
	return fmt.Sprintf("\n\nThe latest steps of the agent %q, for your information:\n\n<steps>\n%s</steps>", role, &text)
}
