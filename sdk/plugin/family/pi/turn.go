package pi

import (
	"context"
	"errors"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// A turn's fields are guarded by its session's mutex.
type turn struct {
	begun, ended context.Context // each is done once the turn has begun, or ended
	begin, end   context.CancelFunc

	prompted bool     // the agent has the prompt, so the user's next words are a steer
	unheard  []string // steers
	idle     bool
	text     string
	err      error
}

// settle ends the turn unless the agent works, or a steer is about to wake it.
func (t *turn) settle() {
	if t.idle && (len(t.unheard) == 0 || t.err != nil) {
		t.end()
	}
}

var errNoTurn = errors.New("no turn is running")

func (s *session) Turn(ctx context.Context, request plugin.Turn) (plugin.Answer, error) {
	t := &turn{}
	t.ended, t.end = context.WithCancel(s.life)
	t.begun, t.begin = context.WithCancel(t.ended)
	s.mu.Lock()
	s.turn = t
	s.spend()
	s.mu.Unlock()

	err := s.await(ctx, t, request.Prompt)

	s.mu.Lock()
	t.end()
	s.turn, s.usage = nil, nil
	text, outcome, stranded := t.text, t.err, len(t.unheard) > 0
	s.mu.Unlock()
	if stranded { // the words would open a later turn, or one that nobody asked for
		s.process.Stop()
		<-s.gone
	}
	if err == nil {
		err = outcome
	}
	if err != nil {
		return plugin.Answer{}, err
	}
	return plugin.Answer{Text: text}, nil
}

func (s *session) await(ctx context.Context, t *turn, prompt string) error {
	if err := s.say(s.life, prompt, "followUp"); err != nil {
		return err
	}
	// An abort that comes before the run does would not stop it.
	for _, wait := range []context.Context{t.begun, ctx} {
		select {
		case <-wait.Done():
		case <-t.ended.Done():
		case <-s.gone:
			if t.ended.Err() == nil {
				return s.death
			}
		}
	}
	if t.ended.Err() != nil {
		return s.life.Err()
	}
	if _, err := s.call(s.life, Order{"type": "abort"}); err != nil { // answered once the agent is idle
		return err
	}
	return failure.TurnInterrupted(s.cli.Name)
}

// say starts a run, or joins the one that there is in the given manner.
func (s *session) say(ctx context.Context, text, manner string) error {
	if strings.HasPrefix(text, "/") { // or it would be taken for a command
		text = " " + text
	}
	reply, err := s.call(ctx, Order{"type": "prompt", "message": text, "streamingBehavior": manner})
	if reply.Disposition == "handled" {
		return s.cli.swallowed()
	}
	return err
}

func (s *session) Steer(ctx context.Context, text string) error {
	s.steering.Lock()
	defer s.steering.Unlock()
	s.mu.Lock()
	t := s.turn
	s.mu.Unlock()
	if t == nil {
		return errNoTurn
	}
	select {
	case <-t.begun.Done():
	case <-ctx.Done():
		return ctx.Err()
	}

	s.mu.Lock()
	if t.ended.Err() != nil {
		s.mu.Unlock()
		return errNoTurn
	}
	t.unheard = append(t.unheard, text)
	s.mu.Unlock()

	err := s.say(s.life, text, "steer")
	if _, refused := errors.AsType[*failure.Error](err); refused {
		s.mu.Lock()
		defer s.mu.Unlock()
		t.unheard = t.unheard[:max(len(t.unheard)-1, 0)]
		t.settle()
	}
	return err
}
