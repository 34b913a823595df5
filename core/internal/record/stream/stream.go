// Package stream puts a run's events in one order, masks the secrets in them, and
// gives them to the epic and the front end.
//
// A flow, its commands and its agents work on true text. All that a run records or
// shows passes through a [Stream], which is therefore the one place that masks. The
// journal and the conversations are the exception: a resume needs them whole, so a
// [secret.Sealer] seals their secrets.
package stream

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/record/profile"
	"hmz.local/sdk/plugin/failure"
)

// StallLimit is how long a front end or an adapter may hold up something that is stopping.
const StallLimit = 2 * time.Second

// A Config ties a stream to its run.
type Config struct {
	Masker   secret.Masker
	Sink     event.Sink      // the front end; may be nil
	Abort    func(error)     // stops the run
	Stopping <-chan struct{} // closed once the run is stopping
	Changed  func()          // tells attached front ends to look at the run again; must not block
}

// A Stream carries one run's events. If the epic or the sink fails, it stops the run
// and goes on feeding the other. It is safe for concurrent use.
type Stream struct {
	config   Config
	record   *epic.Writer // nil until RecordIn
	lastStep atomic.Int64
	steps    stepLog

	mu       sync.Mutex          // keeps events in order, and guards the rest
	early    []event.Event       // emitted before there was an epic
	sink     event.Sink          // nil if there is none, or once it has failed
	observer func([]event.Event) // may be nil
}

// New returns a stream that keeps its events in memory until [Stream.RecordIn].
func New(config Config) *Stream { return &Stream{config: config, sink: config.Sink} }

// RecordIn writes the events so far to the epic, and all later ones.
func (s *Stream) RecordIn(record *epic.Writer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.record = record
	if len(s.early) > 0 {
		s.abortOn(record.Write(s.early))
	}
}

// Observe has observer called with each later batch of events, masked. It must not call Emit.
func (s *Stream) Observe(observer func([]event.Event)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.observer = observer
}

