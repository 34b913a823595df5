package control

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/record/stream"
	"hmz.local/core/internal/run/live"
)

// Activity lists the steps that a flow is waiting for. It is safe for concurrent use.
type Activity struct {
	stream *stream.Stream

	mu    sync.Mutex
	steps map[string]func() live.Branch // by ID; a step is put into words only once somebody looks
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
	defer a.stream.Changed()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.steps[step.ID] = sync.OnceValue(func() live.Branch {
		branch, _, _ := strings.Cut(step.ID, "#")
		about := fmt.Sprintf("%.200s", a.stream.Mask(Describe(step.Effect)))
		return live.Branch{ID: branch, Call: call, Op: step.Effect.Op(), About: about, Since: since}
	})
	return func() {
		defer a.stream.Changed()
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.steps, step.ID)
	}
}

func (a *Activity) status() (branches []live.Branch) {
	a.mu.Lock()
	steps := slices.Collect(maps.Values(a.steps))
	a.mu.Unlock()
	for _, describe := range steps {
		branches = append(branches, describe())
	}
	slices.SortFunc(branches, func(a, b live.Branch) int { return cmp.Or(len(a.ID)-len(b.ID), cmp.Compare(a.ID, b.ID)) })
	return branches
}

// Describe puts an effect into words, for the status and the step log.
func Describe(e effect.Effect) string {
	if sleep, ok := e.(*effect.Sleep); ok {
		return sleep.For.String()
	}
	return effect.Subject(e)
}
