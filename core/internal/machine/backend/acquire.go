package backend

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin/failure"
)

const lockRetry = 20 * time.Millisecond

// An engine makes named, labelled machines: containers, services or jobs.
type engine interface {
	// list returns all that carry hmz's labels.
	list(ctx context.Context) ([]holding, error)
	// prepare completes an order and refuses one that could never be met. It may be slow.
	prepare(ctx context.Context, o *order) error
	// create runs under the lock. When it returns, list shows the order.
	create(ctx context.Context, o *order) error
	// open waits until the order runs.
	open(ctx context.Context, o *order) (*lease, error)
	// remove waits until the name has gone. One that never was is no error.
	remove(ctx context.Context, name string) error
}

func newEngine(user *settings.Settings, rt settings.Runtime) (engine, error) {
	switch rt.Backend {
	case settings.Docker:
		d, err := newDaemon(user, rt)
		return docker{d, rt}, err
	case settings.Swarm:
		d, err := newDaemon(user, rt)
		return swarm{d, rt, user}, err
	case settings.Slurm:
		return slurm{rt}, nil
	case settings.AppleContainer:
		return apple{}, nil
	}
	return nil, failure.New(failure.Unsupported, "there is no backend %.80q", rt.Backend)
}

// Acquire gets a machine from a runtime, having first swept it. If it fails or
// is cancelled, nothing is left there. user resolves the runtimes that rt names.
func Acquire(ctx context.Context, user *settings.Settings, rt settings.Runtime, want Want) (Lease, error) {
	lease, err := acquire(ctx, user, rt, want)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", rt, err)
	}
	return lease, nil
}

func acquire(ctx context.Context, user *settings.Settings, rt settings.Runtime, want Want) (Lease, error) {
	if rt.Backend == settings.SSH {
		return acquireSSH(ctx, rt, want)
	}
	e, err := newEngine(user, rt)
	if err != nil {
		return nil, err
	}
	if d, ok := e.(docker); ok && rt.Container != "" {
		return d.borrow(ctx, want)
	}
	o := newOrder(rt, want)
	defer o.endWait()
	if err := e.prepare(ctx, o); err != nil {
		return nil, err
	}
	if lack := o.lack(nil); lack != "" {
		return nil, failure.New(failure.Limit, "%s; ask for less, or give the runtime more", lack)
	}
	claimed, err := newClaim(o.name)
	if err != nil {
		return nil, err
	}
	var opened *lease
	if err = poll(ctx, func() (bool, error) { return allocate(ctx, e, o) }); err == nil {
		opened, err = e.open(ctx, o)
	}
	if err == nil {
		opened.facts.Holding = o.name
		release := opened.release
		opened.release = func(ctx context.Context) error { return claimed.end(ctx, release) }
		return opened, nil
	}
	left := claimed.end(context.WithoutCancel(ctx), func(ctx context.Context) error {
		if !o.placed {
			return nil
		}
		return e.remove(ctx, o.name)
	})
	if left != nil {
		err = fmt.Errorf("%w\n%s may be left, until the next run removes it: %w", err, o.name, left)
	}
	return nil, err
}

// allocate places the order if there is room, under the runtime's lock.
func allocate(ctx context.Context, e engine, o *order) (placed bool, err error) {
	dir, err := paths.Machine()
	if err != nil {
		return false, err
	}
	lock := flock.New(filepath.Join(dir, "."+o.rt.Backend+"."+o.provider()+".lock"), flock.SetPermissions(0o600))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return false, err
	}
	all, err := e.list(ctx)
	if err != nil {
		return false, err
	}
	held := sweep(ctx, e, all)
	if lack := o.lack(held); lack != "" {
		if !o.Queue {
			return false, failure.New(failure.Limit, "%s; wait for another run to end, or give the runtime more", lack)
		}
		if lack := o.lack(slices.DeleteFunc(held, func(h holding) bool { return !slices.Contains(o.Beside, h.name) })); lack != "" {
			return false, failure.New(failure.Limit, "%s, by this run's own environments; give the runtime more, or declare the role with pool = True", lack)
		}
		o.tell("waiting for room: " + lack)
		return false, nil
	}
	if err := ctx.Err(); err != nil {
		return false, err
	}
	o.endWait()
	// A client that is killed midway may have its request carried out after the clean-up has looked.
	o.placed = true
	return true, e.create(context.WithoutCancel(ctx), o)
}

// sweep removes what a dead hmz of this home left, and returns the rest that runs, with what would not go.
func sweep(ctx context.Context, e engine, all []holding) []holding {
	var group errgroup.Group
	group.SetLimit(8)
	for i, h := range all {
		group.Go(func() error {
			all[i].ended = removeOrphan(ctx, e, h) || h.ended
			return nil
		})
	}
	_ = group.Wait() // none fails
	return slices.DeleteFunc(all, func(h holding) bool { return h.ended })
}

// A lease is a container, a task or a job.
type lease struct {
	facts   Facts
	shell   func(line string) *exec.Cmd
	gone    func(ctx context.Context) bool
	release func(ctx context.Context) error
}

func (l *lease) Facts() Facts                      { return l.facts }
func (l *lease) Shell(line string) *exec.Cmd       { return l.shell(line) }
func (l *lease) Gone(ctx context.Context) bool     { return l.gone(ctx) }
func (l *lease) Release(ctx context.Context) error { return l.release(ctx) }

// ended asks an engine whether a name is certainly no longer running.
func ended(ctx context.Context, e engine, name string) bool {
	all, err := e.list(ctx)
	return err == nil && !slices.ContainsFunc(all, func(h holding) bool { return h.name == name && !h.ended })
}
