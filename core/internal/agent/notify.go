package agent

import (
	"context"
	"slices"
)

// notify tells the flow of a CLI's notices, in order. It does not wait, since
// the hook may steer the session whose reports are being read.
func (s *Session) notify(message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.turn == nil || !slices.Contains(s.kit.Moments, notification) {
		return
	}
	before, heard := s.turn.notified, make(chan struct{})
	s.turn.notified = heard
	go func() {
		defer close(heard)
		if before != nil {
			<-before
		}
		_, _, _ = s.callFlow(context.Background(), notification, map[string]any{"message": message}) // only the turn's end cuts it short
	}()
}

func (s *Session) awaitNotices(t *turn) {
	var heard chan struct{}
	if s.locked(func() { heard = t.notified }); heard != nil {
		<-heard
	}
}
