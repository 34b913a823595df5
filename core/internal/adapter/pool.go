package adapter

import (
	"context"
	"runtime"
	"sync"

	"hmz.local/core/internal/paths"
	"hmz.local/sdk/plugin/client"
	"hmz.local/sdk/plugin/failure"
)

// A Pool holds a run's adapter processes: one for each adapter, started at its
// first use and again after a crash. The zero Pool is ready, and safe for
// concurrent use.
type Pool struct {
	slots sync.Map // the binary's path → *slot
}

// A slot has a lock of its own, so that a slow adapter holds up no other.
type slot struct {
	mu      sync.Mutex
	running *client.Adapter
}

// Get returns the running process of an adapter.
func (p *Pool) Get(ctx context.Context, listing Listing) (*client.Adapter, error) {
	stored, _ := p.slots.LoadOrStore(listing.Path, &slot{})
	s := stored.(*slot)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running != nil && !s.running.Exited() {
		return s.running, nil
	}
	s.close()
	program := listing.program()
	defer runtime.KeepAlive(listing.held)
	if err := listing.unchanged(program); err != nil {
		return nil, failure.New(failure.Adapter, "%v", err)
	}
	private, err := paths.Machine()
	if err != nil {
		return nil, err
	}
	s.running, err = client.Launch(ctx, program, private)
	return s.running, err
}

// Close ends every adapter and waits for it.
func (p *Pool) Close() {
	for _, stored := range p.slots.Range {
		s := stored.(*slot)
		s.mu.Lock()
		s.close()
		s.mu.Unlock()
	}
}

func (s *slot) close() {
	if s.running != nil {
		s.running.Close()
		s.running = nil
	}
}
