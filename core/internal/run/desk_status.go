package run

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/live"
)

// A branch is a step under way. It is put into words only if somebody looks.
type branch struct {
	step  effect.Step
	in    *callScope
	since time.Time
	once  sync.Once
	about string
}

func (d *desk) track(step effect.Step, in *callScope) (done func()) {
	if step.ID == "" { // a print, which nobody waits for
		return func() {}
	}
	defer d.stream.server.Wake()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.branches[step.ID] = &branch{step: step, in: in, since: time.Now()}
	return func() {
		defer d.stream.server.Wake()
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.branches, step.ID)
	}
}

func (d *desk) Status() live.Status {
	spent := d.meter.Spent()
	status := live.Status{
		State: epic.Running, Budget: d.run.budget, Seconds: spent.Elapsed.Seconds(), Ticking: d.meter.Ticking(), At: time.Now(),
		Sessions: d.sessionsNow(), Branches: d.branchesNow(), Resting: d.resting(), Quotas: d.quotas(), QuotaUsed: spent.Quota,
	}
	select {
	case <-d.stopping:
		status.State = live.Stopping
	default:
	}
	// The tally has the turns that are over, and the meter the running ones too.
	usage, unpriced := d.scope("").tally.read()
	if usage.Output = max(usage.Output, spent.Output); unpriced {
		usage.Cost = nil
	} else if spent.Cost > 0 {
		usage.Cost = &spent.Cost
	}
	status.Usage = usage

	d.people.mu.Lock()
	defer d.people.mu.Unlock()
	if q := d.people.open; q != nil {
		status.Questions = []live.Question{{ID: q.Question, Role: q.Agent, Text: q.Text, Options: q.Options}}
	}
	status.Away = d.people.away
	return status
}

func (d *desk) sessionsNow() (sessions []live.Session) {
	d.mu.Lock()
	seats := slices.Clone(d.seats)
	for _, s := range seats {
		now := live.Session{Key: s.key, Role: s.role, Since: s.since}
		for _, w := range d.words {
			if w.waitsFor(s) {
				now.Waiting = append(now.Waiting, d.Mask(w.Text))
			}
		}
		sessions = append(sessions, now)
	}
	d.mu.Unlock()
	for i, s := range seats {
		e, now := s.session.Event("", ""), &sessions[i]
		now.CLI, now.Model, now.Account, now.ID = e.CLI, e.Model, e.Account, e.Session
	}
	return sessions
}

func (d *desk) branchesNow() (branches []live.Branch) {
	d.mu.Lock()
	running := slices.Collect(maps.Values(d.branches))
	d.mu.Unlock()
	for _, b := range running {
		b.once.Do(func() { b.about = fmt.Sprintf("%.200s", d.Mask(about(b.step.Effect))) })
		now := live.Branch{Op: b.step.Effect.Op(), About: b.about, Since: b.since}
		if now.ID, _, _ = strings.Cut(b.step.ID, "#"); b.in.enter != nil {
			now.Call = b.in.enter.Flow
		}
		branches = append(branches, now)
	}
	slices.SortFunc(branches, func(a, b live.Branch) int { return cmp.Or(len(a.ID)-len(b.ID), cmp.Compare(a.ID, b.ID)) })
	return branches
}
