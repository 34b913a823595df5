package execute

import (
	"context"
	"time"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/control"
)

// awaitStart waits until the plan's start, or until ctx ends. The wait costs no budget.
func awaitStart(ctx context.Context, parts control.Parts, meter *budget.Meter) {
	start := parts.Plan.Start
	if start.At.IsZero() {
		return
	}
	defer meter.Pause()()
	defer parts.Activity.AwaitStart(start.At)()
	left := max(0, time.Until(start.At))
	parts.Stream.Emit(event.Event{At: time.Now(), Kind: event.Notice, Text: "waiting until " + start.String(), Seconds: left.Seconds()})
	if sleepUntil(ctx, start.At, time.Now) {
		parts.Stream.Emit(event.Event{At: time.Now(), Kind: event.Notice, Text: "the wait is over"})
	}
}

// sleepUntil reports whether the wall clock reached at before ctx ended. It keeps looking at that
// clock, because a timer stands still while the machine sleeps, and ignores a clock that is set.
func sleepUntil(ctx context.Context, at time.Time, now func() time.Time) bool {
	const longestNap = 15 * time.Second
	for {
		left := at.Sub(now().Round(0))
		if left <= 0 {
			return true
		}
		select {
		case <-time.After(min(left, longestNap)):
		case <-ctx.Done():
			return false
		}
	}
}
