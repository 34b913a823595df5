package calls

import (
	"cmp"
	"context"
	"time"
)

// How long a flow that has caught the error of a spent budget may go on, and how long one has to take in a turn's late answer.
const (
	drainTime  = 30 * time.Second
	answerTime = time.Second
)

// AwaitDeadline waits until the call's flow must be stopped, and returns the error of the budget that is spent. That is
// when its time is up, or some time after a budget first refused a step. A graceful budget lets turns finish, so it waits for those.
func (c *Call) AwaitDeadline(ctx context.Context) error {
	late, release := c.Meter.GuardTime(ctx)
	defer release()
	var spent error
	select {
	case <-late.Done():
		spent = context.Cause(late)
	case <-c.refused.Done():
		spent = context.Cause(c.refused)
		nap(late, drainTime)
	}
	for c.tally.isBusy() && ctx.Err() == nil {
		nap(ctx, answerTime)
		if !c.tally.isBusy() {
			nap(ctx, answerTime)
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return cmp.Or(c.EndOnBudget(spent), spent)
}

func nap(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}
