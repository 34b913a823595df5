package session

import (
	"reflect"
	"slices"
	"sync"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// HowToPrice ends each message about a cost that is not known.
const HowToPrice = "give the model a price under `prices` in the settings, or limit duration or output_tokens instead"

// A ledger meters one turn as it goes, so that a hard budget can cut it off. It is safe for concurrent use.
type ledger struct {
	meter    *budget.Meter
	spending func(event.Usage) // may be nil
	late     func(event.Usage)

	mu      sync.Mutex  // guards the fields below
	settled event.Usage // of the tries that are over
	running tally
	closed  bool
}

// A tally is what one try has used.
type tally struct {
	reported []plugin.Usage // by the adapter
	counted  []plugin.Usage // by the gateway
	missed   bool           // the gateway found no count in some answer
	usage    event.Usage    // what hmz makes of those three
	charged  float64        // the part of the cost that is known, and on the meter
}

// total runs with mu held.
func (l *ledger) total() event.Usage {
	total := l.settled
	total.Add(l.running.usage)
	return total
}

func (l *ledger) thisTry() tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.running
}

// close ends the turn, and returns all that it used.
func (l *ledger) close() event.Usage {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	return l.total()
}

// change edits the running try's tally, and brings the meter up to date.
// It does nothing and returns false if the turn has ended.
func (l *ledger) change(p pricer, edit func(*tally)) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return false
	}
	before := l.running
	edit(&l.running)
	l.running.usage, l.running.charged = l.running.price(p)
	if l.spending != nil && !reflect.DeepEqual(l.running.usage, before.usage) {
		l.spending(l.total())
	}
	l.meter.Add(l.running.charged-before.charged, l.running.usage.Output-before.usage.Output)
	return true
}

// count takes what the gateway has just learnt of a request, which may have outlasted the turn.
func (l *ledger) count(p pricer, more plugin.Usage) {
	inTime := l.change(p, func(t *tally) { t.counted = plugin.AddUsage(t.counted, more) })
	if inTime {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	usage, known := p.sum([]plugin.Usage{more})
	l.meter.Add(known, usage.Output)
	l.late(usage)
}

// settle ends a try. It fails if there is a cost budget, and the try's cost is not known.
func (l *ledger) settle(p pricer, answered bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	tried := l.running
	l.settled = l.total()
	l.running = tally{}
	if caps, _ := l.meter.CapsCost(); !caps || tried.usage.Cost != nil {
		return nil
	}
	if err := p.checkPriced(slices.Concat(tried.counted, tried.reported)); err != nil {
		return err
	}
	if answered || tried.missed {
		return uncountedError(p.agent.Role)
	}
	return nil
}

// checkNextRequest fails if a cost budget could not account for another request through the gateway.
func (l *ledger) checkNextRequest(p pricer) error {
	caps, hard := l.meter.CapsCost()
	// A CLI that states its own cost does so by the turn's end, which is soon enough for a soft budget.
	// A relayed CLI is also judged at the turn's end, as one that goes direct is.
	if !caps || !p.agent.Gated() || !hard && p.agent.Adapter.Manifest.Can(plugin.CanPrice) {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.running.missed {
		return uncountedError(p.agent.Role)
	}
	return p.checkPriced(l.running.counted)
}

func uncountedError(role string) error {
	return failure.New(failure.Unsupported, "role %s was answered with no count of tokens, so the cost budget cannot be kept; limit duration instead", role)
}

// price returns the try's usage, and as much of its cost as is known. Where there is a gateway, its
// count is the usage. The CLI's report then stands in for a missing count, and is the least cost.
func (t tally) price(p pricer) (usage event.Usage, known float64) {
	told, toldKnown := p.sum(t.reported)
	if !p.agent.Gated() && !p.agent.Relayed() {
		return told, toldKnown
	}
	usage, known = p.sum(t.counted)
	switch {
	case (t.missed || p.agent.Relayed()) && told.Output > usage.Output: // a relayed CLI may ask other servers too
		usage = told
	case t.missed:
		usage.Cost = nil
		for i := range usage.Shares {
			usage.Shares[i].Cost = nil
		}
	default:
		usage = p.lift(usage, told)
	}
	if usage.Cost == nil {
		return usage, max(known, toldKnown)
	}
	return usage, max(known, *usage.Cost)
}
