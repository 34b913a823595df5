package run

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"hmz.local/core/internal/agent"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/effect"
)

// wordsKey is where the journal keeps waiting words for a resumed run. They are
// in no effect, so they change no replay.
const wordsKey = "words"

// A seat is an open session. The desk's mutex guards it.
type seat struct {
	id, role, key string
	session       *agent.Session
	env           *environment.Environment
	since         time.Time   // zero between turns
	steer         func(*word) // nil between turns
}

// A word is something that a person said and no agent has heard yet.
type word struct {
	Role    string `json:"role"`
	Text    string `json:"text"`
	session string // "" is the role's next turn, in any
	taken   bool   // it is in the prompt of a running turn
}

func (w *word) waitsFor(s *seat) bool {
	return !w.taken && w.Role == s.role && (w.session == "" || w.session == s.id)
}

// seat opens a turn to a person's words, and returns its prompt with those that
// were waiting. Unless the turn has heard them, they wait again.
func (d *desk) seat(ctx context.Context, e *effect.Turn, session *agent.Session, env *environment.Environment) (prompt string, leave func(heard bool)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.IndexFunc(d.seats, func(s *seat) bool { return s.id == e.Session.ID })
	if role := e.Session.Role; i < 0 {
		d.seated[role]++
		i, d.seats = len(d.seats), append(d.seats, &seat{id: e.Session.ID, role: role, key: fmt.Sprint(role, "/", d.seated[role]), session: session, env: env})
	}
	s, prompt := d.seats[i], e.Prompt
	var taken []*word
	for _, w := range d.words {
		if w.waitsFor(s) {
			w.taken, taken, prompt = true, append(taken, w), prompt+"\n\n"+w.Text
		}
	}
	stopSteering := d.steerInto(ctx, s)
	return prompt, func(heard bool) {
		stopSteering()
		if heard && len(taken) > 0 {
			d.forget(taken...)
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		for _, w := range taken {
			w.taken = false
		}
	}
}

// steerInto has words steered into a seat's turn, in order, until stop. d.mu is held.
func (d *desk) steerInto(ctx context.Context, s *seat) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	over, last := make(chan struct{}), new(sync.WaitGroup)
	s.since, s.steer = time.Now(), func(w *word) {
		before := last
		last = new(sync.WaitGroup)
		last.Go(func() {
			before.Wait()
			if s.session.Steer(ctx, w.Text, over) == nil { // otherwise they wait for its next prompt
				d.forget(w)
			}
		})
	}
	return func() {
		defer cancel()
		d.mu.Lock()
		s.since, s.steer = time.Time{}, nil
		d.mu.Unlock()
		close(over)
		// The adapter's last reply decides whether the next prompt repeats the words.
		defer time.AfterFunc(stallLimit, cancel).Stop()
		last.Wait()
	}
}

func (d *desk) forget(heard ...*word) {
	defer d.stream.server.Wake()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.words = slices.DeleteFunc(d.words, func(w *word) bool { return slices.Contains(heard, w) })
	_ = d.journal.Keep("", wordsKey, d.words) // the next step meets a failure too
}

// unseat leaves a closed session's words to its role.
func (d *desk) unseat(id string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.seats = slices.DeleteFunc(d.seats, func(s *seat) bool { return s.id == id })
	for _, w := range d.words {
		if w.session == id {
			w.session = ""
		}
	}
}
