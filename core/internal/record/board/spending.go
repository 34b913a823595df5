package board

import "hmz.local/core/internal/record/event"

// A Spending enters what one turn costs in its item, and in those around it. The nil Spending belongs to no item, and does nothing.
type Spending struct {
	tracker *Tracker
	entry   *Entry
	booked  cost // what has been entered so far
}

// A cost is a sum of money, with a count of the turns whose cost is known, and of those whose cost is not.
type cost struct {
	Dollars  float64 `json:"dollars,omitempty"`
	Priced   int     `json:"priced,omitempty"`
	Unpriced int     `json:"unpriced,omitempty"`
}

func (c cost) plus(other cost) cost {
	return cost{c.Dollars + other.Dollars, c.Priced + other.Priced, c.Unpriced + other.Unpriced}
}

func (c cost) minus(other cost) cost {
	return c.plus(cost{-other.Dollars, -other.Priced, -other.Unpriced})
}

// BeginTurn counts a turn of the named item.
func (t *Tracker) BeginTurn(name string) *Spending {
	if name == "" {
		return nil
	}
	defer t.change()()
	s := &Spending{tracker: t, entry: t.named[name]}
	for e := range s.entry.lineage {
		e.Turns++
	}
	return s
}

// Update takes all that the turn has spent so far, on whichever accounts.
func (s *Spending) Update(usage event.Usage) {
	var now cost
	switch {
	case s == nil:
		return
	case usage.Cost != nil:
		now = cost{Dollars: *usage.Cost, Priced: 1}
	case usage.Input+usage.Output+usage.CacheRead+usage.CacheWrite > 0:
		now = cost{Unpriced: 1}
	default:
		return
	}
	defer s.tracker.change()()
	line := charge{Cost: now.minus(s.booked)}
	s.booked = now
	for e := range s.entry.lineage {
		e.Spent = e.Spent.plus(line.Cost)
		line.Items = append(line.Items, e.Name)
	}
	s.tracker.file.append(line)
}

// Late enters what the turn's CLI has spent since the turn ended.
func (s *Spending) Late(usage event.Usage) {
	if s != nil {
		after := Spending{tracker: s.tracker, entry: s.entry}
		after.Update(usage)
	}
}
