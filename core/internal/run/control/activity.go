package control

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/record/stream"
	"hmz.local/core/internal/run/live"
)

// Activity lists the steps that a flow is waiting for. It is safe for concurrent use.
type Activity struct {
	stream *stream.Stream

	mu       sync.Mutex
	steps    map[string]func() live.Branch // by ID; a step is put into words only once somebody looks
	startsAt time.Time                     // zero unless the flow has yet to start
}

// NewActivity returns an empty list, which masks with events and tells it of each change.
func NewActivity(events *stream.Stream) *Activity {
	return &Activity{stream: events, steps: map[string]func() live.Branch{}}
}

// Track lists a step until done is called. call names the called flow that the step is in, or is "".
func (a *Activity) Track(step effect.Step, call string) (done func()) {
	if step.ID == "" { // a print, which nobody waits for
		return func() {}
	}
	since := time.Now()
	return a.list(step.ID, func() live.Branch {
		branch, _, _ := strings.Cut(step.ID, "#")
		about := fmt.Sprintf("%.200s", a.stream.Mask(Describe(step.Effect)))
		return live.Branch{ID: branch, Item: step.Item, Housekeeping: step.Housekeeping, Call: call, Op: step.Effect.Op(), About: about, Since: since}
	})
}

// AwaitStart lists the wait for the flow's start until done is called.
func (a *Activity) AwaitStart(at time.Time) (done func()) {
	a.setStart(at)
	wait := live.Branch{ID: "0", Op: "wait", About: "until " + quota.When(at), Since: time.Now()}
	unlist := a.list("start", func() live.Branch { return wait })
	return func() {
		a.setStart(time.Time{})
		unlist()
	}
}

func (a *Activity) setStart(at time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.startsAt = at.UTC()
}

func (a *Activity) list(id string, describe func() live.Branch) (done func()) {
	defer a.stream.Changed()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.steps[id] = sync.OnceValue(describe)
	return func() {
		defer a.stream.Changed()
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.steps, id)
	}
}

func (a *Activity) status() (branches []live.Branch, startsAt time.Time) {
	a.mu.Lock()
	startsAt = a.startsAt
	steps := slices.Collect(maps.Values(a.steps))
	a.mu.Unlock()
	for _, describe := range steps {
		branches = append(branches, describe())
	}
	slices.SortFunc(branches, func(a, b live.Branch) int { return cmp.Or(len(a.ID)-len(b.ID), cmp.Compare(a.ID, b.ID)) })
	return branches, startsAt
}

// Describe puts an effect into words, for the status and the step log.
func Describe(e effect.Effect) string {
	if sleep, ok := e.(*effect.Sleep); ok {
		return sleep.For.String()
	}
	return effect.Subject(e)
}
