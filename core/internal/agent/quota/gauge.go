package quota

import "sync"

// A Gauge tells how much of the weekly windows is used while one run is on. It is safe for concurrent use.
type Gauge struct {
	mu    sync.Mutex
	weeks map[Payer]Window // the fullest report of each present week
}

// Add returns the share of the payer's week that has gone since its last reading.
// The first one only sets the start.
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
	case week.Used < last.Used, last.follows(week): // it was overtaken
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
