package cli

import (
	"context"

	"hmz.local/core/internal/run/daemon"
	"hmz.local/core/internal/run/plan"
	"hmz.local/core/internal/ui/progress"
)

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
