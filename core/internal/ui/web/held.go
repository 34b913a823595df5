package web

import (
	"context"
	"errors"
	"net/http"

	"hmz.local/core/internal/run/live"
)

// An address names the run that a request acts on, and optionally the client's open event stream.
type address struct {
	Run    string `json:"run"`
	Client string `json:"client"`
}

func (a address) where() address { return a }

type (
	speech struct {
		address
		To   string `json:"to"`
		Text string `json:"text"`
	}
	reply struct {
		address
		Question string `json:"question"`
		Text     string `json:"text"`
	}
	absence struct {
		address
		Away bool `json:"away"`
	}
)

// direct makes a route that acts on a live run. It uses the connection of the client's event stream, if there is one.
func direct[Order interface{ where() address }](s *Server, do func(context.Context, live.Run, Order) (any, error)) func(*http.Request, Order) (any, error) {
	return func(r *http.Request, order Order) (any, error) {
		summary, err := findRun(order.where().Run)
		if err != nil {
			return nil, err
		}
		stream, _ := s.streams.Load(order.where().Client)
		to, open := stream.(live.Run)
		if !open || to.Summary().Name != summary.Name {
			if to, err = live.Attach(r.Context(), summary, "web"); err != nil {
				return nil, err
			}
			defer to.Close()
		}
		answer, err := do(r.Context(), to, order)
		if errors.Is(err, live.ErrUnreachable) {
			err = &statusError{err, http.StatusServiceUnavailable}
		}
		return answer, err
	}
}

// answerQuestion requires the question's id, because the oldest open question may no longer be the one that the person read.
func answerQuestion(ctx context.Context, to live.Run, o reply) (any, error) {
	if o.Question == "" {
		return nil, fail(http.StatusBadRequest, `give the question's id in "question"; the stream's "standing" has it`)
	}
	return nil, to.Answer(ctx, o.Question, o.Text)
}

func say(ctx context.Context, to live.Run, o speech) (any, error) {
	return nil, to.Say(ctx, o.To, o.Text)
}

func askAside(ctx context.Context, to live.Run, o speech) (any, error) {
	text, err := to.Aside(ctx, o.To, o.Text)
	return map[string]string{"answer": text}, err
}

func setAway(ctx context.Context, to live.Run, o absence) (any, error) {
	return nil, to.SetAway(ctx, o.Away)
}

func stopRun(force bool) func(context.Context, live.Run, address) (any, error) {
	return func(ctx context.Context, to live.Run, _ address) (any, error) { return nil, to.Stop(ctx, force) }
}

func (s *Server) setClaim(claimed bool) func(context.Context, live.Run, address) (any, error) {
	return func(ctx context.Context, to live.Run, o address) (any, error) {
		if _, open := s.streams.Load(o.Client); !open {
			return nil, fail(http.StatusBadRequest, `a claim lasts as long as a stream; give an open one's "client"`)
		}
		return nil, to.SetClaim(ctx, claimed)
	}
}
