package adapter

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"hmz.local/core/internal/agent/adapter/program"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/filelock"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/host/client"
)

// A Pool holds a run's adapter processes: one for each adapter, started by its
// first use and again after a crash. The zero Pool is ready, and safe for
// concurrent use.
type Pool struct {
	slots       sync.Map // the binary's path → *slot
	stopWarming context.CancelFunc
}

// A slot has a lock of its own, so that a slow adapter holds up no other.
type slot struct {
	lock    chan struct{}
	running *client.Adapter
	fault   error // why a start by Warm failed, until Get has returned that
}

func (p *Pool) slot(listing Listing) *slot {
	stored, _ := p.slots.LoadOrStore(listing.Path, &slot{lock: make(chan struct{}, 1)})
	return stored.(*slot)
}

// Warm starts adapters while the caller gets ready to use them. It is called at
// most once, before any other method.
func (p *Pool) Warm(ctx context.Context, listings []Listing) {
	ctx, p.stopWarming = context.WithCancel(ctx)
	for _, listing := range listings {
		if _, begun := p.slots.Load(listing.Path); begun {
			continue
		}
		s := p.slot(listing)
		s.lock <- struct{}{}
		go func() {
			s.fault = s.launch(ctx, listing)
			<-s.lock
		}()
	}
}

// Get returns the running process of an adapter.
func (p *Pool) Get(ctx context.Context, listing Listing) (_ *client.Adapter, err error) {
	s := p.slot(listing)
	select {
	case s.lock <- struct{}{}:
		defer func() { <-s.lock }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	err = s.fault
	s.fault = nil
	if err == nil && (s.running == nil || s.running.Exited()) {
		err = s.launch(ctx, listing)
	}
	return s.running, err
}

// Close ends every adapter and waits for it.
func (p *Pool) Close() {
	if p.stopWarming != nil {
		p.stopWarming()
	}
	var closing sync.WaitGroup
	for _, stored := range p.slots.Range {
		closing.Go(func() {
			s := stored.(*slot)
			s.lock <- struct{}{}
			s.close()
			<-s.lock
		})
	}
	closing.Wait()
}

func (s *slot) launch(ctx context.Context, listing Listing) (err error) {
	s.close()
	path := listing.program()
	defer runtime.KeepAlive(listing.held)
	if err := program.Unchanged(path, listing.Path, listing.SHA256); err != nil {
		return failure.New(failure.Adapter, "%v", err)
	}
	s.running, err = launch(ctx, path)
	return err
}

func (s *slot) close() {
	if s.running != nil {
		s.running.Close()
		s.running = nil
	}
}

// A Session is one conversation on an adapter. [client.Session] documents its methods.
type Session interface {
	Turn(ctx context.Context, turn plugin.Turn) (plugin.Answer, error)
	Steer(ctx context.Context, text string) error
	Usable() bool
	Resumable() bool
	Close()
}

// An Opener begins sessions on a running adapter.
type Opener func(spec plugin.Spec, host client.Host) (Session, error)

// Connect is [Pool.Get] for a caller that only opens sessions.
func (p *Pool) Connect(ctx context.Context, listing Listing) (Opener, error) {
	running, err := p.Get(ctx, listing)
	if err != nil {
		return nil, err
	}
	return func(spec plugin.Spec, host client.Host) (Session, error) { return running.Open(spec, host) }, nil
}

// socketPrefix begins the name of the folder that [client.Launch] makes for a moment.
const socketPrefix = "adapter-"

// launch starts an adapter under a shared lock on the machine's folder. So whoever
// can have that lock alone knows that any socket folder there is a killed hmz's.
func launch(ctx context.Context, program string) (*client.Adapter, error) {
	temporary, err := paths.Machine()
	if err != nil {
		return nil, err
	}
	dir, err := os.Open(temporary)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	_ = filelock.Take(dir, filelock.Shared) // where there are no locks, nothing is swept either
	defer sweepSockets(dir)
	return client.Launch(ctx, program, temporary)
}

// sweepSockets removes the socket folders that killed runs have left.
func sweepSockets(dir *os.File) {
	if filelock.Try(dir, filelock.Exclusive) != nil {
		return // another launch is under way, and will sweep when it ends
	}
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		if strings.HasPrefix(name, socketPrefix) {
			_ = os.RemoveAll(filepath.Join(dir.Name(), name)) // the next launch tries again
		}
	}
}
