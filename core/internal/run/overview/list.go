package overview

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"hmz.local/core/internal/record/epic"
)

// Standings lists every value of [Run.Standing].
func Standings() []string {
	return []string{Waiting, epic.Running, "done", "failed", "stopped", Killed, Undone}
}

// Page returns the runs that q picks, newest first, and whether more follow. q.State is a standing.
func Page(ctx context.Context, q epic.Query) (page []Run, more bool, err error) {
	standing := q.State
	q.State = ""
	runs, more, err := epic.RunsWhere(q, func(run epic.Run) bool {
		if standing != "" && Recorded(run) == epic.Running {
			return In(ctx, run, run.Last()).Standing == standing
		}
		return standing == "" || Recorded(run) == standing
	})
	return describe(ctx, runs), more, err
}

// Live returns the runs that are live in any workspace, newest first.
func Live(ctx context.Context) ([]Run, error) {
	runs, err := liveRuns("")
	return describe(ctx, runs), err
}

func liveRuns(workspace string) (runs []epic.Run, err error) {
	held, err := epic.Live(workspace)
	for _, s := range held {
		runs = append(runs, s.Resumes())
	}
	return runs, err
}

// The bounds on the runs that [Attention] looks at, of those that are over.
const (
	attentionSpan = 7 * 24 * time.Hour
	attentionMost = 200
)

// Attention returns the runs that q picks and that need a person: all with an open question, and then the
// failures, kills and spent budgets of the last week. It leaves q's Offset and Limit aside, and q.State is a standing.
func Attention(ctx context.Context, q epic.Query, now time.Time) ([]Run, error) {
	standing := q.State
	q.State = ""
	runs, err := liveRuns(q.Workspace)
	if err != nil {
		return nil, err
	}
	all, err := epic.EachRun(q.Workspace)
	if err != nil {
		return nil, err
	}
	seen := 0
	for run := range all {
		if seen++; seen > attentionMost {
			break
		}
		if needsOf(run) != "" && now.Sub(run.Last().LastActive()) <= attentionSpan {
			runs = append(runs, run)
		}
	}
	runs = slices.DeleteFunc(runs, func(run epic.Run) bool { return !q.Picks(run) })
	found := slices.DeleteFunc(describe(ctx, runs), func(r Run) bool { return r.Needs == "" || standing != "" && r.Standing != standing })
	order := []string{NeedsAnswer, NeedsMending, NeedsResume, NeedsBudget}
	slices.SortStableFunc(found, func(a, b Run) int { return slices.Index(order, a.Needs) - slices.Index(order, b.Needs) })
	return found, nil
}

// describe asks the live runs at the same time, since a suspended one takes seconds not to answer.
func describe(ctx context.Context, runs []epic.Run) []Run {
	described := make([]Run, len(runs))
	var group errgroup.Group
	group.SetLimit(16)
	for i, run := range runs {
		group.Go(func() error {
			described[i] = In(ctx, run, run.Last())
			return nil
		})
	}
	_ = group.Wait() // none fails
	return described
}
