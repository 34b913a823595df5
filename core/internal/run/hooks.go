package run

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"strings"
	"sync"

	"hmz.local/core/internal/agent"
	"hmz.local/core/internal/agent/toolserver"
	"hmz.local/core/internal/flow/effect"
)

// A switchboard joins the calls of running CLIs to the branches that listen for them.
type switchboard struct {
	lines   sync.Map // session → chan effect.Hook
	waiting sync.Map // ticket → chan effect.Verdict
	callers sync.Map // the path of a branch that serves a call → session
}

func (b *switchboard) line(session string) chan effect.Hook {
	line, _ := b.lines.LoadOrStore(session, make(chan effect.Hook))
	return line.(chan effect.Hook)
}

func (b *switchboard) listen(ctx context.Context, step string, e *effect.Listen) error {
	branch, _, _ := strings.Cut(step, "#")
	b.callers.Delete(branch)
	if caller, waits := b.waiting.LoadAndDelete(e.Verdict.Ticket); waits {
		caller.(chan effect.Verdict) <- e.Verdict
	}
	select {
	case e.Result = <-b.line(e.Session):
		b.callers.Store(branch, e.Session)
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// around returns the sessions that wait for a step, since it is part of a hook or a tool of theirs.
func (w *world) around(step string) (callers []*agent.Session) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for end, c := range step {
		if c != '.' && c != '#' {
			continue
		}
		if id, serves := w.board.callers.Load(step[:end]); serves && w.sessions[id.(string)].Session != nil {
			callers = append(callers, w.sessions[id.(string)].Session)
		}
	}
	return callers
}

// callback returns the way to the flow for one turn, which ends with turnCtx.
func (w *world) callback(turnCtx context.Context, session string) agent.Callback {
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
		w.board.waiting.Store(hook.Ticket, answered)
		defer w.board.waiting.Delete(hook.Ticket)
		for line := w.board.line(session); ; line = nil {
			select {
			case line <- hook:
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

func (w *world) kit(ctx context.Context, kit effect.Kit) (whole agent.Kit, err error) {
	whole.Moments = kit.Moments
	whole.Skills, err = w.skills(ctx, kit.Skills)
	for _, tool := range kit.Tools {
		whole.Tools = append(whole.Tools, toolserver.Tool(tool))
	}
	return whole, err
}
