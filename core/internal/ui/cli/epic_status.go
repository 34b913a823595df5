package cli

import (
	"context"
	"fmt"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/ui/progress"
)

// statusOf returns nil for a run that is over.
func statusOf(ctx context.Context, summary epic.Summary) *live.Status {
	if summary.State != epic.Running {
		return nil
	}
	run, err := live.Attach(ctx, summary, "cli")
	if err != nil {
		return nil
	}
	defer run.Close()
	status, err := live.Now(ctx, run)
	if err != nil {
		return nil
	}
	return &status
}

// waitingFor says what holds a live run up.
func waitingFor(status *live.Status) string {
	if status == nil {
		return ""
	}
	var rows table
	for _, q := range status.Questions {
		rows.add("an answer", fmt.Sprintf("%s (%s; use hmz epic answer)", q.Text, q.ID))
		for i, option := range q.Options {
			rows.add("", fmt.Sprintf("%d. %s", i+1, option))
		}
	}
	for _, b := range status.Branches {
		if b.Op != "ask" || len(status.Questions) == 0 {
			rows.add(b.Op, progress.Line(b.About, proseWidth), "for "+progress.Elapsed(status.At.Sub(b.Since)))
		}
	}
	for _, rest := range status.Resting {
		rows.add("a limit", rest.Account, "until "+quota.When(rest.Until)+", as "+rest.Why)
	}
	for _, q := range status.Quotas {
		rows.add("quota", q.Account, progress.Headroom(q.Reading, status.At))
	}
	return rows.String()
}
