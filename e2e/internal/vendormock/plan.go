package vendormock

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"
)

// A Plan is a subscription whose windows count requests. Set its fields before its first one.
type Plan struct {
	Session, Week Window
	// Opus, unless it has no size, is a weekly window for that family alone.
	Opus Window
	// Extra has the vendor bill a request that does not fit, rather than refuse it.
	Extra bool
	// PerMinute, unless 0, is how many requests fit into one Minute.
	PerMinute int
	Minute    time.Duration

	mu     sync.Mutex
	rate   Window
	ledger Ledger
}

// A Window takes Size requests, and is empty again once Life has passed since the first.
type Window struct {
	Size, Used int
	Life       time.Duration // an hour if 0

	resetAt time.Time
}

// A Ledger counts what became of a plan's requests.
type Ledger struct {
	Served    int
	Paid      int // of those, as extra usage
	Throttled int // by the rate
	Refused   int // by a full window
	Filled    int // the times that a window became full
}

// Ledger returns the counts so far.
func (p *Plan) Ledger() Ledger {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ledger
}

// Subscribe puts the latest sign-in on a plan. It stays there when it is refreshed.
func (v *Vendor) Subscribe(plan *Plan) {
	v.tokens.mu.Lock()
	defer v.tokens.mu.Unlock()
	for _, token := range v.tokens.latest {
		v.tokens.plans[token] = plan
	}
}

func (w *Window) roll(now time.Time) {
	if !w.resetAt.IsZero() && !now.Before(w.resetAt) {
		w.Used = 0
		w.resetAt = time.Time{}
	}
	if w.resetAt.IsZero() {
		w.resetAt = now.Add(cmp.Or(w.Life, time.Hour)).Truncate(time.Second)
	}
}

func (w *Window) full() bool { return w.Size > 0 && w.Used >= w.Size }

func (w *Window) share() float64 { return float64(w.Used) / float64(max(w.Size, 1)) }

// A standing is what an answer's headers say of the plan.
type standing struct {
	session, week Window
	claim         string // Anthropic's name of the window that binds
	binding       Window
	over, paid    bool // the request did not fit; it was billed instead
}

// admit counts a request, and writes the headers. If it refuses the request, it writes the answer too.
func (p *Plan) admit(w http.ResponseWriter, r *http.Request, body []byte) bool {
	var asked struct{ Model string }
	_ = json.Unmarshal(body, &asked) // the model refuses a bad body
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.rate.Size, p.rate.Life = p.PerMinute, p.Minute
	p.rate.roll(now)
	if p.rate.full() {
		p.ledger.Throttled++
		w.Header().Set("Retry-After", fmt.Sprintf("%.0f", max(1, p.rate.resetAt.Sub(now).Seconds())))
		writeProblem(w, object{"type": "rate_limit_error", "message": "Too many requests in a minute."})
		return false
	}
	state := p.count(now, strings.Contains(asked.Model, "opus"))
	problem := object{"type": "rate_limit_error", "message": "This request would exceed your account's rate limit."}
	if strings.HasSuffix(r.URL.Path, "/messages") {
		state.tellAnthropic(w.Header())
	} else {
		state.tellOpenAI(w.Header(), p.Extra)
		problem = object{"type": "usage_limit_reached", "message": "The usage limit has been reached", "plan_type": "pro", "resets_at": state.binding.resetAt.Unix()}
	}
	if state.over && !state.paid {
		writeProblem(w, problem)
		return false
	}
	return true
}

// count books a request in its windows, if it fits or is paid for.
func (p *Plan) count(now time.Time, isOpus bool) (state standing) {
	windows, claims := []*Window{&p.Session, &p.Week}, []string{"five_hour", "seven_day", "seven_day_opus"}
	if isOpus {
		windows = append(windows, &p.Opus)
	}
	for _, window := range windows {
		window.roll(now)
		state.over = state.over || window.full()
	}
	state.paid = state.over && p.Extra
	switch {
	case state.paid:
		p.ledger.Served++
		p.ledger.Paid++
	case state.over:
		p.ledger.Refused++
	default:
		p.ledger.Served++
		p.rate.Used++
		for _, window := range windows {
			window.Used++
			if window.full() {
				p.ledger.Filled++
			}
		}
	}
	for i, window := range windows {
		if window.Size > 0 && (state.claim == "" || window.share() > state.binding.share()) {
			state.claim, state.binding = claims[i], *window
		}
	}
	state.session, state.week = p.Session, p.Week
	return state
}

func (s standing) tellAnthropic(header http.Header) {
	set := func(name string, value any) { header.Set("Anthropic-Ratelimit-Unified-"+name, fmt.Sprint(value)) }
	set("Status", "allowed")
	set("Representative-Claim", s.claim)
	set("Reset", s.binding.resetAt.Unix())
	set("Overage-Status", "rejected")
	for name, window := range map[string]Window{"5h": s.session, "7d": s.week} {
		if window.Size > 0 {
			set(name+"-Utilization", window.share())
			set(name+"-Reset", window.resetAt.Unix())
		}
	}
	if s.over {
		set("Status", "rejected")
	}
	if s.paid {
		set("Overage-Status", "allowed")
		set("Overage-In-Use", true)
	}
}

func (s standing) tellOpenAI(header http.Header, hasCredits bool) {
	tell := func(name string, minutes int, window Window) {
		if window.Size > 0 {
			header.Set("X-Codex-"+name+"-Used-Percent", fmt.Sprint(100*window.share()))
			header.Set("X-Codex-"+name+"-Window-Minutes", fmt.Sprint(minutes))
			header.Set("X-Codex-"+name+"-Reset-At", fmt.Sprint(window.resetAt.Unix()))
		}
	}
	tell("Primary", 300, s.session)
	tell("Secondary", 10080, s.week)
	header.Set("X-Codex-Credits-Has-Credits", fmt.Sprint(hasCredits))
	header.Set("X-Codex-Credits-Unlimited", "false")
}

func writeProblem(w http.ResponseWriter, problem object) {
	writeJSON(w, http.StatusTooManyRequests, object{"type": "error", "error": problem})
}
