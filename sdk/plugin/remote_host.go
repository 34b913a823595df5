package plugin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/wire"
)

// maxBatch bounds the reports that wait for the host; past it, the adapter waits.
const maxBatch = 256

// A remoteHost is the [Host] at the other end of a session's stream.
type remoteHost struct {
	server  *server
	stream  wire.Adapter_SessionServer
	reports chan *wire.Report
	waiting sync.Map // call id → chan *wire.Reply

	joinsPieces bool
}

func newRemoteHost(s *server, stream wire.Adapter_SessionServer, joinsPieces bool) *remoteHost {
	host := &remoteHost{server: s, stream: stream, reports: make(chan *wire.Report, maxBatch), joinsPieces: joinsPieces}
	go host.sendReports()
	return host
}

// sendReports sends whatever has gathered while the last batch was on its way,
// so a lone event leaves at once and a flood goes in few messages. A batch ends
// early at a long text, so that large events do not pile up in one message.
func (h *remoteHost) sendReports() {
	for {
		var batch []*wire.Report
		for text := 0; len(batch) == 0 || len(h.reports) > 0 && len(batch) < maxBatch && text < wire.PieceSize; {
			select {
			case report := <-h.reports:
				batch = append(batch, report)
				text += len(report.GetEvent().GetText()) + len(report.GetOutcome().GetText())
			case <-h.stream.Context().Done():
				return
			}
		}
		if h.send(batch) != nil {
			return // gRPC has ended the stream, and with it the context
		}
	}
}

// send sends a batch, in which only the last report can have a long text.
func (h *remoteHost) send(batch []*wire.Report) error {
	last := len(batch) - 1
	long := batch[last]
	for h.joinsPieces {
		piece := long.TakePiece()
		if piece == nil {
			break
		}
		if err := h.stream.Send(&wire.Reports{Reports: append(batch[:last:last], &wire.Report{Report: &wire.Report_Piece{Piece: piece}})}); err != nil {
			return err
		}
		batch, last = batch[last:], 0
	}
	return h.stream.Send(&wire.Reports{Reports: batch})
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

// Pipe hands a process's streams to the Start that waits for them.
func (s *server) Pipe(stream wire.Adapter_PipeServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	piped, ok := s.starting.Load(first.GetProcess())
	if !ok {
		return errors.New("nobody waits for this process")
	}
	started := &process{stream: stream, ended: make(chan struct{})}
	piped.(chan *process) <- started
	select {
	case <-started.ended:
	case <-stream.Context().Done():
	}
	return nil
}

// A process is the [Process] at the other end of a Pipe.
type process struct {
	stream wire.Adapter_PipeServer
	stop   func()
	ended  chan struct{} // closed once err is set

	writing sync.Mutex

	reading sync.Mutex // guards the fields below
	unread  []byte
	exit    Exit
	err     error
}

func (p *process) Read(buffer []byte) (int, error) {
	p.reading.Lock()
	defer p.reading.Unlock()
	for len(p.unread) == 0 {
		if p.err != nil {
			return 0, p.err
		}
		p.receive()
	}
	n := copy(buffer, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

func (p *process) receive() {
	output, err := p.stream.Recv()
	switch exit := output.GetExit(); {
	case err != nil:
		// Not wrapped: an io.EOF here is no clean end of the output.
		p.err = fmt.Errorf("the CLI's output was cut off: %s", err.Error())
		p.exit = Exit{Status: -1, Stderr: p.err.Error()}
	case exit != nil:
		p.err, p.exit = io.EOF, Exit{Status: int(exit.GetStatus()), Stderr: exit.GetStderr()}
	default:
		p.unread = output.GetData()
		return
	}
	close(p.ended)
}

func (p *process) Write(data []byte) (int, error) {
	// gRPC may read a message after Send has returned, and data is the caller's.
	if err := p.send(&wire.Input{Data: bytes.Clone(data)}); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (p *process) CloseInput() error { return p.send(&wire.Input{Close: true}) }

func (p *process) send(input *wire.Input) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	select {
	case <-p.ended:
		return io.ErrClosedPipe
	default:
		return p.stream.Send(input)
	}
}

func (p *process) Stop() { p.stop() }

func (p *process) Wait() Exit {
	_, _ = io.Copy(io.Discard, p) // a read error is in exit too
	<-p.ended
	return p.exit
}
