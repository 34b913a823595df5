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
	anchor "hmz.local/core/internal/machine/link"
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

// An Outpost is a [machine.Remote]. It gets its machine at the first use.
type Outpost struct {
	anchor.Machine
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
	*anchor.Link
	before int
	leased backend.Facts
}

// New returns an outpost whose waits end with stopping. A link that is up stays usable after that.
func New(stopping context.Context, plan Plan) *Outpost {
	o := &Outpost{plan: plan, stopping: stopping, turn: semaphore.NewWeighted(1)}
	o.Machine = anchor.Machine{Life: context.WithoutCancel(stopping), Connect: o.connect}
	return o
}

// Drops implements [machine.Remote].
func (o *Outpost) Drops() int {
	c := o.current.Load()
	switch {
	case c == nil:
		return 0
	case c.Lost():
		return c.before + 1
	}
	return c.before
}

// Leased describes the machine that was last reached.
func (o *Outpost) Leased() backend.Facts { return cmp.Or(o.current.Load(), &connection{}).leased }

func (o *Outpost) connect(ctx context.Context) (*anchor.Link, error) {
	if c := o.current.Load(); c != nil && !c.Lost() {
		return c.Link, nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(o.stopping, func() { cancel(context.Cause(o.stopping)) })()
	if o.stopping.Err() != nil || o.turn.Acquire(ctx, 1) != nil {
		return nil, cmp.Or(context.Cause(o.stopping), context.Cause(ctx))
	}
	defer o.turn.Release(1)
	switch c := o.current.Load(); {
	case o.released:
		return nil, failure.New(failure.NotFound, "the machine of %s has been given back", o.plan.Want.Role)
	case c != nil && !c.Lost():
		return c.Link, nil
	case time.Since(o.failedAt) < longestPause:
		return nil, o.failed
	case c != nil:
		o.plan.Want.Tell(fmt.Sprintf("the link to %s was lost; connecting again", c.leased.Name))
	}
	link, err := o.persist(ctx)
	if err != nil && ctx.Err() == nil {
		o.failed, o.failedAt = err, time.Now()
	}
	return link, err
}

func (o *Outpost) persist(ctx context.Context) (*anchor.Link, error) {
	began := time.Now()
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		link, err := o.try(ctx)
		if proven := o.plan.Proven || o.current.Load() != nil; err == nil || !proven || failure.KindOf(err) != failure.Dropped || time.Since(began) > persistence {
			return link, err
		}
		if pause >= 2*time.Second {
			o.plan.Want.Tell(fmt.Sprintf("%v; trying again in %s", err, pause))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (o *Outpost) try(ctx context.Context) (link *anchor.Link, err error) {
	if o.lease != nil && o.lease.Gone(ctx) {
		o.plan.Want.Tell(o.lease.Facts().Name + " has ended; asking for another")
		_ = o.lease.Release(ctx) // the next run removes what is left
		o.lease, o.plan.Want.Queue = nil, true
	}
	if o.lease == nil {
		if o.lease, err = backend.Acquire(ctx, o.plan.User, o.plan.Runtime, o.plan.Want); err != nil {
			o.lease = nil
			return nil, err
		}
		o.stocked = !o.lease.Facts().Contained
	}
	if link, err = anchor.Dial(ctx, o.lease, o.plan.Key); err != nil {
		return nil, err
	}
	if !o.stocked {
		if err := o.restock(ctx, link); err != nil {
			link.Close()
			return nil, err
		}
	}
	o.stocked = true
	o.current.Store(&connection{link, o.Drops(), o.lease.Facts()})
	return link, nil
}

// Release gives the machine back for good. The backup stays.
func (o *Outpost) Release(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	_ = o.turn.Acquire(ctx, 1) // which cannot be cancelled
	defer o.turn.Release(1)
	var err error
	if c := o.current.Load(); c != nil && !c.Lost() {
		err = machine.RemoveAll(c.Machine(ctx), c.Facts.Homes)
		c.Close()
	}
	if o.released = true; o.lease != nil {
		err, o.lease = errors.Join(err, o.lease.Release(ctx)), nil
	}
	return err
}
