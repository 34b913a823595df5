package control

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/record/stream"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/run/phone"
	"hmz.local/core/internal/run/plan"
	"hmz.local/sdk/plugin/failure"
)

// maxUnanswered ends a loop that asks until it gets a yes, and does nothing else.
const maxUnanswered = 100

// Questions puts the flow's and the agents' questions, one at a time, to the request's
// Human, to the phone and to every front end. The first answer wins.
type Questions struct {
	stream    *stream.Stream
	phone     *phone.Phone // nil if there is none; NewHost sets it before the flow runs
	phoneOnly bool         // without the phone, nobody would be there

	asking chan struct{} // a lock, held while a question is open, that guards the three below

	asked      int
	unanswered int // how many questions found nobody since lastStep began
	lastStep   int

	mu      sync.Mutex // guards the rest, and the open question
	human   plan.Human // nil if there is none
	gone    bool       // nobody is there, and nobody can come back
	away    bool
	claimed bool // a front end has the questions to itself
	open    *question
}

type question struct {
	shown   event.Event // masked
	options []string    // not masked
	strict  bool        // only an option will do
	wake    func()      // has the asker look at the state again

	answer, by  string
	away        bool // it was closed because nobody is there
	unreachable bool // and that is because the phone is out of reach
}

// NewQuestions returns the questions of a run with that request.
func NewQuestions(events *stream.Stream, request plan.Request) *Questions {
	alone := request.Human == nil && !request.Detached
	gone := alone && !request.Phone
	return &Questions{
		stream: events, phoneOnly: alone && request.Phone, human: request.Human,
		gone: gone, away: gone || request.Away, asking: make(chan struct{}, 1),
	}
}

// Ask is Put for agents, which take any answer, and get "" if nobody is there.
func (qs *Questions) Ask(ctx context.Context, asks event.Event, options []string) (string, error) {
	answer, _, err := qs.put(ctx, asks, options, false)
	return answer, err
}

// Put emits a flow's question, and waits for its answer or for the news that nobody is there.
func (qs *Questions) Put(ctx context.Context, asks event.Event, options []string) (answer string, away bool, err error) {
	return qs.put(ctx, asks, options, len(options) > 0)
}

func (qs *Questions) put(ctx context.Context, asks event.Event, options []string, strict bool) (answer string, away bool, err error) {
	select {
	case qs.asking <- struct{}{}:
		defer func() { <-qs.asking }()
	case <-ctx.Done():
		return "", false, context.Cause(ctx)
	}
	asks.Options = options
	q := &question{shown: qs.stream.MaskEvent(asks), options: options, strict: strict, wake: func() {}}
	opened := qs.openUnlessAway(q) // before it is shown, so that whoever sees it can answer
	qs.stream.Emit(q.shown)
	if !opened {
		return "", true, qs.countUnanswered()
	}
	defer qs.stream.Changed()
	withdraw := qs.askPhone(q)
	err = qs.await(ctx, q)
	withdraw()
	if q.unreachable {
		return "", true, qs.countUnanswered()
	}
	if err != nil || q.away {
		return "", err == nil, err
	}
	if i := slices.Index(q.shown.Options, q.answer); i >= 0 {
		q.answer = options[i] // the person saw it masked
	}
	answered := q.shown
	answered.At = time.Now()
	answered.Kind = event.Answered
	answered.Text, answered.By = q.answer, q.by
	answered.Options = nil
	qs.stream.Emit(answered)
	return q.answer, false, nil
}

func (qs *Questions) openUnlessAway(q *question) (opened bool) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if qs.away {
		return false
	}
	qs.asked++
	q.shown.Question = questionID(qs.asked)
	qs.open = q
	return true
}

func (qs *Questions) countUnanswered() error {
	if step := qs.stream.LastStep(); step != qs.lastStep {
		qs.lastStep = step
		qs.unanswered = 0
	}
	qs.unanswered++
	if qs.unanswered > maxUnanswered {
		return failure.New(failure.Away, "%d questions in a row found nobody there; run at a terminal, or with --human wait", maxUnanswered)
	}
	return nil
}

