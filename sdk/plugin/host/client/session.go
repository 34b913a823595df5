package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/wire"
)

// InterruptGrace is how long an interrupted turn may take to end before its
// processes are ended for it.
const InterruptGrace = 3 * time.Second

// A Session is one conversation on an adapter. Its turns must not overlap; the
// other methods may be called at any time.
type Session struct {
	adapter *Adapter
	host    Host
	ctx     context.Context // ends when the session closes or breaks
	cancel  context.CancelCauseFunc

	sending sync.Mutex
	stream  wire.Adapter_SessionClient

	outcomes  chan *wire.Outcome
	resumable atomic.Bool
	lastSteer atomic.Uint64
	steering  sync.Map // steer id → chan error
	calls     sync.Map // call id → context.CancelFunc
	processes processTable
	workers   sync.WaitGroup
}

var errClosed = errors.New("the session is closed")

// Open begins a session. It does not wait for the adapter: a conversation that
// cannot be opened fails its first turn.
func (a *Adapter) Open(spec plugin.Spec, host Host) (*Session, error) {
	ctx, cancel := context.WithCancelCause(context.Background())
	stream, err := a.rpc.Session(ctx)
	if err != nil {
		cancel(err)
		return nil, a.broke(err)
	}
	s := &Session{adapter: a, host: host, ctx: ctx, cancel: cancel, stream: stream, outcomes: make(chan *wire.Outcome, 1)}
	s.workers.Go(s.receive)
	s.send(&wire.Order{Order: &wire.Order_Open{Open: encodeSpec(spec)}})
	return s, nil
}

// Turn runs one turn. When ctx ends it interrupts the CLI, or failing that ends
// it, and returns ctx's cause.
func (s *Session) Turn(ctx context.Context, turn plugin.Turn) (plugin.Answer, error) {
	if ctx.Err() != nil {
		return plugin.Answer{}, context.Cause(ctx)
	}
	sent, over, interrupted := make(chan struct{}), make(chan struct{}), make(chan struct{})
	spare := context.AfterFunc(ctx, func() {
		defer close(interrupted)
		s.interrupt(sent, over)
	})
	s.send(&wire.Order{Order: &wire.Order_Turn{Turn: &wire.Turn{Prompt: wire.Text(turn.Prompt), Schema: turn.Schema}}})
	close(sent)

	answer, err := s.awaitOutcome()
	close(over)
	if !spare() {
		<-interrupted // or it could hit the next turn
		if err != nil {
			err = context.Cause(ctx)
		}
	}
	return answer, err
}

func (s *Session) awaitOutcome() (plugin.Answer, error) {
	outcome, ok := <-s.outcomes
	if !ok {
		s.Close() // no CLI may work on after its turn has failed
		return plugin.Answer{}, context.Cause(s.ctx)
	}
	s.resumable.Store(outcome.GetResumable())
	if outcome.GetClosed() {
		s.Close()
	}
	return plugin.Answer{Text: outcome.GetText(), Value: outcome.GetValue()}, outcome.GetFailure().Err()
}

// interrupt asks the adapter to end the turn, and closes the session if it does
// not. Closing also frees a send that a stuck adapter is blocking.
func (s *Session) interrupt(sent, over <-chan struct{}) {
	giveUp := time.AfterFunc(InterruptGrace, func() { s.cancel(errClosed) })
	defer giveUp.Stop()
	<-sent
	s.send(&wire.Order{Order: &wire.Order_Interrupt{Interrupt: &wire.Interrupt{}}})
	<-over
}

