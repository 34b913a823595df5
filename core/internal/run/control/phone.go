package control

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/phone"
)

// byPhone names the phone among the front ends.
const byPhone = "phone@ntfy"

// newPhone returns nil if the run has no phone.
func newPhone(run Parts) *phone.Phone {
	p := run.Plan
	if p.Phone == nil {
		return nil
	}
	about := phone.Run{Flow: run.Stream.Mask(p.Flow.Name), Project: run.Stream.Mask(filepath.Base(p.Request.Workspace)), Epic: p.Epic}
	return phone.New(p.Phone, about, run.Stream.Note)
}

// PhoneEnded tells the user's phone of the run's end. It must come before the epic is closed, so that a failure can be noted there.
func (h *Host) PhoneEnded(ended event.Event) {
	if h.phone != nil {
		h.phone.End(ended, h.run.Board.Board(1).Count.Progress())
	}
}

// askPhone puts q to the phone too, if there is one.
// A reply is turned down, and its token stays good, if it is none of a flow's options or a front end has claimed the
// questions.
func (qs *Questions) askPhone(q *question) (withdraw func()) {
	if qs.phone == nil {
		return func() {}
	}
	return qs.phone.Ask(q.shown, phone.Asker{
		OnlyOptions: q.strict,
		Answer:      func(reply phone.Reply) error { return qs.answerByPhone(q, reply) },
		Unreachable: func() { qs.giveUpOnPhone(q) },
	})
}

func (qs *Questions) answerByPhone(q *question, reply phone.Reply) error {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	switch {
	case qs.open != q:
		return errors.New("the question was answered elsewhere first, or withdrawn")
	case qs.claimed:
		return errors.New("another front end has claimed this run's questions; answer there, or leave there and reply again")
	case reply.Option > 0:
		qs.settle(byPhone, q.options[reply.Option-1])
	case q.strict:
		// The flow would ask again, under a new token, and the buttons that the user has would be dead.
		option, found := q.option(reply.Text)
		if !found {
			return fmt.Errorf("it is none of the options; the question is still open, so tap a button, or send the token and a number from 1 to %d", len(q.options))
		}
		qs.settle(byPhone, option)
	default:
		qs.settle(byPhone, q.spell(reply.Text))
	}
	return nil
}

// option returns the option that a reply names.
func (q *question) option(reply string) (_ string, found bool) {
	reply = q.spell(strings.TrimSpace(reply))
	for _, spellings := range [][]string{q.options, q.shown.Options} {
		if i := decl.IndexFold(spellings, reply); i >= 0 {
			return q.options[i], true
		}
	}
	yes, err := decl.ParseBool(reply)
	switch {
	case err != nil || !slices.Equal(q.options, []string{"yes", "no"}):
		return "", false
	case yes:
		return "yes", true
	}
	return "no", true
}

// giveUpOnPhone has q find nobody there, if it waits only for the phone's sake.
func (qs *Questions) giveUpOnPhone(q *question) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if qs.phoneOnly && qs.open == q && !qs.claimed {
		q.away = true
		q.unreachable = true
		qs.open = nil
		q.wake()
	}
}
