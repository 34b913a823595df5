package live

import (
	"context"
	"encoding/json"
	"reflect"
	"time"
)

// gather is the least time between two replies to a watcher.
const gather = 20 * time.Millisecond

// Wake says that there are new events, or that the status may have changed. It
// never waits, and costs one load while nobody does.
func (s *Server) Wake() {
	if s.changed.Load() == nil {
		return
	}
	if changed := s.changed.Swap(nil); changed != nil {
		close(*changed)
	}
}

func (s *Server) nextChange() <-chan struct{} {
	for {
		s.changed.CompareAndSwap(nil, new(make(chan struct{})))
		if changed := s.changed.Load(); changed != nil {
			return *changed
		}
	}
}

// watch is all that a reader costs the run, and all that a stalled one holds up.
func (s *Server) watch(ctx context.Context, out *json.Encoder) {
	for last := new(Status); ctx.Err() == nil; {
		changed, began := s.nextChange(), time.Now()
		status, news := s.status(), reply{}
		if !reflect.DeepEqual(timeless(status), timeless(*last)) {
			news.Status, last = &status, &status
		}
		pause := max(gather, 20*time.Since(began)) // thousands of branches take a while to list
		if out.Encode(news) != nil {
			return
		}
		var rested <-chan time.Time
		if len(status.Resting) > 0 {
			rested = time.After(time.Until(status.Resting[0].Until))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		select {
		case <-changed:
		case <-rested:
		case <-ctx.Done():
		}
	}
}

// timeless drops what a front end can work out from its own clock.
func timeless(status Status) Status {
	if status.At = (time.Time{}); status.Ticking {
		status.Seconds = 0
	}
	return status
}

func (s *Server) status() Status {
	status := s.host.Status()
	s.mu.Lock()
	defer s.mu.Unlock()
	status.Claim = s.claim.name
	for _, c := range s.clients {
		status.Clients = append(status.Clients, c.name)
	}
	return status
}