// await returns once q is closed. While no front end has claimed the questions, it asks the Human.
func (qs *Questions) await(ctx context.Context, q *question) (err error) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	for qs.open == q {
		round, wake := context.WithCancel(ctx)
		q.wake = wake
		human, claimed := qs.human, qs.claimed
		qs.mu.Unlock()
		var reply string
		askErr := context.Canceled
		if human == nil || claimed {
			<-round.Done()
		} else {
			reply, askErr = human.Ask(round, q.shown.Text, q.shown.Options)
		}
		woken := round.Err() != nil
		wake()
		qs.mu.Lock()
		switch {
		case qs.open != q: // a front end has closed it
		case askErr == nil:
			q.answer = reply
		case errors.Is(askErr, io.EOF):
			qs.human = nil
			qs.gone, qs.away, q.away = true, true, true
		case ctx.Err() != nil:
			err = context.Cause(ctx)
		case woken: // the claim has changed
			continue
		default:
			err = askErr
		}
		qs.open = nil
	}
	return err
}

// Answer takes a front end's answer to the question with that ID, or with "" to the open one.
// A number stands for an option.
func (qs *Questions) Answer(by, id, text string) error {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	q := qs.open
	switch {
	case id != "" && !qs.hasAsked(id):
		return fmt.Errorf("the run has asked no question with the id %.40q; its status shows the id of the open one", id)
	case id != "" && (q == nil || q.shown.Question != id):
		return fmt.Errorf("question %.40s is not open: it was answered first by somebody else, or withdrawn", id)
	case q == nil:
		return errors.New("no question is open; to speak to an agent, use `hmz epic say`")
	}
	qs.settle(by, q.spell(text))
	return nil
}

// hasAsked reports whether a question has had that ID. qs.mu is held.
func (qs *Questions) hasAsked(id string) bool {
	n, _ := strconv.Atoi(strings.TrimPrefix(id, "q"))
	return 1 <= n && n <= qs.asked && id == questionID(n)
}

func questionID(n int) string { return "q" + strconv.Itoa(n) }

// spell returns the option that a number stands for, or else text.
func (q *question) spell(text string) string {
	word := strings.TrimSpace(text)
	if n, err := strconv.Atoi(word); err == nil && 1 <= n && n <= len(q.options) && !slices.Contains(q.options, word) {
		return q.options[n-1]
	}
	return text
}

// settle closes the open question with an answer. qs.mu is held.
func (qs *Questions) settle(by, answer string) {
	q := qs.open
	q.answer, q.by = answer, by
	qs.open = nil
	q.wake()
}

// Away reports whether a question would find nobody there.
func (qs *Questions) Away() bool {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	return qs.away
}

// SetAway says whether questions, the open one too, find nobody there.
// A detached run that began away can so be told to ask again, but a plain `hmz exec` that is away stays away.
func (qs *Questions) SetAway(away bool) error {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if qs.gone && !away {
		return errors.New("this run has nobody to ask, and stays so; resume it with --detach or --human wait")
	}
	qs.away = away
	if away && qs.open != nil {
		qs.open.away = true
		qs.open.wake()
		qs.open = nil
	}
	return nil
}

// SetClaimed says whether a front end has the questions to itself, so that the Human is not asked.
func (qs *Questions) SetClaimed(claimed bool) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	qs.claimed = claimed
	if qs.open != nil {
		qs.open.wake()
	}
}

func (qs *Questions) status() (open []live.Question, away bool) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if q := qs.open; q != nil {
		open = []live.Question{{ID: q.shown.Question, Role: q.shown.Agent, Item: q.shown.Item, Text: q.shown.Text, Options: q.shown.Options}}
	}
	return open, qs.away
}
