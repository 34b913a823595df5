package agent

import (
	"reflect"
	"slices"

	"hmz.local/core/internal/config/price"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// HowToPrice ends each message about a cost that is not known.
const HowToPrice = "give the model a price under `prices` in the settings, or limit duration or output_tokens instead"

// A ledger is what a turn has used. The session's mutex guards it.
type ledger struct {
	spending func(event.Usage) // may be nil
	settled  event.Usage       // of the tries that are over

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
	h.doubt(reported...)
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
	s.doubt(more)
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.turn; t != nil {
		t.counted, t.limit, t.faults = plugin.AddUsage(t.counted, more), nil, 0
		s.charge(t)
		return
	}
	usage, known := s.pricer().sum([]plugin.Usage{more})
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

// doubt has the user told of whatever in the entries has no price.
func (s *Session) doubt(entries ...plugin.Usage) {
	var p pricer
	s.locked(func() { p = s.pricer() })
	for _, u := range entries {
		for _, doubt := range price.Doubts(u) {
			p.prices.Doubt(p.model(u), doubt)
		}
	}
}

// charge brings the record and the meter up to date. Where there is a gateway its count
// is the usage. The CLI's report stands in for a missing count, and is the least cost.
func (s *Session) charge(t *turn) {
	p := s.pricer()
	usage, known := p.sum(t.reported)
	if s.agent.Gated() || s.agent.Relayed() {
		told, toldKnown := usage, known
		usage, known = p.sum(t.counted)
		switch {
		case (t.missed || s.agent.Relayed()) && told.Output > usage.Output: // a relayed CLI may ask other servers too
			usage = told
		case t.missed:
			usage = withoutCost(usage)
		default:
			usage = p.lift(usage, told)
		}
		if usage.Cost != nil {
			known = max(known, *usage.Cost)
		} else {
			known = max(known, toldKnown)
		}
	}
	before := t.running
	t.running = usage
	if t.spending != nil && !reflect.DeepEqual(usage, before) {
		t.spending(t.total())
	}
	t.meter.Add(known-t.charged, usage.Output-before.Output)
	t.charged = known
}

func withoutCost(usage event.Usage) event.Usage {
	usage.Cost, usage.Shares = nil, slices.Clone(usage.Shares)
	for i := range usage.Shares {
		usage.Shares[i].Cost = nil
	}
	return usage
}

// unpriced returns the failure of a cost budget, if one of the models has no cost.
func (s *Session) unpriced(entries []plugin.Usage) *failure.Error {
	usage, _ := s.pricer().sum(entries)
	i := slices.IndexFunc(usage.Shares, func(share event.Share) bool { return share.Cost == nil })
	if i < 0 {
		return nil
	}
	return failure.New(failure.Unsupported, "role %s used %s, whose cost is not known, so the cost budget cannot be kept; %s", s.agent.Role, usage.Shares[i].Model, HowToPrice)
}

// settle closes the account of a try. It fails if a cost budget has missed it.
func (s *Session) settle(t *turn, answered bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	tried := t.ledger
	t.ledger = ledger{spending: tried.spending, settled: tried.total()}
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
