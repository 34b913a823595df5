package calls

import (
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/flow/journal"
)

// SpentIn returns the reading that the meter of a run would go on from, if it resumed that history.
func SpentIn(history *journal.History) budget.Spent {
	var earlier savedSpending
	history.Kept(spentKey(""), &earlier)
	return earlier.Meter
}
