package run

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
	"hmz.local/sdk/plugin/failure"
)

// maxUnanswered ends a loop that asks until it gets a yes, and does nothing else.
const maxUnanswered = 100

// people puts the flow's and the agents' questions, one at a time, to the run's
// own Human and to every front end. The first answer wins.
type people struct {
	stream *stream
	floor  chan struct{} // held while a question is open; guards the three below

	asked      int
	unanswered int // questions since lastStep
	lastStep   int64

	mu      sync.Mutex // guards the rest
	human   Human      // nil if there is none
	gone    bool       // nobody can come back
	away    bool
	claimed bool
	open    *question
}

// A question waits for its first answer. The mutex of people guards it.
type question struct {
	event.Event // as shown
	options     []string
	rouse       func() // has the wait look again

	answer, by string
	away       bool
}

func newPeople(stream *stream, request Request) *people {
	gone := request.Human == nil && !request.Detached
	return &people{stream: stream, human: request.Human, gone: gone, away: gone || request.Away, floor: make(chan struct{}, 1)}
}

// Ask is for agents, who get "" when nobody is there.
func (p *people) Ask(ctx context.Context, question event.Event, options []string) (string, error) {
	answer, _, err := p.put(ctx, question, options)
	return answer, err
}

func (p *people) put(ctx context.Context, asks event.Event, options []string) (answer string, away bool, err error) {
	select {
	case p.floor <- struct{}{}:
		defer func() { <-p.floor }()
	case <-ctx.Done():
		return "", false, context.Cause(ctx)
	}
	q := p.raise(asks, options)
	if p.stream.Emit(q.Event); q.Question == "" {
		return "", true, p.countUnanswered()
	}
	defer p.stream.server.Wake()
	if err := p.await(ctx, q); err != nil || q.away {
		return "", err == nil, err
	}
	if i := slices.Index(q.Options, q.answer); i >= 0 {
		q.answer = options[i] // which was shown masked
	}
	answered := q.Event
	answered.At, answered.Kind, answered.Text, answered.By, answered.Options = time.Now(), event.Answered, q.answer, q.by, nil
	p.stream.Emit(answered)
	return q.answer, false, nil
}

// raise opens a question before it is shown, so that whoever sees it can answer.
func (p *people) raise(asks event.Event, options []string) *question {
	asks.Options = options
	q := &question{Event: p.stream.shown(asks), options: options, rouse: func() {}}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.away {
		p.asked++
		q.Question, p.open = "q"+strconv.Itoa(p.asked), q
	}
	return q
}

func (p *people) countUnanswered() error {
	if step := p.stream.lastStep.Load(); step != p.lastStep {
		p.lastStep, p.unanswered = step, 0
	}
	if p.unanswered++; p.unanswered > maxUnanswered {
		return failure.New(failure.Away, "%d questions in a row found nobody there; run at a terminal, or with --human wait", maxUnanswered)
	}
	return nil
}

// await returns once q is closed. It asks the Human while nobody has claimed the questions.
func (p *people) await(ctx context.Context, q *question) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.open == q {
		round, rouse := context.WithCancel(ctx)
		q.rouse = rouse
		human, claimed, reply, unheard := p.human, p.claimed, "", context.Canceled
		p.mu.Unlock()
		if human == nil || claimed {
			<-round.Done()
		} else {
			reply, unheard = human.Ask(round, q.Text, q.Options)
		}
		p.mu.Lock()
		switch {
		case p.open != q:
		case unheard == nil:
			q.answer, p.open = reply, nil
		case errors.Is(unheard, io.EOF):
			p.human, p.gone, p.away, q.away, p.open = nil, true, true, true, nil
		case ctx.Err() != nil:
			err, p.open = context.Cause(ctx), nil
		case round.Err() == nil:
			err, p.open = unheard, nil
		}
		rouse()
	}
	return err
}

// answer takes a front end's answer, in which a number stands for an option.
func (p *people) answer(by, id, text string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	q := p.open
	switch {
	case id != "" && (q == nil || q.Question != id):
		return fmt.Errorf("question %.40s is not open: it was answered first by somebody else, or withdrawn", id)
	case q == nil:
		return errors.New("no question is open; to speak to an agent, use `hmz epic say`")
	}
	word := strings.TrimSpace(text)
	if n, err := strconv.Atoi(word); err == nil && 1 <= n && n <= len(q.options) && !slices.Contains(q.options, word) {
		text = q.options[n-1]
	}
	q.answer, q.by, p.open = text, by, nil
	q.rouse()
	return nil
}

func (p *people) setAway(away bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.gone && !away {
		return errors.New("this run has nobody to ask, and stays so; resume it with --detach or --human wait")
	}
	if p.away = away; away && p.open != nil {
		p.open.rouse()
		p.open.away, p.open = true, nil
	}
	return nil
}

func (p *people) setClaimed(claimed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.claimed = claimed; p.open != nil {
		p.open.rouse()
	}
}
