package web

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/live"
)

// A timelineStep is one turn or command. Its times are Unix seconds.
type timelineStep struct {
	Step         int      `json:"step"`
	Offset       int64    `json:"offset"` // of the event that opens it
	Kind         string   `json:"kind"`   // turn or command
	Item         string   `json:"item"`
	Agent        string   `json:"agent"`
	Text         string   `json:"text"` // the start of its prompt or command
	Began        float64  `json:"began"`
	Ended        float64  `json:"ended"` // 0 if it has no end
	Failed       bool     `json:"failed"`
	Cost         *float64 `json:"cost"`
	Housekeeping bool     `json:"housekeeping"`
}

type timelinePage struct {
	Steps []*timelineStep `json:"steps"`
	stretch
}

// pageTimeline gives the steps that open in one stretch of a run's events.
func pageTimeline(r *http.Request, head epic.Summary) (any, error) {
	openings, read, err := readStretch(r, head, func(kind event.Kind) bool { return kind == event.Begins || kind == event.Runs })
	if err != nil {
		return nil, err
	}
	steps := convert(openings, func(o live.Record) *timelineStep {
		step := &timelineStep{
			Step: o.Step, Offset: o.Offset, Kind: "turn", Item: o.Item, Agent: o.Agent,
			Text: fmt.Sprintf("%.*s", outlineLimit, o.Text), Began: unixSeconds(o.At), Housekeeping: o.Housekeeping,
		}
		if o.Kind == event.Runs {
			step.Kind = "command"
		}
		return step
	})
	return timelinePage{steps, read}, closeSteps(r.Context(), head.Dir, steps)
}

// closeSteps reads on from the first of some steps, until each has ended or the events have.
func closeSteps(ctx context.Context, dir string, steps []*timelineStep) error {
	if len(steps) == 0 {
		return nil
	}
	open := map[int]*timelineStep{}
	for _, step := range steps {
		open[step.Step] = step
	}
	for at := steps[0].Offset; len(open) > 0 && ctx.Err() == nil; {
		batch, err := live.After(dir, at, batchSize)
		if err != nil || len(batch) == 0 {
			return err
		}
		for _, e := range batch {
			if step := open[e.Step]; step != nil && step.take(e.Event) {
				delete(open, e.Step)
			}
			at = e.Next
		}
	}
	return context.Cause(ctx)
}

// take adds one of the step's events, and reports whether that ends it.
func (s *timelineStep) take(e event.Event) (ends bool) {
	if e.Usage != nil {
		s.Cost = e.Usage.Cost
	}
	if e.Kind == event.Failed || e.Kind == event.Ran && (e.Status != 0 || e.Failure != "") {
		s.Failed = true
	}
	if e.Kind != event.Ends && e.Kind != event.Ran {
		return false
	}
	s.Ended = unixSeconds(e.At)
	return true
}

func unixSeconds(at time.Time) float64 { return float64(at.UnixMilli()) / 1e3 }