// Steer speaks into the running turn.
func (s *Session) Steer(ctx context.Context, text string) error {
	id, steered := s.lastSteer.Add(1), make(chan error, 1)
	s.steering.Store(id, steered)
	defer s.steering.Delete(id)
	s.send(&wire.Order{Order: &wire.Order_Steer{Steer: &wire.Steer{Id: id, Text: wire.Text(text)}}})
	select {
	case err := <-steered:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
}

// Usable reports whether the session can take another turn. It cannot once it
// has closed or all its processes have exited; resume it in a new one.
func (s *Session) Usable() bool {
	return s.ctx.Err() == nil && !s.adapter.Exited() && !s.processes.allExited()
}

// Resumable reports what a [plugin.Resumer] said after its last turn. It is false for any other session.
func (s *Session) Resumable() bool { return s.resumable.Load() }

// Close ends the session and waits until its processes are gone.
func (s *Session) Close() {
	s.cancel(errClosed)
	s.workers.Wait()
}

// send reports no error: a broken stream fails receive as well, with the reason.
func (s *Session) send(order *wire.Order) {
	s.sending.Lock()
	defer s.sending.Unlock()
	_ = s.stream.Send(order)
}

func (s *Session) receive() {
	defer close(s.outcomes)
	var joiner wire.Joiner
	var events []plugin.Event
	flush := func() {
		if len(events) > 0 {
			s.host.Emit(events)
			clear(events)
			events = events[:0]
		}
	}
	for {
		batch, err := s.stream.Recv()
		if err != nil {
			if s.ctx.Err() == nil {
				s.cancel(s.adapter.broke(err))
			}
			return
		}
		for _, report := range batch.GetReports() {
			if piece := report.GetPiece(); piece != nil {
				if !joiner.Add(piece) {
					s.cancel(failure.New(failure.Adapter, "adapter %s sent a text of more than %d MiB", s.adapter.path, wire.MaxMessage>>20))
					return
				}
				continue
			}
			joiner.Complete(report)
			if event := report.GetEvent(); event != nil {
				events = append(events, plugin.Event{Kind: plugin.EventKind(event.GetKind()), Text: event.GetText(), Whose: event.GetWhose()})
				continue
			}
			flush()
			s.obey(report)
		}
		flush()
	}
}

func (s *Session) obey(report *wire.Report) {
	switch report := report.GetReport().(type) {
	case *wire.Report_Identity:
		s.host.Identify(report.Identity)
	case *wire.Report_Spent:
		s.host.Spend(decodeSpent(report.Spent))
	case *wire.Report_Quota:
		s.host.Quota(decodeQuota(report.Quota))
	case *wire.Report_Outcome:
		select {
		case s.outcomes <- report.Outcome:
		default:
			s.cancel(failure.New(failure.Adapter, "adapter %s ended a turn that nobody began", s.adapter.path))
		}
	case *wire.Report_Steered:
		if steered, ok := s.steering.LoadAndDelete(report.Steered.GetId()); ok {
			steered.(chan error) <- report.Steered.GetFailure().Err()
		}
	case *wire.Report_Call:
		s.answer(report.Call)
	case *wire.Report_Withdraw:
		if cancel, ok := s.calls.Load(report.Withdraw); ok {
			cancel.(context.CancelFunc)()
		}
	case *wire.Report_Stop:
		s.processes.stop(report.Stop)
	}
}

func (s *Session) answer(call *wire.Call) {
	ctx, cancel := context.WithCancel(s.ctx)
	s.calls.Store(call.GetId(), cancel)
	s.workers.Go(func() {
		defer cancel()
		defer s.calls.Delete(call.GetId())
		reply := &wire.Reply{Id: call.GetId()}
		reply.Failure = wire.NewFailure(s.perform(ctx, call, reply))
		s.send(&wire.Order{Order: &wire.Order_Reply{Reply: reply}})
	})
}

func (s *Session) perform(ctx context.Context, call *wire.Call, reply *wire.Reply) (err error) {
	switch asked := call.GetCall().(type) {
	case *wire.Call_Start:
		return s.startProcess(ctx, call.GetId(), plugin.Command{Args: asked.Start.GetArgs(), Env: asked.Start.GetEnv(), Output: asked.Start.GetOutput(), Shared: asked.Start.GetShared()})
	case *wire.Call_Ask:
		answer, err := s.host.Ask(ctx, plugin.Question{Text: asked.Ask.GetText(), Options: asked.Ask.GetOptions()})
		reply.Answer = wire.Text(answer)
		return err
	case *wire.Call_Hook:
		verdict, err := s.host.Hook(ctx, decodeHook(asked.Hook))
		reply.Block, reply.Answer = verdict.Block, wire.Text(verdict.Reason)
		return err
	case *wire.Call_Ready:
		return s.host.Ready(ctx)
	case *wire.Call_ReadLog:
		reply.Data, err = s.host.ReadLog(asked.ReadLog.GetPattern(), asked.ReadLog.GetOffset())
		return err
	case *wire.Call_WriteScratch:
		reply.Answer, err = s.host.WriteScratch(asked.WriteScratch.GetName(), asked.WriteScratch.GetContent())
		return err
	default:
		return failure.New(failure.Unsupported, "the adapter needs something that this hmz cannot do; update hmz")
	}
}

// startProcess starts a CLI for the adapter and joins its streams to a Pipe.
// The process ends with the session.
func (s *Session) startProcess(ctx context.Context, id uint64, command plugin.Command) error {
	pipe, err := s.adapter.rpc.Pipe(s.ctx)
	if err != nil {
		return err
	}
	process, err := s.host.Start(ctx, command)
	if err != nil {
		return errors.Join(err, pipe.CloseSend())
	}
	s.processes.add(id, process)
	s.workers.Go(func() { feedInput(pipe, process) })
	s.workers.Go(func() {
		defer context.AfterFunc(s.ctx, process.Stop)()
		sendOutput(pipe, id, process)
		process.Close()
		s.processes.remove(id)
	})
	return nil
}

// sendOutput returns once the process has ended. It reads on when the adapter
// is gone, so that a CLI on its way out never blocks on a full pipe.
func sendOutput(pipe wire.Adapter_PipeClient, id uint64, process Process) {
	_ = pipe.Send(&wire.Output{Output: &wire.Output_Process{Process: id}})
	buffer := make([]byte, 64<<10)
	var readErr error
	for readErr == nil {
		var n int
		n, readErr = process.Read(buffer)
		if n > 0 {
			_ = pipe.Send(&wire.Output{Output: &wire.Output_Data{Data: bytes.Clone(buffer[:n])}})
		}
	}
	if !errors.Is(readErr, io.EOF) {
		// With no Exit, the adapter sees that the output is not whole.
		_ = pipe.CloseSend()
		process.Stop()
		<-process.Done()
		return
	}
	<-process.Done()
	exit := process.Exit()
	_ = pipe.Send(&wire.Output{Output: &wire.Output_Exit{Exit: &wire.Exit{Status: int32(exit.Status), Stderr: wire.Text(exit.Stderr)}}})
}

// feedInput drops what a process no longer takes; its exit tells the adapter why.
func feedInput(pipe wire.Adapter_PipeClient, process Process) {
	for {
		input, err := pipe.Recv()
		if err != nil {
			return
		}
		if len(input.GetData()) > 0 {
			_, _ = process.Write(input.GetData())
		}
		if input.GetClose() {
			_ = process.CloseInput()
		}
	}
}

// A processTable holds a session's processes by the call that started them.
type processTable struct {
	mu   sync.Mutex
	byID map[uint64]Process // nil until the first one starts
}

func (t *processTable) add(id uint64, process Process) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byID == nil {
		t.byID = map[uint64]Process{}
	}
	t.byID[id] = process
}

func (t *processTable) remove(id uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byID, id)
}

func (t *processTable) stop(id uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if process, ok := t.byID[id]; ok {
		process.Stop()
	}
}

// allExited reports whether there have been processes and none is left.
func (t *processTable) allExited() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, process := range t.byID {
		select {
		case <-process.Done():
		default:
			return false
		}
	}
	return t.byID != nil
}
