package web

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"hmz.local/core/internal/daemon"
	"hmz.local/core/internal/live"
	"hmz.local/core/internal/run"
)

// An address names a run, and perhaps the stream on whose behalf it is directed.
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

// A switchboard has the attachment of each open stream, by its client id.
type switchboard struct{ streams sync.Map }

func init() {
	tables = append(tables, func(s *Server) {
		b := new(switchboard)
		s.get("held", func(r *http.Request) (any, error) {
			runs, err := daemon.Runs(r.Context())
			return newRunPage(runs, false), err
		})
		s.handle(http.MethodGet, "held/stream", b.stream)
		post(s, "held/resume", resumeRun)
		post(s, "held/say", direct(b, func(ctx context.Context, to live.Run, o speech) (any, error) { return nil, to.Say(ctx, o.To, o.Text) }))
		post(s, "held/answer", direct(b, answerQuestion))
		post(s, "held/afk", direct(b, func(ctx context.Context, to live.Run, o absence) (any, error) { return nil, to.SetAway(ctx, o.Away) }))
		for path, force := range map[string]bool{"held/stop": false, "held/force": true} {
			post(s, path, direct(b, func(ctx context.Context, to live.Run, _ address) (any, error) { return nil, to.Stop(ctx, force) }))
		}
		for path, claimed := range map[string]bool{"held/claim": true, "held/release": false} {
			post(s, path, direct(b, func(ctx context.Context, to live.Run, o address) (any, error) {
				if _, open := b.streams.Load(o.Client); !open {
					return nil, fail(http.StatusBadRequest, `a claim lasts as long as a stream; give an open one's "client"`)
				}
				return nil, to.SetClaim(ctx, claimed)
			}))
		}
		post(s, "btw", direct(b, func(ctx context.Context, to live.Run, o speech) (any, error) {
			text, err := to.Aside(ctx, o.To, o.Text)
			return map[string]string{"answer": text}, err
		}))
	})
}

func direct[Order interface{ where() address }](b *switchboard, do func(context.Context, live.Run, Order) (any, error)) func(*http.Request, Order) (any, error) {
	return func(r *http.Request, order Order) (any, error) {
		summary, err := findRun(order.where().Run)
		if err != nil {
			return nil, err
		}
		stream, _ := b.streams.Load(order.where().Client)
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

// answerQuestion never takes the oldest: that may no longer be the one that the person read.
func answerQuestion(ctx context.Context, to live.Run, o reply) (any, error) {
	if o.Question == "" {
		return nil, fail(http.StatusBadRequest, `give the question's id in "question"; the stream's "standing" has it`)
	}
	return nil, to.Answer(ctx, o.Question, o.Text)
}

func resumeRun(r *http.Request, o address) (any, error) {
	earlier, err := findRun(o.Run)
	if err != nil {
		return nil, err
	}
	begun, err := daemon.Start(r.Context(), run.Request{Workspace: earlier.Began.Workspace, Resume: &run.Resume{Epic: earlier.Name}})
	return begun.View(), err
}
