package session

import (
	"errors"
	"slices"
	"sync"
	"time"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/budget"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

const (
	// longestCLIWait is the longest wait for a limit that is left to a CLI, which may not show that it waits.
	longestCLIWait = time.Minute
	// outage is how many dropped requests in a row mean that a server is down.
	outage = 3
	// quotaPoll is how often the shared record of quotas is read while a CLI waits to retry.
	quotaPoll = 250 * time.Millisecond
)

// activity is what one try has shown of a model at work, apart from its tokens.
type activity struct {
	requested bool // the gateway passed a request on
	admitted  bool // the CLI asked whether it may send a request, and it may
	worked    bool // the agent reasoned, or called a tool
	waiting   bool // the last sign was that the CLI waits to repeat a request
	spoke     bool // there was a message, which may be the CLI's own
}

func (a *activity) add(events []plugin.Event) {
	a.waiting = false
	for _, e := range events {
		switch e.Kind {
		case plugin.Reasoning, plugin.Tool, plugin.Subagent:
			a.worked = true
		case plugin.Text:
			a.spoke = true
		}
	}
}

// A guard follows the requests of a turn's running try. It ends the try once the CLI's
// own retries are of no use, or another place would do better. It is safe for concurrent use.
type guard struct {
	meter *budget.Meter

	mu      sync.Mutex       // guards the fields below
	cancel  func(error)      // ends the running try
	spares  []quota.Consumer // of the other places where the turn could go on
	seen    activity
	dropped int   // how many requests in a row the server dropped
	refusal error // the server's latest answer, if that was a limit or a rejection
}

func (g *guard) locked(do func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	do()
}

func (g *guard) setSpares(spares []quota.Consumer) { g.locked(func() { g.spares = spares }) }
func (g *guard) cut(why error)                     { g.locked(func() { g.cancel(why) }) }
func (g *guard) saw(events []plugin.Event)         { g.locked(func() { g.seen.add(events) }) }

func (g *guard) activity() (seen activity) {
	g.locked(func() { seen = g.seen })
	return seen
}

func (g *guard) beginTry(cancel func(error)) {
	g.locked(func() { g.cancel = cancel })
	g.forgetRefusals()
}

// endTry returns what the try has shown, and the server's last refusal if there was one.
func (g *guard) endTry() (seen activity, refusal error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	seen = g.seen
	g.seen = activity{}
	return seen, g.refusal
}

func (g *guard) forgetRefusals() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refusal = nil
	g.dropped = 0
}

// spareIsFree reports whether another place could take the turn now. It runs with mu held.
func (g *guard) spareIsFree() bool {
	return slices.ContainsFunc(g.spares, func(consumer quota.Consumer) bool { return consumer.Limit(time.Now(), g.meter.Reserve()) == nil })
}

// knownLimit returns the limit that a request must not be sent into, or nil.
// A short wait is left to the CLI if there is nowhere else to go.
func (g *guard) knownLimit(consumer quota.Consumer) error {
	limit := consumer.Limit(time.Now(), g.meter.Reserve())
	if limit == nil {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if limit.Kind == failure.Throttled && !outlastsCLI(limit.ResetAt) && !g.spareIsFree() {
		return nil
	}
	return heldError{limit}
}

// admit ends the try if its next request would meet a known limit. Otherwise it notes
// the request, which either is at the gateway or is one that the CLI has asked about.
func (g *guard) admit(consumer quota.Consumer, atGateway bool) error {
	if why := g.knownLimit(consumer); why != nil {
		g.cut(why)
		return why
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if atGateway {
		g.seen.requested = true
	} else {
		g.seen.admitted = true
	}
	return nil
}

// refused takes the server's refusal of a request that passed the gateway.
func (g *guard) refused(why *failure.Error, gated bool) {
	limited := quota.IsLimit(why.Kind)
	g.mu.Lock()
	defer g.mu.Unlock()
	if limited || isRejected(why) {
		g.refusal = why
	}
	if why.Kind == failure.Dropped {
		g.dropped++
	}
	// A CLI that is only relayed is left to do all that it would do without the gateway.
	hopeless := why.Kind == failure.Refused || gated && (why.Kind == failure.Spent || limited && outlastsCLI(why.ResetAt))
	if hopeless || (limited || g.dropped >= outage) && g.spareIsFree() {
		g.cancel(why)
	}
}

// retrying reads a notice from a CLI that goes direct. Such notices are all that hmz learns of its retries.
func (g *guard) retrying(consumer quota.Consumer, notice string) {
	kind := failure.Classify(0, notice)
	if !quota.IsLimit(kind) {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.spareIsFree() {
		g.cancel(failure.New(kind, "%s", notice))
		return
	}
	g.seen.waiting = true
	go g.watchWait(consumer)
}

// watchWait ends a CLI's wait for its next retry, if the account is found to be spent meanwhile.
func (g *guard) watchWait(consumer quota.Consumer) {
	for waiting := true; waiting; time.Sleep(quotaPoll) {
		why := g.knownLimit(consumer)
		g.locked(func() {
			waiting = g.seen.waiting
			if waiting && why != nil {
				g.cancel(why)
			}
		})
	}
}

// outlastsCLI reports whether a limit lasts too long to leave the wait to the CLI.
func outlastsCLI(until time.Time) bool { return time.Until(until) > longestCLIWait }

// A heldError is a limit that hmz knew of, rather than one that a request has met.
type heldError struct{ error }

func (e heldError) Unwrap() error { return e.error }

func isHeld(err error) bool { return errors.As(err, new(heldError)) }
