package run

import (
	"context"
	"fmt"
	"time"

	"hmz.local/core/internal/machine/fence/sweep"
	"hmz.local/core/internal/run/checkpoint"
	"hmz.local/sdk/plugin/failure"
)

// slowCheckpoint is how long a checkpoint may take before the run says what it is waiting for.
const slowCheckpoint = 2 * time.Second

// keepWorkspace takes the checkpoint of the run's start, and returns what takes that of its end.
// A run that could not be undone is stopped before it can write.
func (r *Run) keepWorkspace(ctx context.Context, stream *stream, sweeper *sweep.Sweeper) (end func()) {
	if !r.user.Checkpoints {
		return func() {}
	}
	workspace, dir, earlier := r.request.Workspace, stream.record.Dir(), ""
	if r.earlier != nil {
		earlier = r.earlier.Name
	}
	slow := time.AfterFunc(slowCheckpoint, func() { stream.note("taking a checkpoint of the workspace; later runs copy only what has changed") })
	start, err := checkpoint.Begin(ctx, workspace, dir, earlier, r.masker.Values())
	slow.Stop()
	if err != nil {
		stream.abort(failure.New(failure.Storage, "cannot take a checkpoint of the workspace: %v; make room for it, set HUMANIZE_HOME to "+
			"another folder, or put `checkpoints: false` in the settings to run with no undo", err))
		return func() {}
	}
	if len(start.Omitted) > 0 {
		stream.note("too large or unreadable, so not in the checkpoint and beyond undo: " + checkpoint.Few(start.Omitted))
	}
	if start.Undone {
		stream.note(fmt.Sprintf("%s was undone, so the files lack the work that this resume replays", earlier))
	}
	sweeper.AfterKill.Args, sweeper.AfterKill.Env = checkpoint.EndCommand(workspace, dir)
	return func() {
		lost, err := checkpoint.End(context.WithoutCancel(ctx), workspace, dir)
		if len(lost) > 0 {
			stream.note("deleted or changed by this run, and too large for undo to bring back: " + checkpoint.Few(lost))
		}
		if err != nil {
			stream.note(fmt.Sprintf("cannot take the checkpoint of the run's end: %v; `hmz epic diff` tries again", err))
		}
	}
}
