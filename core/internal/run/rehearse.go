package run

import (
	"context"
	"errors"
	"fmt"

	"hmz.local/core/internal/flow"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin/failure"
)

// rehearse settles what will be replayed, so that a changed flow is refused
// before anything has started.
func (r *Run) rehearse(ctx context.Context) error {
	resume, history := r.request.Resume, r.earlier.history
	finished := history.Succeeded()
	if redo := resume.Redo; redo != 0 {
		if redo == LastCommand {
			if redo = history.LastCommand(); redo == 0 {
				return errors.New("the run finished no command to redo; give --redo=N, from `hmz epic show --effects`")
			}
		}
		if err := history.Redo(redo); err != nil {
			return err
		}
	}
	play := func(queue effect.Queue, recall flow.Recall) error {
		input := r.input(ctx)
		input.Recall = recall
		_, err := r.flow.Run(ctx, input, queue)
		return err
	}
	mended := r.earlier.mendedParams(r.flow, r.typedParams)
	outlook, err := history.Fit(journal.Plan{Play: play, Mended: mended, AcceptChanges: resume.AcceptChanges, Mask: r.masker.Text})
	changed, hasChanged := errors.AsType[*journal.ChangedError](err)
	mendErr, unmendable := errors.AsType[*journal.MendError](err)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case unmendable:
		return fmt.Errorf("%w; resume without -p %s, start a new run, or add --accept-changes to do again all that the new value changes", err, mendErr.Param)
	case hasChanged && r.earlier.isStranded(changed):
		return r.explainStranded(ctx)
	case err != nil:
		return fmt.Errorf("the flow has changed since %s: %w; undo the change, or add --accept-changes to go on live from there", r.earlier.Name, err)
	case !outlook.Live && outlook.Err == nil && r.earlier.State == string(event.HowDone):
		return fmt.Errorf("nothing to resume: %s is done; --redo=N repeats it from an effect of `hmz epic show --effects`", r.earlier.Name)
	}
	r.rewound = history.Succeeded() < finished
	r.notes = append(r.notes, fmt.Sprintf("going on from %s, after %d finished effects", r.earlier.Name, len(history.Entries())))
	if move := r.earlier.move; move != nil {
		r.notes = append(r.notes, fmt.Sprintf("the workspace has moved from %s to %s", move.From, move.To))
	}
	r.mends = &mends{old: history.Recall(), unread: outlook.Mended}
	for _, name := range outlook.Mended {
		r.notes = append(r.notes, fmt.Sprintf("param %s has its new value from here on; what was done with the old one stands", name))
	}
	if !outlook.Live && outlook.Err != nil {
		r.notes = append(r.notes, "the flow ends as it did before; mend it or its params, or add --redo to repeat its last command")
	}
	return nil
}

// checkHooks plays the flow up to its first effect, to refuse a hook or a tool that a CLI cannot take.
func (r *Run) checkHooks(ctx context.Context) error {
	if !r.flow.MayHook() {
		return nil
	}
	_, err := r.flow.Run(ctx, r.input(ctx), effect.Concurrently(ctx, closedWorld{}))
	if _, fromFlow := errors.AsType[*flow.Error](err); fromFlow && failure.KindOf(err) == failure.Unsupported {
		return err
	}
	return nil
}

// A closedWorld ends a flow at its first effect.
type closedWorld struct{}

func (closedWorld) Do(_ context.Context, step effect.Step) error {
	if _, prints := step.Effect.(*effect.Print); prints {
		return nil
	}
	return effect.Fatal(failure.New(failure.Stopped, "the check is over"))
}
