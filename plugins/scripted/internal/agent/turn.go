package agent

import (
	"cmp"
	"context"

	"hmz.local/sdk/plugin/failure"
)

const defaultTokens = 100

var errInterrupted = failure.New(failure.Interrupted, "the turn was interrupted")

// A turn is the work on one prompt.
type turn struct {
	*agent
	steps  []step // those still to take
	answer string // the last thing said
	calls  int    // of tools, so far

	consulted     bool // a model server was asked, so its counts are the turn's
	input, output int64
}

// take carries out a turn and returns the message that ends it.
func (a *agent) take(prompt Message) Message {
	plan, err := a.plan(prompt)
	if err != nil {
		return failed(err)
	}
	t := &turn{agent: a, answer: "ok"}
	t.steps = append(t.steps, plan.steps...)
	end := Message{Type: Done}
	if err := t.work(); err != nil {
		end = failed(err)
	} else {
		end.Text = t.answer
	}
	end.Tokens, end.Cost = plan.tokens, plan.cost
	if t.consulted {
		end.Input, end.Tokens = t.input, t.output
	}
	return end
}

func (a *agent) plan(prompt Message) (entry, error) {
	if err := a.log.add(prompt); err != nil {
		return entry{}, err
	}
	if a.script == nil {
		return entry{steps: obey(prompt.Text), tokens: defaultTokens}, nil
	}
	return a.script.choose(a.log.prompts())
}

func (t *turn) work() error {
	for len(t.steps) > 0 {
		next := t.steps[0]
		t.steps = t.steps[1:]
		if err := next(t); err != nil {
			return err
		}
	}
	return nil
}

// meanwhile listens while work runs, and cancels it at an interrupt.
func (t *turn) meanwhile(work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(context.Background())
	var workErr error
	done := make(chan struct{})
	go func() {
		defer close(done)
		workErr = work(ctx)
	}()
	_, err := t.await(done, "")
	cancel()
	<-done
	return cmp.Or(err, workErr)
}

// await returns when done is closed or a message of the type wake arrives,
// with that message's text. Meanwhile it takes steers, or an interrupt.
func (t *turn) await(done <-chan struct{}, wake Type) (string, error) {
	for {
		select {
		case <-done:
			return "", nil
		case message, open := <-t.inbox:
			if !open || message.Type == Interrupt {
				return "", errInterrupted
			}
			if message.Type == Steer {
				t.steps = append(t.steps, obey(message.Text)...)
				if err := t.hear(message); err != nil {
					return "", err
				}
			}
			if message.Type == wake {
				return message.Text, nil
			}
		}
	}
}
