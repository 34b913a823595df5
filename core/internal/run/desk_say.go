package run

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/record/event"
)

// addressed returns the sessions that to may mean, the working ones if there are
// any. Where none is open, it returns the roles. d.mu is held.
func (d *desk) addressed(to string) (seats []*seat, roles []string, err error) {
	var known []string
	for _, a := range d.agents {
		if known = append(known, a.Role); to == "" || to == a.Role {
			roles = append(roles, a.Role)
		}
	}
	var working []*seat
	for _, s := range d.seats {
		if known = append(known, s.key); to == "" || to == s.role || to == s.key {
			if seats = append(seats, s); s.steer != nil {
				working = append(working, s)
			}
		}
	}
	switch {
	case len(known) == 0:
		err = errors.New("this run has no agents to speak to")
	case len(seats)+len(roles) == 0:
		err = fmt.Errorf("this run has no agent %.80q; name one of: %s", to, strings.Join(known, ", "))
	case len(working) > 0:
		seats = working
	}
	return seats, roles, err
}

func (d *desk) Say(by, to, text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("there is nothing to say; give some words")
	}
	leave, err := d.visit()
	if err != nil {
		return err
	}
	defer leave()
	w := &word{Text: text}
	s, err := d.address(w, to)
	if err != nil {
		return err
	}
	said := event.Event{At: time.Now(), Kind: event.Said, Text: text, Agent: w.Role}
	if s != nil {
		said = s.session.Event(event.Said, text)
	}
	said.By = by
	d.stream.Emit(said) // before the agent can act on it
	d.post(w)
	return nil
}

// address settles whom w is for. It returns no seat for a role's next turn.
func (d *desk) address(w *word, to string) (*seat, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	seats, names, err := d.addressed(to)
	switch working := len(seats) > 0 && seats[0].steer != nil; {
	case err != nil:
		return nil, err
	case len(seats) == 1 && (working || len(names) == 0):
		w.Role, w.session = seats[0].role, seats[0].id
		return seats[0], nil
	case working:
		names = nil
		for _, s := range seats {
			names = append(names, s.key)
		}
	case len(names) == 1:
		w.Role = names[0]
		return nil, nil
	}
	return nil, fmt.Errorf("that could be for more than one agent; name one of: %s", strings.Join(names, ", "))
}

// post keeps w, and steers it into a turn if one that it is for is running.
func (d *desk) post(w *word) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !slices.ContainsFunc(d.seats, func(s *seat) bool { return s.id == w.session }) {
		w.session = "" // it has closed meanwhile
	}
	d.words = append(d.words, w)
	_ = d.journal.Keep("", wordsKey, d.words) // the next step meets a failure too
	for _, s := range d.seats {
		if s.steer != nil && w.waitsFor(s) {
			w.session = s.id
			s.steer(w)
			return
		}
	}
}
