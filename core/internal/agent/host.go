package agent

import (
	"context"
	"strconv"

	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin"
)

// A host is a session as its adapter sees it.
type host struct {
	*Session
	*files
}

// adapterKinds are the events that an adapter may emit. The rest frame a turn
// or a run, and are the host's alone.
var adapterKinds = map[plugin.EventKind]event.Kind{
	plugin.Text:         event.Text,
	plugin.Reasoning:    event.Reasoning,
	plugin.Tool:         event.Tool,
	plugin.Subagent:     event.Subagent,
	plugin.SubagentEnds: event.SubagentEnds,
	plugin.Took:         event.Took,
	plugin.Notice:       event.Notice,
}

func (h host) Emit(reported []plugin.Event) {
	// A reader that is slow to take these does not make the CLI silent.
	defer h.pauseWatchdog()()
	reported = h.takeServerNotices(reported)
	h.locked(func() {
		if h.turn != nil {
			h.turn.activity.add(reported)
		}
	})
	template := h.Event("", "")
	events := make([]event.Event, 0, len(reported))
	for _, r := range reported {
		if kind, ok := adapterKinds[r.Kind]; ok {
			template.Kind, template.Text, template.Whose = kind, r.Text, r.Whose
			events = append(events, template)
		}
		if r.Kind == plugin.Tool || r.Kind == plugin.Subagent {
			h.usedTools.Store(true)
		}
		if r.Kind == plugin.Notice {
			h.notify(r.Text)
			defer h.retrying(r.Text)
		}
	}
	h.run.Emit(events...)
}

func (h host) Identify(id string) {
	h.files.own(id)
	if id != "" {
		h.identified(id)
	}
}

func (h host) Ask(ctx context.Context, question plugin.Question) (string, error) {
	if _, answer, err := h.callFlow(ctx, askUser, map[string]any{"question": question.Text, "options": append([]string{}, question.Options...)}); err != nil {
		return "", err
	} else if answer != nil {
		h.notice("the flow answered " + strconv.Quote(question.Text) + ": " + *answer)
		return *answer, nil
	}
	if t := h.currentTurn(); t != nil {
		defer t.watchdog.Load().pause()()
		defer t.meter.Pause()()
	}
	return h.run.Ask(ctx, h.Event(event.Asks, question.Text), question.Options)
}
