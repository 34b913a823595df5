// Package action does what a user asks of a run that is over: resume it, continue it, undo it, or open its
// pull request. The front ends share it. In each function, workspace is where the run's folder is now.
package action

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"hmz.local/core/internal/env/forge/safegit"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/checkpoint"
	"hmz.local/core/internal/run/daemon"
	"hmz.local/core/internal/run/plan"
	"hmz.local/core/internal/run/pullrequest"
)

// Resume starts a resume of an epic with the params that change, the budget's too. It refuses one that would end
// at once, and says what to raise.
func Resume(ctx context.Context, workspace string, of epic.Summary, params map[string]string) (epic.Summary, error) {
	return daemon.Start(ctx, plan.Request{Workspace: workspace, Values: params, Resume: &plan.Resume{Epic: of.Name}, UsefulOnly: true})
}

// Continue starts the flow of a run again on a new task, where the run's last epic left off.
func Continue(ctx context.Context, workspace string, of epic.Summary, task string, params map[string]string) (epic.Summary, error) {
	if strings.TrimSpace(task) == "" {
		return epic.Summary{}, errors.New("say what more the run is to do; to finish a run that was cut off, resume it")
	}
	last := of.ResumeHeads().Last()
	return daemon.Start(ctx, plan.Request{Workspace: workspace, Task: task, Values: params, Continue: &plan.Continue{Epic: last.Name}})
}

// PreviewUndo returns what [checkpoint.Undo] would do or why it would refuse, and changes nothing.
func PreviewUndo(ctx context.Context, workspace string, of epic.Summary) (checkpoint.Outcome, error) {
	return checkpoint.UndoIf(ctx, workspace, of, func(checkpoint.Outcome) bool { return false })
}

// UndoAsPreviewed is [checkpoint.Undo] for a user who saw a preview whose Redone was redo. It refuses to go the other way, so
// that asking twice does not bring the run back.
func UndoAsPreviewed(ctx context.Context, workspace string, of epic.Summary, redo bool) (checkpoint.Outcome, error) {
	fits := func(planned checkpoint.Outcome) bool { return planned.Redone == redo }
	done, err := checkpoint.UndoIf(ctx, workspace, of, fits)
	switch {
	case err != nil || done.IsEmpty() || fits(done):
		return done, err
	case redo:
		return checkpoint.Outcome{}, fmt.Errorf("%s is not undone, so nothing was changed", of.Name)
	}
	return checkpoint.Outcome{}, fmt.Errorf("%s has been undone already, so nothing was changed", of.Name)
}

// PullRequest pushes a run's work, and opens or updates its pull request.
func PullRequest(ctx context.Context, workspace string, of epic.Summary, options pullrequest.Options) (pullrequest.Result, error) {
	for _, name := range []string{options.Base, options.Branch} {
		if err := safegit.CheckBranch(name); name != "" && err != nil {
			return pullrequest.Result{}, err
		}
	}
	return pullrequest.Open(ctx, workspace, of, options, os.Environ())
}
