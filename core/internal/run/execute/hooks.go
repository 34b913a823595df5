package execute

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"strings"
	"sync"

	"hmz.local/core/internal/agent/session"
	"hmz.local/core/internal/flow/effect"
)

// A hookRouter carries the hooks and tool calls of running CLIs to the branches of
// the flow that listen for them, and carries the verdicts back.
type hookRouter struct {
	hooks    sync.Map // a chan effect.Hook by session
	verdicts sync.Map // a chan effect.Verdict by the ticket of a hook that waits
	serving  sync.Map // the session whose hook a branch is handling, by the branch's path
}

func (r *hookRouter) hooksOf(session string) chan effect.Hook {
	hooks, _ := r.hooks.LoadOrStore(session, make(chan effect.Hook))
	return hooks.(chan effect.Hook)
}

// listen delivers the verdict on a branch's last hook, and waits for its next.
func (r *hookRouter) listen(ctx context.Context, step string, e *effect.Listen) error {
	branch, _, _ := strings.Cut(step, "#")
	r.serving.Delete(branch)
	if verdict, waits := r.verdicts.LoadAndDelete(e.Verdict.Ticket); waits {
		verdict.(chan effect.Verdict) <- e.Verdict
	}
	select {
	case e.Result = <-r.hooksOf(e.Session):
		r.serving.Store(branch, e.Session)
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// waitingOn returns the sessions that wait for a step, because it is part of a hook or a tool of theirs.
func (r *hookRouter) waitingOn(step string) (sessions []string) {
	for end, c := range step { // each prefix that ends at a separator is the path of an enclosing branch
		if c != '.' && c != '#' {
			continue
		}
		if session, serves := r.serving.Load(step[:end]); serves {
			sessions = append(sessions, session.(string))
		}
	}
	return sessions
}

// callback returns what a session calls to put a hook to the flow, during the turn that ends with turnCtx.
func (r *hookRouter) callback(turnCtx context.Context, session string) session.Callback {
	return func(ctx context.Context, moment string, fields map[string]any) (bool, *string, error) {
		hook := effect.Hook{Ticket: rand.Text(), Moment: moment, Fields: map[string]json.RawMessage{}}
		for name, value := range fields {
			raw, err := json.Marshal(value)
			if err != nil {
				return false, nil, err
			}
			hook.Fields[name] = raw
		}
		answered := make(chan effect.Verdict, 1)
		r.verdicts.Store(hook.Ticket, answered)
		defer r.verdicts.Delete(hook.Ticket)
		listener := r.hooksOf(session)
		for {
			select {
			case listener <- hook:
				listener = nil // the hook is sent once
			case verdict := <-answered:
				return verdict.Block, verdict.Text, nil
			case <-ctx.Done():
				return false, nil, context.Cause(ctx)
			case <-turnCtx.Done():
				return false, nil, context.Cause(turnCtx)
			}
		}
	}
}
