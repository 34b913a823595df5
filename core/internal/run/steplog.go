package run

import (
	"encoding/json"
	"io"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin/failure"
)

// A stepLog writes steps.jsonl: when each branch did what. The zero stepLog
// keeps its lines until there is an epic.
type stepLog struct {
	waits atomic.Int64

	mu    sync.Mutex
	early []byte
	out   io.Writer
}

func (l *stepLog) add(step epic.Step) {
	step.At = float64(time.Now().UnixMicro()) / 1e6
	line, _ := json.Marshal(step) // which has only texts and finite numbers
	l.mu.Lock()
	defer l.mu.Unlock()
	if line = append(line, '\n'); l.out == nil {
		l.early = append(l.early, line...)
	} else {
		_, _ = l.out.Write(line) // on a full disk the events stop the run
	}
}

func (l *stepLog) writeTo(out io.Writer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _ = out.Write(l.early) // as in add
	l.out, l.early = out, nil
}

// number ties a step to its events.
func (l *stepLog) number(id string, number int) { l.add(epic.Step{ID: id, Event: number}) }

func (l *stepLog) end(id string, kind failure.Kind) {
	l.add(epic.Step{ID: id, Ended: true, Error: string(kind)})
}

func (s *stream) awaitRoom(reason string) (over func()) {
	id := epic.OpRoom + "#" + strconv.FormatInt(s.steps.waits.Add(1), 10)
	s.beginStep(epic.Step{ID: id, Op: epic.OpRoom, About: reason})
	return func() { s.steps.end(id, "") }
}

// timed dispatches a step between two lines of the log.
func (w *world) timed(step effect.Step, dispatch func() error) error {
	line := epic.Step{ID: step.ID, Op: step.Effect.Op(), Where: step.Where, Via: step.Via}
	switch e := step.Effect.(type) {
	case *effect.Print, *effect.Now, *effect.Usage, *effect.Quota, *effect.Halt:
		return dispatch()
	case *effect.Enter: // recordOf begins it, also for a call that a resumed run is in the midst of
		return dispatch()
	case *effect.Leave:
		defer w.stream.steps.add(epic.Step{ID: step.Call, Via: step.Via, Ended: true, Error: errorOfCall(e)})
		return dispatch()
	case *effect.Turn:
		line.About = e.Session.Role
	case *effect.Exec: // its events have the command
	default:
		line.About = about(e)
	}
	w.stream.beginStep(line)
	err := dispatch()
	w.stream.steps.end(step.ID, failure.KindOf(err))
	return err
}

func errorOfCall(e *effect.Leave) string {
	if e.How == event.HowDone {
		return ""
	}
	return string(e.How)
}

// about puts an effect into words, for the step log and the status.
func about(e effect.Effect) string {
	if sleep, ok := e.(*effect.Sleep); ok {
		return sleep.For.String()
	}
	return effect.Subject(e)
}
