package quota

import "sync"

// A Gauge measures how much of each payer's weekly window is used during one run. It is safe for concurrent use.
type Gauge struct {
	mu    sync.Mutex
	weeks map[Payer]Window // the highest use reported for each payer's current week
}

// Add returns the share of the payer's week that was used since its last reading.
// A payer's first reading only sets the starting point.
func (g *Gauge) Add(payer Payer, reading Reading) (share float64) {
	week, reported := reading.Week()
	if !reported {
		return 0
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	last, known := g.weeks[payer]
	switch {
	case !known:
	case week.follows(last) && (week.Used < last.Used || week.SeenAt.After(last.ResetAt)):
		share = week.Used
	case week.Used < last.Used, last.follows(week): // an older report that arrived late
		return 0
	default:
		share = week.Used - last.Used
	}
	if g.weeks == nil {
		g.weeks = map[Payer]Window{}
	}
	g.weeks[payer] = week
	return share
}

// Knows reports whether the payer's week has been reported.
func (g *Gauge) Knows(payer Payer) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, known := g.weeks[payer]
	return known
}
