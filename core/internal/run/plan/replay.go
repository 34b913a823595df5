package plan

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"hmz.local/core/internal/env/landing"
	"hmz.local/core/internal/env/workcopy"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/machine/copies"
	"hmz.local/core/internal/record/event"
)

// LastCommand is the [Resume.Redo] that stands for the last command that the flow ran.
const LastCommand = -1

// A Resume asks a run to go on from an earlier one. Whatever the rest of the
// request leaves empty is as it was then.
type Resume struct {
	Epic string // "" is the newest of the workspace, and of the request's flow
	// Redo is the number of the first finished effect to do again, or 0.
	Redo int
	// AcceptChanges goes on live from where a changed flow first differs.
	AcceptChanges bool
}

// A Replay says how a resumed run follows the earlier one. It is zero for a new run.
type Replay struct {
	Rewound bool          // some finished effects are done again
	Changed []string      // the params that have a new value
	Recall  effect.Recall // gives the flow their old values, wherever the earlier run read them
}

// rehearse plays the flow against the earlier run's history. That settles what will be
// replayed, and refuses a changed flow before anything has started.
func rehearse(ctx context.Context, p *Plan) error {
	earlier, history := p.Earlier, p.Earlier.History
	if p.Flow.Restarts() {
		return restart(p)
	}
	finished := history.Succeeded()
	if redo := p.Request.Resume.Redo; redo != 0 {
		if redo == LastCommand {
			redo = history.LastCommand()
		}
		if redo == 0 {
			return errors.New("the run finished no command to redo; give --redo=N, from `hmz epic show --effects`")
		}
		if err := history.Redo(redo); err != nil {
			return err
		}
	}
	play := func(queue effect.Queue, recall effect.Recall) error {
		input := p.Input(ctx, p.note)
		input.Recall = recall
		_, err := p.Flow.Run(ctx, input, queue)
		return err
	}
	oldValues := p.Flow.ChangedParams(earlier.Params, p.ParamsTyped)
	maps.DeleteFunc(oldValues, func(name string, _ json.RawMessage) bool { return slices.Contains(earlier.Withheld, name) })
	outlook, err := history.Rehearse(journal.Resume{Play: play, ChangedParams: oldValues, AcceptChanges: p.Request.Resume.AcceptChanges, Mask: p.Masker.Text})
	changed, flowChanged := errors.AsType[*journal.ChangedError](err)
	param, paramMisfits := errors.AsType[*journal.ParamError](err)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case paramMisfits:
		return fmt.Errorf("%w; resume without -p %s, start a new run, or add --accept-changes to do again all that the new value changes", err, param.Param)
	case flowChanged && flowverse.IsShipped(changed.Where) && !history.Kept(shippedKey, new(map[string]flowverse.Texts)):
		// The first release did not store the source of shipped flows.
		branches, _ := landing.BranchesUnder(ctx, p.local(p.Request.Workspace), "hmz") // a plain folder has none
		return earlier.Stranded(branches)
	case err != nil:
		return fmt.Errorf("the flow has changed since %s: %w; undo the change, or add --accept-changes to do the work again from there", earlier.Name, err)
	case !outlook.Live && outlook.Err == nil && earlier.State == string(event.HowDone):
		return fmt.Errorf("nothing to resume: %s is done; --redo=N repeats it from a step of `hmz epic show --effects`", earlier.Name)
	}
	if p.Request.UsefulOnly {
		if err := earlier.CheckUseful(outlook, p.Budget); err != nil {
			return err
		}
	}
	p.Replay = Replay{Rewound: history.Succeeded() < finished, Changed: outlook.ChangedParams, Recall: history.Recall()}
	p.note(fmt.Sprintf("going on from %s, after %d finished steps", earlier.Name, history.Reused()))
	if move := earlier.Move; move != nil {
		p.note(fmt.Sprintf("the workspace has moved from %s to %s", move.From, move.To))
	}
	for _, name := range outlook.ChangedParams {
		p.note(fmt.Sprintf("param %s has its new value from here on; what was done with the old one stands", name))
	}
	if !outlook.Live && outlook.Err != nil {
		p.note("the flow ends as it did before; mend it or its params, or add --redo to repeat its last command")
	}
	return nil
}

// restart readies the resume of a flow that starts again from the top. Nothing is replayed, so even a finished run can go on.
func restart(p *Plan) error {
	if err := p.Flow.CheckResumable(); err != nil {
		return fmt.Errorf("%s cannot be resumed: %w; start a new run", p.Earlier.Name, err)
	}
	if p.Request.Resume.Redo != 0 {
		return fmt.Errorf("a flow in %s starts again from the top and replays no step, so there is none to redo; leave out --redo", p.Flow.Runner.Language)
	}
	if p.Request.UsefulOnly {
		if err := p.Earlier.CheckUseful(journal.Outlook{Live: true}, p.Budget); err != nil {
			return err
		}
	}
	p.Earlier.History.Restart()
	p.Replay = Replay{Recall: func(effect.ParamRead) json.RawMessage { return nil }}
	p.note(fmt.Sprintf("going on from %s: the flow starts again from the top, with the state that it saved", p.Earlier.Name))
	if move := p.Earlier.Move; move != nil {
		p.note(fmt.Sprintf("the workspace has moved from %s to %s", move.From, move.To))
	}
	return nil
}

// repairCopies points the earlier run's worktrees and clones at their original, if that has moved.
func repairCopies(ctx context.Context, p *Plan) error {
	move := p.Previous().Move
	if move == nil {
		return nil
	}
	var worktrees []string
	var faults []error
	all := p.Previous().History.Copies()
	if p.Branch != nil {
		all = append(all, journal.Copy{Kind: effect.Worktree, Root: p.Branch.Root})
	}
	for _, made := range all {
		faults = append(faults, copies.Follow(ctx, p.Store, made.Root, move.From, move.To))
		if made.Kind == effect.Worktree {
			worktrees = append(worktrees, made.Root)
		}
	}
	for _, dir := range p.Trees() {
		faults = append(faults, workcopy.RepairWorktrees(ctx, p.local(dir), worktrees))
	}
	if err := errors.Join(faults...); err != nil {
		return fmt.Errorf("the workspace has moved from %s: %w", move.From, err)
	}
	return nil
}
