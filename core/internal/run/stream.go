package run

import (
	"sync"
	"sync/atomic"
	"time"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/live"
	"hmz.local/sdk/plugin/failure"
)

// stallLimit is how long a front end may hold up a run that is stopping.
const stallLimit = 2 * time.Second

// A stream puts a run's events in one order, for the epic and the front end.
// When either fails, it stops the run and goes on feeding the other.
type stream struct {
	record   *epic.Writer
	masker   secret.Masker
	abort    func(error)
	stopping <-chan struct{}
	lastStep atomic.Int64
	server   live.Server
	steps    stepLog
	undone   undoneList

	mu       sync.Mutex
	notifier *notifier     // nil if there is no command
	early    []event.Event // from before there was an epic
	sink     event.Sink    // nil if there is none, or once it has failed
}

// Emit takes the slice over.
func (s *stream) Emit(events ...event.Event) {
	for i := range events {
		events[i] = s.shown(events[i])
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.record == nil {
		s.early = append(s.early, events...)
	} else if err := s.record.Write(events); err != nil {
		s.abort(err)
	}
	s.server.Wake()
	s.notifier.tell(events)
	s.show(events...)
}

// recordIn begins to keep the events, those so far too.
func (s *stream) recordIn(record *epic.Writer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.record = record; len(s.early) > 0 {
		if err := record.Write(s.early); err != nil {
			s.abort(err)
		}
	}
}

func (s *stream) show(events ...event.Event) {
	sink := s.sink
	if sink == nil {
		return
	}
	written := make(chan error, 1)
	go func() { written <- sink.Write(events) }()
	var err error
	select {
	case err = <-written:
	case <-s.stopping:
		select {
		case err = <-written:
		case <-time.After(stallLimit):
			s.sink = nil // the run is ending already, and for a better reason
		}
	}
	if err != nil {
		s.sink = nil
		s.abort(failure.New(failure.Stopped, "%v", err))
	}
}

func (s *stream) Opened(opened epic.Opened) {
	if err := s.record.Opened(opened); err != nil {
		s.abort(err)
	}
	s.server.Wake()
}

func (s *stream) NextStep() int   { return int(s.lastStep.Add(1)) }
func (s *stream) Abort(err error) { s.abort(err) }

func (s *stream) note(text string) {
	s.Emit(event.Event{At: time.Now(), Kind: event.Note, Text: text})
}
