package epic

import (
	"time"

	"hmz.local/core/internal/record/event"
)

// A Total is what one or more epics have spent, whether they ended, were killed or are live.
type Total struct {
	Cost         *float64      `json:"cost"` // US dollars, of the turns that have a price; nil if none has
	OutputTokens int64         `json:"output_tokens"`
	Seconds      float64       `json:"seconds"`
	Shares       []event.Share `json:"shares"`
	// Partial says that more may have been spent: a turn has no price, a kill may have cut a request off, or an epic has been removed.
	Partial bool `json:"partial"`
}

// TotalOf returns the total of a usage. If its cost is unknown, the total has the part that is known.
func TotalOf(usage event.Usage, seconds float64) Total {
	t := Total{Cost: usage.Cost, OutputTokens: usage.Output, Seconds: seconds, Shares: event.AddShares([]event.Share{}, usage.Shares)}
	if t.Cost == nil {
		t.Partial = len(t.Shares) > 0 || t.OutputTokens > 0
		for _, share := range t.Shares {
			t.Cost = addCosts(t.Cost, share.Cost)
		}
	}
	return t
}

func addCosts(a, b *float64) *float64 {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return new(*a + *b)
}

// Spent returns what this epic alone has spent. For one without an end, the first call reads all its events.
func (s Summary) Spent() Total {
	if u := s.Usage; u != nil {
		return TotalOf(event.Usage{Cost: u.Cost, Output: u.OutputTokens, Shares: u.Shares}, u.Seconds)
	}
	t := TotalOf(s.BookedUsage(), busyTimes.of(EventsPath(s.Dir), s.busySeconds))
	t.Partial = t.Partial || s.State != Running
	return t
}

// BookedUsage returns the sum of the bookings, which an epic has even if it was killed.
func (s Summary) BookedUsage() (usage event.Usage) {
	for _, share := range s.Shares() {
		usage.Add(event.Usage{
			Input: share.Input, Output: share.Output, CacheRead: share.CacheRead, CacheWrite: share.CacheWrite,
			Cost: share.Cost, Shares: []event.Share{share},
		})
	}
	return usage
}

var busyTimes memo[float64]

// busySeconds returns the time up to the epic's last event, less the silences that followed a question or a notice of a wait.
func (s Summary) busySeconds() float64 {
	var busy time.Duration
	last, waiting := s.BeganAt, false
	for e, err := range s.Events() {
		if err != nil {
			continue
		}
		if e.At.After(last) && !last.IsZero() {
			if !waiting {
				busy += e.At.Sub(last)
			}
			last = e.At
		}
		waiting = e.Kind == event.Asks && e.Question != "" || e.Kind == event.Notice && e.Seconds > 0
	}
	return busy.Round(time.Millisecond).Seconds()
}

// Plus returns the sum of two totals.
func (t Total) Plus(other Total) Total {
	return Total{
		Cost: addCosts(t.Cost, other.Cost), OutputTokens: t.OutputTokens + other.OutputTokens, Seconds: t.Seconds + other.Seconds,
		Shares: event.AddShares(t.Shares, other.Shares), Partial: t.Partial || other.Partial,
	}
}

// Total returns what all the run's epics have spent. A budget is compared with this.
func (r Run) Total() Total {
	total := Total{Shares: []event.Share{}, Partial: r.Epics[0].Began.PickedUp != ""}
	for _, s := range r.Epics {
		total = total.Plus(s.Spent())
	}
	return total
}
