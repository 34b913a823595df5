package plugin

import (
	"context"
	"sync"

	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/wire"
)

const (
	// maxBatch bounds the reports that wait for the host; past it, the adapter waits.
	maxBatch = 256
	// maxBatchText ends a batch early, so that large events do not pile up in one message.
	maxBatchText = 1 << 20
)

// A remoteHost is the [Host] at the other end of a session's stream.
type remoteHost struct {
	server  *server
	stream  wire.Adapter_SessionServer
	reports chan *wire.Report
	waiting sync.Map // call id → chan *wire.Reply
}

func newRemoteHost(s *server, stream wire.Adapter_SessionServer) *remoteHost {
	host := &remoteHost{server: s, stream: stream, reports: make(chan *wire.Report, maxBatch)}
	go host.sendReports()
	return host
}

// sendReports sends whatever has gathered while the last batch was on its way,
// so a lone event leaves at once and a flood goes in few messages.
func (h *remoteHost) sendReports() {
	for {
		var batch []*wire.Report
		for text := 0; len(batch) == 0 || len(h.reports) > 0 && len(batch) < maxBatch && text < maxBatchText; {
			select {
			case report := <-h.reports:
				batch = append(batch, report)
				text += len(report.GetEvent().GetText())
			case <-h.stream.Context().Done():
				return
			}
		}
		if h.stream.Send(&wire.Reports{Reports: batch}) != nil {
			return // gRPC has ended the stream, and with it the context
		}
	}
}

func (h *remoteHost) report(report *wire.Report) {
	select {
	case h.reports <- report:
	case <-h.stream.Context().Done():
	}
}

func (h *remoteHost) Identify(id string) {
	h.report(&wire.Report{Report: &wire.Report_Identity{Identity: wire.Text(id)}})
}

func (h *remoteHost) Emit(event Event) {
	h.report(&wire.Report{Report: &wire.Report_Event{Event: &wire.Event{
		Kind: string(event.Kind), Text: wire.Text(event.Text), Whose: wire.Text(event.Whose),
	}}})
}

func (h *remoteHost) Spend(usage ...Usage) {
	spent := &wire.Spent{}
	for _, u := range usage {
		spent.Models = append(spent.Models, encodeUsage(u))
	}
	h.report(&wire.Report{Report: &wire.Report_Spent{Spent: spent}})
}

func encodeUsage(u Usage) *wire.Usage {
	encoded := &wire.Usage{
		Model: wire.Text(u.Model), Input: u.Input, Output: u.Output,
		CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Reasoning: u.Reasoning,
		CacheWriteHour: u.CacheWriteHour, Searches: u.Searches,
		Tier: wire.Text(u.Tier), Region: wire.Text(u.Region), Prompt: u.Prompt, Unknown: wire.Text(u.Unknown),
	}
	if u.Cost != nil {
		encoded.Cost = new(*u.Cost) // the caller may change its own before this is sent
	}
	return encoded
}

func (h *remoteHost) Quota(quota Quota) {
	encoded := &wire.Quota{Paid: quota.Paid}
	for _, w := range quota.Windows {
		encoded.Windows = append(encoded.Windows, &wire.Window{
			Seconds: int64(w.Length.Seconds()), Family: wire.Text(w.Family), Used: w.Used, ResetAt: wire.Seconds(w.ResetAt),
		})
	}
	h.report(&wire.Report{Report: &wire.Report_Quota{Quota: encoded}})
}

func (h *remoteHost) Ready(ctx context.Context) error {
	_, err := h.call(ctx, &wire.Call{Id: h.server.lastCall.Add(1), Call: &wire.Call_Ready{Ready: &wire.Ready{}}})
	if failure.KindOf(err) == failure.Unsupported { // a host that does not know the call holds nothing back
		return nil
	}
	return err
}

func (h *remoteHost) Ask(ctx context.Context, question Question) (string, error) {
	ask := &wire.Ask{Text: wire.Text(question.Text)}
	for _, option := range question.Options {
		ask.Options = append(ask.Options, wire.Text(option))
	}
	reply, err := h.call(ctx, &wire.Call{Id: h.server.lastCall.Add(1), Call: &wire.Call_Ask{Ask: ask}})
	return reply.GetAnswer(), err
}

func (h *remoteHost) Hook(ctx context.Context, hook Hook) Verdict {
	reply, err := h.call(ctx, &wire.Call{Id: h.server.lastCall.Add(1), Call: &wire.Call_Hook{Hook: &wire.Hook{
		Moment: string(hook.Moment), Tool: wire.Text(hook.Tool), Input: hook.Input, Command: wire.Text(hook.Command),
		Subagent: wire.Text(hook.Subagent), Text: wire.Text(hook.Text),
	}}})
	if err != nil {
		return Verdict{Block: true, Reason: "the flow gave no answer: " + err.Error()}
	}
	return Verdict{Block: reply.GetBlock(), Reason: reply.GetAnswer()}
}

func (h *remoteHost) ReadLog(ctx context.Context, pattern string, offset int64) (content []byte, err error) {
	for {
		read := &wire.ReadLog{Pattern: pattern, Offset: offset + int64(len(content))}
		reply, err := h.call(ctx, &wire.Call{Id: h.server.lastCall.Add(1), Call: &wire.Call_ReadLog{ReadLog: read}})
		if err != nil || len(reply.GetData()) == 0 {
			return content, err
		}
		content = append(content, reply.GetData()...)
	}
}

func (h *remoteHost) WriteScratch(ctx context.Context, name string, content []byte) (string, error) {
	write := &wire.WriteScratch{Name: name, Content: content}
	reply, err := h.call(ctx, &wire.Call{Id: h.server.lastCall.Add(1), Call: &wire.Call_WriteScratch{WriteScratch: write}})
	return reply.GetAnswer(), err
}

// Start does not give up when ctx ends, or a process could be left with no owner.
func (h *remoteHost) Start(ctx context.Context, command Command) (Process, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	id := h.server.lastCall.Add(1)
	piped := make(chan *process, 1)
	h.server.starting.Store(id, piped)
	defer h.server.starting.Delete(id)

	sessionCtx := h.stream.Context()
	start := &wire.Start{Args: command.Args, Env: command.Env, Output: command.Output, Shared: command.Shared}
	if _, err := h.call(sessionCtx, &wire.Call{Id: id, Call: &wire.Call_Start{Start: start}}); err != nil {
		return nil, err
	}
	select {
	case started := <-piped:
		started.stop = func() { h.report(&wire.Report{Report: &wire.Report_Stop{Stop: id}}) }
		return started, nil
	case <-sessionCtx.Done():
		return nil, sessionCtx.Err()
	}
}

func (h *remoteHost) call(ctx context.Context, call *wire.Call) (*wire.Reply, error) {
	replied := make(chan *wire.Reply, 1)
	h.waiting.Store(call.GetId(), replied)
	defer h.waiting.Delete(call.GetId())

	h.report(&wire.Report{Report: &wire.Report_Call{Call: call}})
	select {
	case reply := <-replied:
		return reply, reply.GetFailure().Err()
	case <-ctx.Done():
		h.report(&wire.Report{Report: &wire.Report_Withdraw{Withdraw: call.GetId()}})
		return nil, ctx.Err()
	case <-h.stream.Context().Done():
		return nil, h.stream.Context().Err()
	}
}

func (h *remoteHost) deliver(reply *wire.Reply) {
	if replied, ok := h.waiting.LoadAndDelete(reply.GetId()); ok {
		replied.(chan *wire.Reply) <- reply
	}
}
