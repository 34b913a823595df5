// Package remote holds another machine for as long as a run needs it: it gets
// one, links to it, links again after a drop, and gives it back.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/backend"
	"hmz.local/core/internal/machine/link"
	"hmz.local/sdk/plugin/failure"
)

const (
	// persistence is how long a machine that has been reached is tried again.
	persistence = 10 * time.Minute
	firstPause  = 250 * time.Millisecond
	// longestPause is also how long a failure stands, so that tidying up does not wait all over again.
	longestPause = 30 * time.Second
)

// A Plan says which machine to hold.
type Plan struct {
	User    *settings.Settings
	Runtime settings.Runtime
	Want    backend.Want
	Key     string // names it across resumes
	Backup  string // a folder here, for what would go with a container
	Proven  bool   // the runtime has been reached, so a first failure is no reason to give up
}

// A Machine is a [machine.Machine] on a runtime. It is acquired at its first use.
type Machine struct {
	link.Machine
	plan     Plan
	stopping context.Context //nolint:containedctx // it ends every wait for a machine

	current atomic.Pointer[connection]
	keeping sync.Mutex

	turn     *semaphore.Weighted // guards the fields below
	lease    backend.Lease
	stocked  bool // the lease's machine has had the backup
	failed   error
	failedAt time.Time
	released bool
}

// A connection is a link, and how many came before it.
type connection struct {
	*link.Link
	before int
	leased backend.Facts
}

// New returns a machine whose waits end with stopping. A link that is up stays usable after that.
func New(stopping context.Context, plan Plan) *Machine {
	m := &Machine{plan: plan, stopping: stopping, turn: semaphore.NewWeighted(1)}
	m.Machine = link.Machine{Life: context.WithoutCancel(stopping), Connect: m.connect}
	return m
}

// Drops implements [machine.Machine].
func (m *Machine) Drops() int {
	c := m.current.Load()
	switch {
	case c == nil:
		return 0
	case c.Lost():
		return c.before + 1
	}
	return c.before
}

// Leased describes the machine that was last reached.
func (m *Machine) Leased() backend.Facts { return cmp.Or(m.current.Load(), &connection{}).leased }

func (m *Machine) connect(ctx context.Context) (*link.Link, error) {
	if c := m.current.Load(); c != nil && !c.Lost() {
		return c.Link, nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(m.stopping, func() { cancel(context.Cause(m.stopping)) })()
	if m.stopping.Err() != nil || m.turn.Acquire(ctx, 1) != nil {
		return nil, cmp.Or(context.Cause(m.stopping), context.Cause(ctx))
	}
	defer m.turn.Release(1)
	switch c := m.current.Load(); {
	case m.released:
		return nil, failure.New(failure.NotFound, "the machine of %s has been given back", m.plan.Want.Role)
	case c != nil && !c.Lost():
		return c.Link, nil
	case time.Since(m.failedAt) < longestPause:
		return nil, m.failed
	case c != nil:
		m.plan.Want.Tell(fmt.Sprintf("the link to %s was lost; connecting again", c.leased.Name))
	}
	l, err := m.persist(ctx)
	if err != nil && ctx.Err() == nil {
		m.failed, m.failedAt = err, time.Now()
	}
	return l, err
}

func (m *Machine) persist(ctx context.Context) (*link.Link, error) {
	began := time.Now()
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		l, err := m.try(ctx)
		if proven := m.plan.Proven || m.current.Load() != nil; err == nil || !proven || failure.KindOf(err) != failure.Dropped || time.Since(began) > persistence {
			return l, err
		}
		if pause >= 2*time.Second {
			m.plan.Want.Tell(fmt.Sprintf("%v; trying again in %s", err, pause))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (m *Machine) try(ctx context.Context) (l *link.Link, err error) {
	if m.lease != nil && m.lease.Gone(ctx) {
		m.plan.Want.Tell(m.lease.Facts().Name + " has ended; asking for another")
		_ = m.lease.Release(ctx) // the next run removes what is left
		m.lease, m.plan.Want.Queue = nil, true
	}
	if m.lease == nil {
		if m.lease, err = backend.Acquire(ctx, m.plan.User, m.plan.Runtime, m.plan.Want); err != nil {
			m.lease = nil
			return nil, err
		}
		m.stocked = !m.lease.Facts().Contained
	}
	if l, err = link.Dial(ctx, m.lease, m.plan.Key); err != nil {
		return nil, err
	}
	if !m.stocked {
		if err := m.restock(ctx, l); err != nil {
			l.Close()
			return nil, err
		}
	}
	m.stocked = true
	m.current.Store(&connection{l, m.Drops(), m.lease.Facts()})
	return l, nil
}

// Release gives the machine back for good. The backup stays.
func (m *Machine) Release(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	_ = m.turn.Acquire(ctx, 1) // which cannot be cancelled
	defer m.turn.Release(1)
	var err error
	if c := m.current.Load(); c != nil && !c.Lost() {
		err = machine.RemoveAll(c.Machine(ctx), c.Facts.Homes)
		c.Close()
	}
	if m.released = true; m.lease != nil {
		err, m.lease = errors.Join(err, m.lease.Release(ctx)), nil
	}
	return err
}
