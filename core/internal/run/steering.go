package run

import (
	"context"
	"sync"

	"hmz.local/core/internal/agent"
	"hmz.local/core/internal/flow/effect"
)

// steering is a queue that joins each steer to the turn that it was meant for.
// Only the order in which the flow starts steps can tell which that is: by the
// time that a steer runs, its turn may be over, or not yet begun.
type steering struct {
	effect.Queue

	mu      sync.Mutex
	running map[string]*steerable // by session
	steps   map[string]effect.Effect
	targets map[string]*steerable // by the steer's step
}

// A steerable is a turn that the flow waits for.
type steerable struct {
	session     *agent.Session // set before begun is closed
	begun, over chan struct{}
	replayed    []string // steers that it had before it was cut off
}

func newSteering(queue effect.Queue) *steering {
	return &steering{Queue: queue, running: map[string]*steerable{}, steps: map[string]effect.Effect{}, targets: map[string]*steerable{}}
}

func (s *steering) Start(step effect.Step) {
	s.mu.Lock()
	s.steps[step.ID] = step.Effect
	switch e := step.Effect.(type) {
	case *effect.Turn:
		s.running[e.Session.ID] = &steerable{begun: make(chan struct{}), over: make(chan struct{})}
	case *effect.Steer:
		s.targets[step.ID] = s.running[e.Session]
	}
	s.mu.Unlock()
	s.Queue.Start(step)
}

func (s *steering) Next() (string, error) {
	id, err := s.Queue.Next()
	s.mu.Lock()
	defer s.mu.Unlock()
	switch e := s.steps[id].(type) {
	case *effect.Turn:
		close(s.running[e.Session.ID].over)
		delete(s.running, e.Session.ID)
	case *effect.Steer:
		if t := s.targets[id]; err == nil && t != nil && t.session == nil {
			t.replayed = append(t.replayed, e.Text)
		}
		delete(s.targets, id)
	}
	delete(s.steps, id)
	return id, err
}

// begin opens a session's turn to steers. A turn that was cut off gets its old
// ones again, as it does its prompt.
func (s *steering) begin(ctx context.Context, id string, session *agent.Session) (end func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.running[id]
	t.session = session
	if len(t.replayed) == 0 {
		close(t.begun)
		return func() {}
	}
	ended := make(chan struct{})
	go func() {
		defer close(t.begun)
		for _, text := range t.replayed {
			_ = session.Steer(ctx, text, ended) // the flow has had this steer's outcome
		}
	}()
	return func() {
		close(ended)
		<-t.begun
	}
}

func (s *steering) steer(ctx context.Context, step, text string) error {
	s.mu.Lock()
	t := s.targets[step]
	s.mu.Unlock()
	if t == nil {
		return agent.ErrTurnOver
	}
	select {
	case <-t.begun:
		return t.session.Steer(ctx, text, t.over)
	case <-t.over:
		return agent.ErrTurnOver
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
