// Package remote holds another machine for as long as a run needs it. It acquires the machine, links
// to it, links again when the link is lost, and gives the machine back.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/backend"
	"hmz.local/core/internal/machine/link"
	"hmz.local/sdk/plugin/failure"
)

const (
	// retryFor is how long hmz keeps trying to reach a machine that it has reached before.
	retryFor   = 10 * time.Minute
	firstPause = 250 * time.Millisecond
	// longestPause bounds the pause between tries. A failure is also remembered for that long, so that the
	// calls which clean up after it do not each wait again.
	longestPause = 30 * time.Second
)

// A Plan says which machine to acquire.
type Plan struct {
	User    *settings.Settings
	Runtime settings.Runtime
	Want    backend.Want
	Key     string // names the machine across resumes
	Backup  string // a local folder for the files that would be lost with a container
	Proven  bool   // the runtime has been reached before, so even a first failure is tried again
}

// A Machine is a [machine.Machine] on a runtime. It is acquired at its first use.
type Machine struct {
	link.Machine
	plan     Plan
	stopping context.Context //nolint:containedctx // it ends every wait for a machine

	current atomic.Pointer[connection]
	keeping sync.Mutex

	linking  *semaphore.Weighted // guards the fields below
	lease    backend.Lease
	restored bool // the backup has been copied to the leased machine, or need not be
	failed   error
	failedAt time.Time
	released bool
}

// A connection is a link, with the number of links that were lost before it.
type connection struct {
	*link.Link
	before int
	leased backend.Facts
}

// New returns a machine that is not acquired yet. When stopping ends, so does every wait for the
// machine, but a link that is already up stays usable.
func New(stopping context.Context, plan Plan) *Machine {
	m := &Machine{plan: plan, stopping: stopping, linking: semaphore.NewWeighted(1)}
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

// connect returns the current link, or makes one. Only one caller at a time makes a link.
func (m *Machine) connect(ctx context.Context) (*link.Link, error) {
	if c := m.current.Load(); c != nil && !c.Lost() {
		return c.Link, nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(m.stopping, func() { cancel(context.Cause(m.stopping)) })()
	if m.stopping.Err() != nil || m.linking.Acquire(ctx, 1) != nil {
		return nil, cmp.Or(context.Cause(m.stopping), context.Cause(ctx))
	}
	defer m.linking.Release(1)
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
	l, err := m.linkWithRetries(ctx)
	if err != nil && ctx.Err() == nil {
		m.failed, m.failedAt = err, time.Now()
	}
	return l, err
}

// linkWithRetries calls tryLink until it works. It gives up at once on a machine that was never
// reached, and on any failure but a lost connection.
func (m *Machine) linkWithRetries(ctx context.Context) (*link.Link, error) {
	began := time.Now()
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		l, err := m.tryLink(ctx)
		proven := m.plan.Proven || m.current.Load() != nil
		if err == nil || !proven || failure.KindOf(err) != failure.Dropped || time.Since(began) > retryFor {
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

// tryLink acquires a machine unless it has one that is still there, links to it, and restores the
// backup to a new container.
func (m *Machine) tryLink(ctx context.Context) (l *link.Link, err error) {
	if m.lease != nil && m.lease.Gone(ctx) {
		m.plan.Want.Tell(m.lease.Facts().Name + " has ended; asking for another")
		_ = m.lease.Release(ctx) // if this fails, the next run removes what is left
		m.lease = nil
		m.plan.Want.Queue = true
	}
	if m.lease == nil {
		if m.lease, err = backend.Acquire(ctx, m.plan.User, m.plan.Runtime, m.plan.Want); err != nil {
			m.lease = nil
			return nil, err
		}
		m.restored = !m.lease.Facts().Contained
	}
	if l, err = link.Dial(ctx, m.lease, m.plan.Key); err != nil {
		return nil, err
	}
	if !m.restored {
		if err := m.restore(ctx, l); err != nil {
			l.Close()
			return nil, err
		}
	}
	m.restored = true
	m.current.Store(&connection{l, m.Drops(), m.lease.Facts()})
	return l, nil
}

// Release gives the machine back for good. The backup stays.
func (m *Machine) Release(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	_ = m.linking.Acquire(ctx, 1) // it cannot fail, since ctx cannot be cancelled
	defer m.linking.Release(1)
	var err error
	if c := m.current.Load(); c != nil && !c.Lost() {
		err = machine.RemoveAll(c.Machine(ctx), c.Facts.Homes)
		c.Close()
	}
	m.released = true
	if m.lease != nil {
		err = errors.Join(err, m.lease.Release(ctx))
		m.lease = nil
	}
	return err
}

// worthKeeping chooses all of a store but the folders of checks and the homes of CLIs.
var worthKeeping = bundle.Choice{Names: []string{"."}, Skip: []string{"verify", "homes"}}

// Keep updates the local backup of a container's store, so that another container can take its place.
// It does nothing for other machines, and never waits for a link.
func (m *Machine) Keep(ctx context.Context) (err error) {
	m.keeping.Lock()
	defer m.keeping.Unlock()
	c := m.current.Load()
	if c == nil || !c.leased.Contained {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	for range 3 { // try again, since a parallel branch of the flow may be changing a file
		if err = machine.SyncFolders(ctx, c.Machine(ctx), c.Facts.Store, machine.Local{}, m.plan.Backup, worthKeeping, machine.Mirror); err == nil {
			return nil
		}
	}
	return fmt.Errorf("cannot bring the work in %s back to %s: %w", c.leased.Name, m.plan.Backup, err)
}

func (m *Machine) restore(ctx context.Context, link *link.Link) error {
	return machine.SyncFolders(ctx, machine.Local{}, m.plan.Backup, link.Machine(ctx), link.Facts.Store, worthKeeping, machine.Update)
}

// Contained reports whether the machine's files are lost when it is given back. Exactly those machines have a backup.
func (m *Machine) Contained() bool {
	_, err := os.Stat(m.plan.Backup)
	return err == nil
}

// Worktrees returns a folder in the backup that holds git worktrees, or "".
func (m *Machine) Worktrees() string {
	if found, _ := fs.Glob(os.DirFS(m.plan.Backup), "*/worktrees/*/.git"); len(found) > 0 {
		return filepath.Join(m.plan.Backup, path.Dir(path.Dir(found[0])))
	}
	return ""
}

// Forget deletes the backup.
func (m *Machine) Forget() error {
	m.keeping.Lock()
	defer m.keeping.Unlock()
	return os.RemoveAll(m.plan.Backup)
}