// Emit masks, records and shows events. It takes the slice over.
func (s *Stream) Emit(events ...event.Event) {
	for i := range events {
		events[i] = s.MaskEvent(events[i])
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.record == nil {
		s.early = append(s.early, events...)
	} else {
		s.abortOn(s.record.Write(events))
	}
	s.Changed()
	if s.observer != nil {
		s.observer(events)
	}
	s.show(events)
}

// Note emits a remark of hmz's own for the user.
func (s *Stream) Note(text string) {
	s.Emit(event.Event{At: time.Now(), Kind: event.Note, Text: text})
}

// ShowLast gives the sink the run's Ended event, which the caller has masked and recorded.
func (s *Stream) ShowLast(ended event.Event) { s.show([]event.Event{ended}) }

// show waits for the sink, but for no more than StallLimit once the run is stopping.
func (s *Stream) show(events []event.Event) {
	sink := s.sink
	if sink == nil {
		return
	}
	written := make(chan error, 1)
	go func() { written <- sink.Write(events) }()
	var err error
	select {
	case err = <-written:
	case <-s.config.Stopping:
		select {
		case err = <-written:
		case <-time.After(StallLimit):
			s.sink = nil // the run is ending already, so it needs no abort
		}
	}
	if err != nil {
		s.sink = nil
		s.Abort(failure.New(failure.Stopped, "%v", err))
	}
}

// Changed tells attached front ends that the run's status may have changed.
func (s *Stream) Changed() { s.config.Changed() }

// Abort stops the run, with err as the reason.
func (s *Stream) Abort(err error) { s.config.Abort(err) }

func (s *Stream) abortOn(err error) {
	if err != nil {
		s.Abort(err)
	}
}

// NextStep returns the number for the events of a new turn or command.
func (s *Stream) NextStep() int { return int(s.lastStep.Add(1)) }

// LastStep returns the latest number that NextStep has given.
func (s *Stream) LastStep() int { return int(s.lastStep.Load()) }

// Dir returns the epic's folder.
func (s *Stream) Dir() string { return s.record.Dir() }

// Opened records a new conversation.
func (s *Stream) Opened(opened epic.Opened) {
	s.abortOn(s.record.Opened(opened))
	s.Changed()
}

// Called records that a flow was called, under another call or, with nil, by the run's own flow.
func (s *Stream) Called(under *epic.Call, flow, task string) *epic.Call {
	call, err := s.record.Called(under, flow, s.Mask(task))
	s.abortOn(err)
	return call
}

// Returned records how a call ended.
func (s *Stream) Returned(call *epic.Call, how event.How, reason string) error {
	return s.record.Returned(call, how, s.Mask(reason))
}

// Diff records what the turn with that step number changed.
func (s *Stream) Diff(step int, patch string) error {
	return s.record.Diff(step, []byte(s.MaskPatch(patch)))
}

// MaskPatch hides the run's secrets in a patch, and those of the .env files in it.
func (s *Stream) MaskPatch(patch string) string { return s.config.Masker.Patch(patch) }

// Book records spending. It ignores a failure to write, since the next event meets that too.
func (s *Stream) Book(booking epic.Booking) { _ = s.record.Book(booking) }

// Mask hides the run's secrets in text.
func (s *Stream) Mask(text string) string { return s.config.Masker.Text(text) }

// MaskEvent returns e with its secrets hidden. It changes nothing that e points to.
func (s *Stream) MaskEvent(e event.Event) event.Event {
	e.Text = s.Mask(e.Text)
	options := e.Options
	e.Options = nil
	for _, option := range options {
		e.Options = append(e.Options, s.Mask(option))
	}
	if e.Ending != nil {
		ending := *e.Ending
		ending.Reason = s.Mask(ending.Reason)
		ending.Trace = s.Mask(ending.Trace)
		if s.config.Masker.Holds(ending.Value) {
			ending.TrueValue = ending.Value
			ending.Value = s.config.Masker.Bytes(ending.Value)
		}
		e.Ending = &ending
	}
	return e
}

// MaskBegan hides the secrets in the record of a request. A param that holds one
// is replaced by its text in typed, masked.
func (s *Stream) MaskBegan(began *epic.Began, typed map[string]string) {
	began.Task = s.Mask(began.Task)
	for name, value := range began.Params {
		text, given := typed[name]
		if !given {
			text = fmt.Sprint(value)
		}
		if masked := s.Mask(text); masked != text {
			began.Params[name] = masked
		}
	}
}

// A stepLog writes steps.jsonl, which says when each branch of the flow did what.
// It ignores failures to write, since on a full disk the events stop the run.
type stepLog struct {
	waits atomic.Int64 // how many waits for room it has logged

	mu    sync.Mutex
	early []byte    // the lines from before there was an epic
	out   io.Writer // nil until then
}

func (l *stepLog) writeTo(out io.Writer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _ = out.Write(l.early)
	l.out, l.early = out, nil
}

// LogStep adds a line to steps.jsonl, with the present time.
func (s *Stream) LogStep(step epic.Step) {
	step.About = fmt.Sprintf("%.200s", s.Mask(step.About))
	step.At = float64(time.Now().UnixMicro()) / 1e6
	line, _ := json.Marshal(step) // it has only texts and finite numbers
	line = append(line, '\n')
	s.steps.mu.Lock()
	defer s.steps.mu.Unlock()
	if s.steps.out == nil {
		s.steps.early = append(s.steps.early, line...)
	} else {
		_, _ = s.steps.out.Write(line)
	}
}

// LogWait logs that the run waits for room on a machine, until over is called.
func (s *Stream) LogWait(reason string) (over func()) {
	id := fmt.Sprint(epic.OpRoom, "#", s.steps.waits.Add(1))
	s.LogStep(epic.Step{ID: id, Op: epic.OpRoom, About: reason})
	return func() { s.LogStep(epic.Step{ID: id, Ended: true}) }
}

// StartTiming creates the files that only a trace reads: the steps, and if asked
// the profile of this process's descendants. It must follow [Stream.RecordIn].
func (s *Stream) StartTiming(withProfile bool) (stop func()) {
	steps, err := s.record.CreateLines(epic.StepsFile)
	if err != nil {
		s.Abort(epic.StorageError(err))
		return func() {}
	}
	s.steps.writeTo(steps)
	stopProfile := func() {}
	if withProfile {
		stopProfile = s.startProfile()
	}
	return func() {
		stopProfile()
		s.steps.writeTo(io.Discard)
		_ = steps.Close() // no line is buffered
	}
}

func (s *Stream) startProfile() (stop func()) {
	out, err := s.record.CreateLines(epic.ProfileFile)
	if err != nil {
		s.Abort(epic.StorageError(err))
		return func() {}
	}
	stopSampling := profile.Start(os.Getpid(), out, func(text string) string { return secret.HideKeys(s.Mask(text)) })
	return func() {
		if err := stopSampling(); err != nil {
			s.Note("the profile is not whole: " + err.Error())
		}
		_ = out.Close() // no line is buffered
	}
}
