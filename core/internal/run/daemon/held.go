package daemon

import (
	"context"
	"errors"
	"sync"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/plan"
	"hmz.local/sdk/plugin/failure"
)

// held has the runs of this process: the way to stop each, by a channel that closes at its end.
var held sync.Map

func hold(ctx context.Context, request plan.Request) (epic.Summary, error) {
	running, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	keep := context.AfterFunc(ctx, func() { stop(context.Cause(ctx)) })
	over, settled := make(chan struct{}), make(chan report, 1)
	held.Store(over, stop)
	request.Variables.Adopt = nil // this process may have other runs
	go func() {
		defer close(over)
		defer held.Delete(over)
		defer stop(nil)
		carry(running, request, func(r report) {
			if r.Events == nil {
				settled <- r
			} else if request.Sink != nil {
				_ = request.Sink.Write(r.Events) // losing the progress is no reason to lose the run
			}
		})
	}()
	switch got := <-settled; {
	case !keep():
		return epic.Summary{}, context.Cause(ctx)
	case got.Refusal != "":
		return epic.Summary{}, errors.New(got.Refusal)
	default:
		return epic.Open(got.Dir)
	}
}

// StopHeld stops the runs that this process holds, and waits for their ends or
// for ctx's. Call it before exiting. They can be resumed.
func StopHeld(ctx context.Context) error {
	for _, stop := range held.Range {
		stop.(context.CancelCauseFunc)(failure.New(failure.Stopped, "the hmz that held it has left"))
	}
	for over := range held.Range {
		select {
		case <-over.(chan struct{}):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
