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
	"hmz.local/core/internal/record/profile"
)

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
