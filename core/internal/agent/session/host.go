package session

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"time"

	"hmz.local/core/internal/agent/archive"
	"hmz.local/core/internal/agent/gateway"
	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/host/client"
)

// toolCall is the moment at which the agent calls one of the flow's tools.
const toolCall = "tool"

// adapterKinds are the events that an adapter may emit. Those that frame a turn or a run are hmz's alone.
var adapterKinds = map[plugin.EventKind]event.Kind{
	plugin.Text:         event.Text,
	plugin.Reasoning:    event.Reasoning,
	plugin.Tool:         event.Tool,
	plugin.Subagent:     event.Subagent,
	plugin.SubagentEnds: event.SubagentEnds,
	plugin.Took:         event.Took,
	plugin.Notice:       event.Notice,
}

// A host passes the reports of one launch on to the session's running turn. It is the
// [client.Host] of the adapter, and the [launch.Owner] of the CLI and its gateway routes.
type host struct {
	*launch.CLI // nil until the launch is prepared
	session     *Session
	at          *place
	pricer      pricer
}

// noTurnError refuses what a CLI asks for between turns.
func noTurnError() error { return failure.New(failure.Denied, "the session has no turn running") }

func (h *host) Notice(text string)                { h.session.notice(text) }
func (h *host) Note(text string)                  { h.session.note("%s", text) }
func (h *host) Watching(watch *environment.Watch) { h.session.watch.Store(watch) }
func (h *host) HookHandler() http.Handler         { return client.HookHandler(h) }

func (h *host) Heard() {
	if t := h.session.turn.Load(); t != nil {
		t.watchdog.Load().heard()
	}
}

func (h *host) PauseWatchdog() (resume func()) {
	if t := h.session.turn.Load(); t != nil {
		return t.watchdog.Load().pause()
	}
	return func() {}
}

func (h *host) Cut(why error) {
	if t := h.session.turn.Load(); t != nil {
		t.guard.cut(why)
	}
}

// ServerFailed passes on only the first notice about a server, however often the CLI is started.
func (h *host) ServerFailed(name string, notice plugin.Event) {
	if _, told := h.session.failedServers.LoadOrStore(name, true); !told {
		h.Notice(notice.Text)
		h.notifyFlow(notice.Text)
	}
}

func (h *host) Emit(reported []plugin.Event) {
	// A reader that is slow to take these events must not make the CLI count as silent.
	defer h.PauseWatchdog()()
	// A notice about an MCP server may quote that server's 429, which must not pass for the model's.
	reported = slices.DeleteFunc(reported, func(e plugin.Event) bool {
		name, failed := e.FailedServer()
		if failed {
			h.ServerFailed(name, e)
		}
		return failed
	})
	t := h.session.turn.Load()
	if t != nil {
		t.guard.saw(reported)
	}
	e := h.session.Event("", "")
	events := make([]event.Event, 0, len(reported))
	for _, r := range reported {
		if kind, ok := adapterKinds[r.Kind]; ok {
			e.Kind, e.Text, e.Whose = kind, r.Text, r.Whose
			events = append(events, e)
		}
		if r.Kind == plugin.Tool || r.Kind == plugin.Subagent {
			h.UsedTool()
		}
		if r.Kind == plugin.Notice && t != nil {
			h.notifyFlow(r.Text)
			if !h.at.Gated() {
				defer t.guard.retrying(h.at.consumer, r.Text) // it may end the try, so the notice is shown first
			}
		}
	}
	h.session.run.Emit(events...)
}

// Identify notes the CLI's name for the conversation. A CLI that gives a resumed one a new name has forked it.
func (h *host) Identify(id string) {
	h.Own(id)
	if id == "" {
		return
	}
	s := h.session
	past := s.past()
	from, _ := past.source()
	c := archive.Conversation{CLI: h.at.Adapter.Name, ID: id, Home: h.at.home, Parents: from.Parents}
	if from.ID != "" && from.ID != id {
		c.Parents = slices.Concat([]string{from.ID}, from.Parents)
	}
	s.locked(func() { s.history.Own = c })
	var call *epic.Call
	if t := s.turn.Load(); t != nil {
		call = t.Call
		// A conversation that still lacks the transcript is not reported, or a resumed run would take it for the whole history.
		if !past.needsTranscript && (from.ID != id || from.Home != c.Home) {
			t.Identified(c)
		}
	}
	s.shared.record(h.at.Agent, c, s.placement.Harness, s.env.Dir, call)
}

func (h *host) Spend(reported []plugin.Usage) {
	h.pricer.tellUnpriced(reported...)
	if t := h.session.turn.Load(); t != nil {
		t.ledger.change(h.pricer, func(try *tally) { try.reported = reported })
	}
}

// Quota shares what the CLI has learnt of its subscription, and counts it against the turn's budgets.
func (h *host) Quota(report plugin.Quota) {
	s, consumer := h.session, h.at.consumer
	reading := quota.NewReading(report, time.Now())
	share := s.shared.gauge.Add(consumer.Payer, reading)
	paidBefore := s.paysExtra.Swap(report.Paid)
	t := s.lastTurn.Load()
	t.guard.saw(nil) // a request was answered, so the CLI is not waiting to retry
	t.Meter.AddQuota(share)
	// A reserve, and the refusal of paid extra usage, both depend on this record.
	err := consumer.Record(reading)
	if err != nil && (t.Meter.Reserve() > 0 || report.Paid && !consumer.ExtraUsage) {
		s.run.Abort(failure.New(failure.Storage, "cannot keep the quota of %s: %v", consumer.Payer, err))
	}
	if report.Paid && !paidBefore && consumer.ExtraUsage {
		h.Notice("the plan of " + consumer.String() + " is used up, so its requests are now paid extra usage")
	}
}

