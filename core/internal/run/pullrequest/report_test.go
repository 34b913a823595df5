package pullrequest

import (
	"strings"
	"testing"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
)

func TestAnUnknownCostIsNeverZero(t *testing.T) {
	run := func(cost *float64, shares ...event.Share) epic.Summary {
		return epic.Summary{Dir: t.TempDir(), Usage: &epic.Totals{Cost: cost, Shares: shares}}
	}
	priced, unpriced := event.Share{Output: 1, Cost: new(0.5)}, event.Share{Output: 1}
	afterRemoved := run(new(1.0))
	afterRemoved.Began.Continues = "removed"
	for want, runs := range map[string]chain{
		"cost $3.00.":           {run(new(1.0)), run(nil), run(new(2.0))}, // the second took no turn
		"cost at least $1.50;":  {run(new(1.0)), run(nil, priced, unpriced)},
		"cost at least $1.00;":  {afterRemoved},
		"cost is not known.":    {run(nil, unpriced)},
		"cost less than $0.01.": {run(new(0.001))},
	} {
		if got := (report{runs: runs}).cost(); !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}
