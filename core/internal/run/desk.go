package run

import (
	"context"
	"fmt"
	"sync"

	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/live"
	"hmz.local/sdk/plugin/failure"
)

// A desk is a run as front ends see and direct it: its [live.Host].
type desk struct {
	*world
	run *Run
	// directing ends when the run is told to stop, or its flow has returned.
	directing context.Context //nolint:containedctx // it is the desk's lifetime
	stopping  <-chan struct{}
	hangUp    context.CancelFunc
	visits    sync.WaitGroup // what front ends are doing in the world
	letSleep  func()

	mu       sync.Mutex // guards the rest, and is not the world's
	seats    []*seat    // oldest first
	seated   map[string]int
	words    []*word
	branches map[string]*branch // by step
	asides   int
}

// listen returns the path of the run's new socket and its ticket, or "".
func (r *Run) listen(server *live.Server) (path, ticket string) {
	path, ticket, err := server.Listen(r.name)
	if err != nil {
		r.notes = append(r.notes, fmt.Sprintf("this run can be read but not directed, since it has no socket: %v; set TMPDIR to a local folder", err))
	}
	return path, ticket
}

func (r *Run) openDesk(ctx context.Context, w *world) *desk {
	d := &desk{world: w, run: r, stopping: ctx.Done(), seated: map[string]int{}, branches: map[string]*branch{}}
	d.directing, d.hangUp = context.WithCancel(ctx)
	w.journal.Kept(wordsKey, &d.words)
	w.desk, d.letSleep = d, keepAwake(r.name)
	w.stream.mu.Lock()
	w.stream.notifier = r.newNotifier(d.note)
	w.stream.mu.Unlock()
	w.meter.OnSwitch(w.stream.server.Wake)
	context.AfterFunc(ctx, w.stream.server.Wake)
	w.stream.server.Serve(d)
	if r.request.Began != nil {
		r.request.Began(w.stream.record.Dir())
	}
	return d
}

// visit keeps the crew, the journal and the epic open until leave is called.
func (d *desk) visit() (leave func(), err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.directing.Err() != nil {
		return nil, fmt.Errorf("the run is ending; `hmz epic log %s` shows what it did", d.run.name)
	}
	d.visits.Add(1)
	return d.visits.Done, nil
}

// note is for what may come after the run's last event, and is then dropped.
func (d *desk) note(text string) {
	if leave, err := d.visit(); err == nil {
		defer leave()
		d.stream.note(text)
	}
}

// close follows the flow's return.
func (d *desk) close() {
	d.mu.Lock()
	d.hangUp()
	d.mu.Unlock()
	d.visits.Wait()
	for _, unheard := range d.words {
		d.stream.note(fmt.Sprintf("role %s took no turn that could hear: %.200s", unheard.Role, d.Mask(unheard.Text)))
	}
}

// ended follows the epic's last line.
func (d *desk) ended(ended event.Event) {
	if d.run.request.Ended != nil {
		d.run.request.Ended(ended)
	}
	d.stream.notifier.tell([]event.Event{ended})
	d.stream.server.Close()
	d.letSleep()
}

func (d *desk) Answer(by, question, text string) error { return d.people.answer(by, question, text) }
func (d *desk) SetAway(away bool) error                { return d.people.setAway(away) }
func (d *desk) SetClaimed(claimed bool)                { d.people.setClaimed(claimed) }

func (d *desk) Stop(by string, force bool) {
	d.stream.abort(failure.New(failure.Stopped, "%s stopped the run", by))
	if force {
		d.crew.Halt()
	}
}