// Ready ends the try if the CLI's next request should not be sent.
func (h *host) Ready(context.Context) error {
	if t := h.session.turn.Load(); t != nil {
		return t.guard.admit(h.at.consumer, false)
	}
	return nil
}

func (h *host) Route(upstream gateway.Upstream) gateway.Route {
	return gateway.Route{Dialect: h.at.Adapter.Manifest.Dialect, Upstream: upstream, Admit: h.admit, Spend: h.counted, Uncounted: h.uncounted, Failed: h.refused}
}

// admit lets a request through the gateway only if it can be paid for.
func (h *host) admit() error {
	t := h.session.turn.Load()
	if t == nil {
		return noTurnError()
	}
	if err := t.Meter.Halted(); err != nil {
		return err
	}
	if err := t.ledger.checkNextRequest(h.pricer); err != nil {
		t.guard.cut(err)
		return err
	}
	return t.guard.admit(h.at.consumer, true)
}

// counted takes the gateway's count of a request, which may have outlasted its turn.
func (h *host) counted(more plugin.Usage) {
	h.pricer.tellUnpriced(more)
	t := h.session.lastTurn.Load()
	t.guard.forgetRefusals()
	t.ledger.count(h.pricer, more)
}

func (h *host) uncounted(string) {
	h.session.lastTurn.Load().ledger.change(h.pricer, func(try *tally) { try.missed = true })
}

// refused hears from the gateway of a request that the model's server turned down.
func (h *host) refused(why *failure.Error) {
	// A relayed CLI may go on with another model, so its payer rests only once a try has failed.
	if quota.IsLimit(why.Kind) && time.Until(why.ResetAt) > 0 && h.at.Gated() {
		h.at.consumer.Rest(quota.RestAfter(why, h.at.consumer.Model, why.ResetAt))
	}
	if why.Kind == failure.Dropped { // the CLI would show only the status
		h.Notice(why.Message)
	}
	if t := h.session.turn.Load(); t != nil {
		t.guard.refused(why, h.at.Gated())
	}
}

// Ask puts the agent's question to the flow, and if that has no answer, to a person.
func (h *host) Ask(ctx context.Context, question plugin.Question) (string, error) {
	_, said, err := h.callFlow(ctx, launch.AskUser, map[string]any{"question": question.Text, "options": append([]string{}, question.Options...)})
	if err != nil {
		return "", err
	}
	if said != nil {
		h.Notice("the flow answered " + strconv.Quote(question.Text) + ": " + *said)
		return *said, nil
	}
	if t := h.session.turn.Load(); t != nil {
		defer t.watchdog.Load().pause()()
		defer t.Meter.Pause()()
	}
	return h.session.run.Ask(ctx, h.session.Event(event.Asks, question.Text), question.Options)
}

func (h *host) Hook(ctx context.Context, hook plugin.Hook) (plugin.Verdict, error) {
	if !json.Valid(hook.Input) {
		hook.Input = json.RawMessage("{}")
	}
	fields := map[string]any{"tool": hook.Tool, "input": hook.Input, "command": hook.Command}
	switch hook.Moment {
	case plugin.SubagentStart:
		fields = map[string]any{"subagent": hook.Subagent, "task": hook.Text}
	case plugin.SubagentStop:
		fields = map[string]any{"subagent": hook.Subagent, "said": hook.Text}
	}
	block, reason, err := h.callFlow(ctx, string(hook.Moment), fields)
	if !block {
		return plugin.Verdict{}, err
	}
	h.Notice("the flow blocked " + hook.Tool + ": " + *reason)
	return plugin.Verdict{Block: true, Reason: *reason}, nil
}

func (h *host) UseTool(ctx context.Context, name string, input json.RawMessage) (result string, failed bool) {
	failed, text, err := h.callFlow(ctx, toolCall, map[string]any{"tool": name, "input": input})
	if err != nil {
		return err.Error(), true
	}
	return *text, failed
}

// notifyFlow tells the flow of a CLI's notices, in order. It does not wait, since the flow's
// hook may steer this session, which needs the adapter's reports to be read meanwhile.
func (h *host) notifyFlow(message string) {
	if t := h.session.turn.Load(); t != nil && h.flowListens(launch.Notification) {
		t.notices.add(func() {
			_, _, _ = h.callFlow(context.Background(), launch.Notification, map[string]any{"message": message}) // fails only if the turn is ending
		})
	}
}

func (h *host) flowListens(moment string) (listens bool) {
	h.session.locked(func() { listens = moment == toolCall || slices.Contains(h.session.extensions.Moments, moment) })
	return listens
}

// callFlow waits for the flow's answer, with the watchdog paused.
func (h *host) callFlow(ctx context.Context, moment string, fields map[string]any) (block bool, text *string, err error) {
	if !h.flowListens(moment) {
		return false, nil, nil
	}
	t := h.session.turn.Load()
	if t == nil {
		return false, nil, noTurnError()
	}
	defer t.watchdog.Load().pause()()
	defer t.Meter.Delegate()()
	// The flow may read and change the files, so an anchored CLI's mirror is synced before and after.
	if err := h.session.launched().Flush(ctx); err != nil {
		return false, nil, err
	}
	block, text, err = t.Callback(ctx, moment, fields)
	unsynced := h.session.launched().Flush(ctx)
	return block, text, cmp.Or(err, unsynced)
}
