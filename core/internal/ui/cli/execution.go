package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/daemon"
	"hmz.local/core/internal/run/execute"
	"hmz.local/core/internal/run/plan"
	"hmz.local/core/internal/self/crash"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/sdk/plugin/failure"
)

// An execution joins one run to the streams and signals of `hmz exec`.
type execution struct {
	Streams
	json     bool
	details  bool
	attended bool
	result   resultFile

	epic  atomic.Value // its name, once there is one
	dir   atomic.Value // the epic's folder, once the run has begun
	saved sync.Once    // --result is written once, even if a second signal races with the run's end
}

// supervise runs the request, and stops it at a signal. At a second SIGINT it returns
// at once, and the run's processes end when this one does.
func (x *execution) supervise(ctx context.Context, request plan.Request) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	signals := watchSignals(stop)
	defer signals.close()

	finished := make(chan error, 1)
	go func() { finished <- x.execute(ctx, stop, request) }()
	var err error
	select {
	case err = <-finished:
	case <-signals.impatient:
		ending := event.Ending{How: event.HowStopped, Kind: failure.Stopped, Reason: "killed by a second signal"}
		err = &outcome{ending: ending, undelivered: x.save(closing(ending))}
	}
	if ended, ok := errors.AsType[*outcome](err); ok {
		ended.signal = signals.received()
	}
	return err
}

func (x *execution) execute(ctx context.Context, stop context.CancelCauseFunc, request plan.Request) error {
	out := &lifeline{out: x.Out, stop: stop}
	printer := x.printer(out)
	if x.attended {
		request.Human = newHuman(x.In, isTerminal(x.In), printer)
	}
	request.Began = func(dir string) { x.dir.Store(dir) }
	var encoder *event.Encoder
	request.Sink = event.SinkFunc(func(batch []event.Event) error {
		if len(batch) == 1 && isRefusal(batch[0]) {
			return nil // reported below, as every other refusal is
		}
		_ = printer.Write(batch) // losing the progress is no reason to lose the run
		if ctx.Err() == nil {    // a person who stopped the run needs no alert
			x.alert(batch)
		}
		if encoder == nil {
			return nil
		}
		return encoder.Write(batch)
	})
	prepared, err := plan.Prepare(ctx, request)
	if err != nil && ctx.Err() != nil {
		return x.stoppedEarly(ctx)
	}
	if err != nil {
		return x.refuse(err)
	}
	crash.Watch() // only now, since --env-file may hold HUMANIZE_SENTRY
	name := prepared.Epic
	x.epic.Store(name)
	if x.json {
		encoder = event.NewEncoder(out.through(escapeControls), name, event.Public)
	}
	ended := execute.Run(ctx, prepared)
	if isRefusal(ended) { // the epic could not be made
		x.epic.Store("")
		return x.refuse(errors.New(ended.Ending.Reason))
	}
	x.tell("hmz exec: see it with: hmz epic show %s", name)
	verdict := ended.Ending.Kind == failure.Failed && !ended.Ending.Halted // the flow itself failed, and a resume would only repeat that
	if !ended.Ending.Success && !verdict && ended.Ending.How != event.HowDone && prepared.Flow.CheckResumable() == nil {
		x.tell("hmz exec: go on with: %s", resumeCommand(name, prepared.Allowed))
	}
	return &outcome{ending: *ended.Ending, undelivered: errors.Join(out.err, x.save(ended))}
}

// resumeCommand returns the command that resumes an epic. What was allowed must be allowed again.
func resumeCommand(name string, allowed []string) string {
	command := "hmz exec --resume=" + name
	if len(allowed) > 0 {
		command += " --allow " + shellWord(strings.Join(allowed, ","))
	}
	return command
}

// stoppedEarly ends a run that was stopped before it began.
func (x *execution) stoppedEarly(ctx context.Context) *outcome {
	ending := event.Ending{How: event.HowStopped, Kind: failure.Stopped, Reason: context.Cause(ctx).Error()}
	x.tell("hmz exec: stopped -- %s", ending.Reason)
	return &outcome{ending: ending, undelivered: x.closeUnbegun(ending)}
}

func isRefusal(e event.Event) bool { return e.Ending != nil && e.Ending.How == event.HowRefused }

func (x *execution) printer(out *lifeline) *progress.Printer {
	terminal := isTerminal(x.Err)
	options := progress.Options{Name: "hmz exec", Colour: progress.Colour(x.Getenv, terminal), Prompted: x.attended, Details: x.details}
	options.Board = func() board.Board {
		dir, _ := x.dir.Load().(string)
		return wholeBoard(dir)
	}
	if !x.json {
		options.Detail = progress.Steps
		options.Clock = terminal && options.Colour
		if !terminal || !isTerminal(x.Out) {
			options.Results = out.through(progress.Clean)
			options.OneFile = isSameFile(x.Out, x.Err)
		}
	}
	return progress.New(x.Err, options)
}

// refuse ends a run that never began.
func (x *execution) refuse(why error) error {
	return errors.Join(refused(why), x.closeUnbegun(event.Ending{How: event.HowRefused, Reason: why.Error()}))
}

// closeUnbegun gives scripts their closing object although there is no run.
func (x *execution) closeUnbegun(ending event.Ending) error {
	ended := closing(ending)
	var unprinted error
	if x.json {
		unprinted = event.NewEncoder(x.jsonOut(), "", event.Public).Write([]event.Event{ended})
	}
	return errors.Join(unprinted, x.save(ended))
}

func (x *execution) save(ended event.Event) (err error) {
	name, _ := x.epic.Load().(string)
	x.saved.Do(func() { err = x.result.save(name, ended) })
	return err
}

func closing(ending event.Ending) event.Event {
	return event.Event{At: time.Now(), Kind: event.Ended, Ending: &ending}
}

// alert has the terminal, if stderr is one, notify the person of events that call for it.
func (s Streams) alert(batch []event.Event) {
	for i := range batch {
		if batch[i].Alerts() && isTerminal(s.Err) && s.Getenv("TERM") != "dumb" {
			_, _ = fmt.Fprint(s.Err, progress.Alert(batch[i])) // a failure of stderr cannot be reported
		}
	}
}

// detach starts the run as a process of its own, and prints its epic's name.
func (x *execution) detach(ctx context.Context, request plan.Request) error {
	result, err := x.result.detachedPath()
	if err != nil {
		return x.refuse(err)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	signals := watchSignals(stop)
	defer signals.close()
	request.Sink = progress.New(x.Err, progress.Options{
		Name: "hmz exec", Detail: progress.Steps, Colour: progress.Colour(x.Getenv, isTerminal(x.Err)),
	})
	summary, err := daemon.Detach(ctx, request, result)
	switch {
	case err != nil && ctx.Err() != nil:
		stopped := x.stoppedEarly(ctx)
		stopped.signal = signals.received()
		return stopped
	case err != nil:
		return x.refuse(err)
	}
	x.tell("hmz exec: follow it with: hmz epic log -f %s", summary.Name)
	if x.json {
		return x.print(jsonText(map[string]string{"epic": summary.Name}) + "\n")
	}
	return x.print(summary.Name + "\n")
}
