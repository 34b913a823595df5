package agent

import (
	"cmp"
	"slices"

	"hmz.local/core/internal/event"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// Prices says what a model's tokens cost, in US dollars.
type Prices interface {
	Cost(usage plugin.Usage) (usd float64, known bool)
}

// HowToPrice ends each message about a cost that is not known.
const HowToPrice = "give the model a price under `prices` in the settings, or limit duration or output_tokens instead"

// A ledger is what a turn has used. The session's mutex guards it.
type ledger struct {
	settled event.Usage // of the tries that are over

	// The rest is of the running try.
	reported []plugin.Usage // by the adapter
	counted  []plugin.Usage // by the gateway
	missed   bool           // the gateway found no count in some answer
	activity activity
	running  event.Usage
	charged  float64 // the known part of its cost
}

func (l ledger) total() event.Usage {
	l.settled.Add(l.running)
	return l.settled
}

// Spend meters as the turn goes, so that a hard budget can cut it off.
func (h host) Spend(reported []plugin.Usage) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if t := h.turn; t != nil {
		t.reported = reported
		h.charge(t)
	}
}

// counted takes what the gateway has just learnt of a request, which may have
// outlasted its turn.
func (s *Session) counted(more plugin.Usage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.turn; t != nil {
		t.counted, t.limit, t.faults = plugin.AddUsage(t.counted, more), nil, 0
		s.charge(t)
		return
	}
	usage, known := s.sum([]plugin.Usage{more})
	s.last.meter.Add(known, usage.Output)
	s.last.late(usage)
}

func (s *Session) uncounted(string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.turn; t != nil {
		t.missed = true
		s.charge(t)
	}
}

// charge brings the meter up to date. Where there is a gateway its count is the
// usage, and the CLI's report only stands in for a missing price or count.
func (s *Session) charge(t *turn) {
	usage, known := s.sum(t.reported)
	if s.agent.Gated() || s.agent.Relayed() {
		told, toldKnown := usage, known
		usage, known = s.sum(t.counted)
		switch {
		case (t.missed || s.agent.Relayed()) && told.Output > usage.Output: // a relayed CLI may ask other servers too
			usage = told
		case t.missed:
			usage.Cost = nil
		case usage.Cost == nil:
			usage.Cost = told.Cost
		}
		if usage.Cost != nil {
			known = max(known, *usage.Cost)
		} else {
			known = max(known, toldKnown)
		}
	}
	t.meter.Add(known-t.charged, usage.Output-t.running.Output)
	t.running, t.charged = usage, known
}

// sum also returns the cost of those models whose cost is known.
func (s *Session) sum(models []plugin.Usage) (total event.Usage, known float64) {
	for _, u := range models {
		if u = s.priced(u); u.Cost != nil {
			known += *u.Cost
		} else if tokensOf(u) == 0 {
			continue
		}
		total.Add(event.Usage{
			Input: u.Input, Output: u.Output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Reasoning: u.Reasoning,
			Tokens: map[string]int64{u.Model: tokensOf(u)}, Cost: u.Cost,
		})
	}
	return total, known
}

func tokensOf(u plugin.Usage) int64 { return u.Input + u.Output + u.CacheRead + u.CacheWrite }

// priced takes the table's price before the CLI's own word.
func (s *Session) priced(u plugin.Usage) plugin.Usage {
	u.Model = cmp.Or(u.Model, s.agent.Model, s.agent.Adapter.Name)
	if usd, known := s.crew.prices.Cost(u); known {
		u.Cost = &usd
	}
	return u
}

// unpriced returns the failure of a cost budget, if one of the models has no cost.
func (s *Session) unpriced(models []plugin.Usage) *failure.Error {
	i := slices.IndexFunc(models, func(u plugin.Usage) bool { return tokensOf(u) > 0 && s.priced(u).Cost == nil })
	if i < 0 {
		return nil
	}
	return failure.New(failure.Unsupported, "role %s used %s, whose cost is not known, so the cost budget cannot be kept; %s", s.agent.Role, s.priced(models[i]).Model, HowToPrice)
}

// settle closes the account of a try. It fails if a cost budget has missed it.
func (s *Session) settle(t *turn, answered bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	tried := t.ledger
	t.ledger = ledger{settled: tried.total()}
	if caps, _ := t.meter.CapsCost(); !caps || tried.running.Cost != nil {
		return nil
	}
	if why := s.unpriced(slices.Concat(tried.counted, tried.reported)); why != nil {
		return why
	}
	if answered || tried.missed {
		return s.countless()
	}
	return nil
}

func (s *Session) countless() *failure.Error {
	return failure.New(failure.Unsupported, "role %s was answered with no count of tokens, so the cost budget cannot be kept; limit duration instead", s.agent.Role)
}
