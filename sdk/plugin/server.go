package plugin

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"

	goplugin "github.com/hashicorp/go-plugin"

	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/wire"
)

// A server is the adapter's side of the wire.
type server struct {
	wire.UnimplementedAdapterServer
	goplugin.NetRPCUnsupportedPlugin

	name   string
	open   OpenFunc
	tracer Tracer              // or nil
	keys   func(Survey) KeyUse // or nil

	lastCall atomic.Uint64
	starting sync.Map // call id → chan *process, until its Pipe arrives
}

// Session obeys the host's orders for one conversation. It never blocks on the
// adapter's code, so an interrupt always gets through.
func (s *server) Session(stream wire.Adapter_SessionServer) error {
	ctx := stream.Context()
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	if first.GetOpen() == nil {
		return errors.New("a session must start with Open")
	}
	served := &servedSession{server: s, host: newRemoteHost(s, stream, first.GetOpen().GetJoinsPieces()), spec: decodeSpec(first.GetOpen())}
	interrupt := func() {}
	for {
		order, err := stream.Recv()
		if err != nil {
			interrupt()
			return nil //nolint:nilerr // cancelling is how the host closes a session
		}
		switch order := order.GetOrder().(type) {
		case *wire.Order_Turn:
			interrupt = served.startTurn(ctx, order.Turn)
		case *wire.Order_Interrupt:
			interrupt()
		case *wire.Order_Steer:
			go served.answerSteer(ctx, order.Steer)
		case *wire.Order_Reply:
			served.host.deliver(order.Reply)
		}
	}
}

// contain, when deferred, turns a panic into an error, so that one conversation's bug does not end the others in this process.
func (s *server) contain(err *error) {
	if cause := recover(); cause != nil {
		*err = s.panicked(cause)
	}
}

func (s *server) panicked(cause any) error {
	return failure.New(failure.Adapter, "%s%s panicked: %v\n%s", BinaryPrefix, s.name, cause, debug.Stack())
}

// A servedSession ties the adapter's Session to its stream.
type servedSession struct {
	server *server
	host   *remoteHost
	spec   Spec

	mu      sync.Mutex
	session Session // nil until the first turn has opened it
}

func (s *servedSession) startTurn(sessionCtx context.Context, turn *wire.Turn) (interrupt func()) {
	turnCtx, cancel := context.WithCancel(sessionCtx)
	go func() {
		outcome := s.takeTurn(sessionCtx, turnCtx, Turn{Prompt: turn.GetPrompt(), Schema: turn.GetSchema()})
		cancel()
		s.host.report(&wire.Report{Report: &wire.Report_Outcome{Outcome: outcome}})
	}()
	return cancel
}

func (s *servedSession) takeTurn(sessionCtx, turnCtx context.Context, turn Turn) (outcome *wire.Outcome) {
	defer func() {
		if cause := recover(); cause != nil { // the session's state is in doubt, so it also closes
			outcome = &wire.Outcome{Failure: wire.NewFailure(s.server.panicked(cause)), Closed: true}
		}
	}()
	session := s.current()
	if session == nil {
		var err error
		if session, err = s.open(sessionCtx, turnCtx); err != nil {
			return &wire.Outcome{Failure: wire.NewFailure(err), Closed: true}
		}
	}
	answer, err := session.Turn(turnCtx, turn)
	resumer, says := session.(Resumer)
	resumable := says && resumer.Resumable()
	if err != nil {
		return &wire.Outcome{Failure: wire.NewFailure(err), Resumable: resumable}
	}
	return &wire.Outcome{Text: wire.Text(answer.Text), Value: answer.Value, Resumable: resumable}
}

// open gives the adapter a context that lasts for the session, unless the turn
// is interrupted while it is still opening.
func (s *servedSession) open(sessionCtx, turnCtx context.Context) (Session, error) {
	ctx, cancel := context.WithCancel(sessionCtx)
	detach := context.AfterFunc(turnCtx, cancel)
	session, err := s.server.open(ctx, s.host, s.spec)
	if !detach() && err == nil {
		err = ctx.Err()
	}
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session = session
	return session, nil
}

func (s *servedSession) current() Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.session
}

func (s *servedSession) answerSteer(ctx context.Context, steer *wire.Steer) {
	steered := &wire.Steered{Id: steer.GetId(), Failure: wire.NewFailure(s.steer(ctx, steer.GetText()))}
	s.host.report(&wire.Report{Report: &wire.Report_Steered{Steered: steered}})
}

func (s *servedSession) steer(ctx context.Context, text string) (err error) {
	defer s.server.contain(&err)
	switch session := s.current().(type) {
	case nil:
		return errors.New("no turn is running")
	case Steerer:
		return session.Steer(ctx, text)
	}
	return failure.New(failure.Unsupported, "%s cannot be steered", s.server.name)
}

// spansPerBatch keeps a batch under 2 MiB, and the cost of a message small beside its spans.
const spansPerBatch = 256

// Trace sends one conversation's spans in batches.
func (s *server) Trace(logs *wire.Logs, stream wire.Adapter_TraceServer) error {
	batch := &wire.Spans{}
	skipped, err := s.trace(logs, func(span Span) {
		batch.Spans = append(batch.Spans, encodeSpan(span))
		if len(batch.Spans) == spansPerBatch {
			_ = stream.Send(batch) // if the host has gone, the last Send says so
			batch = &wire.Spans{}
		}
	})
	batch.Skipped, batch.Failure = int64(skipped), wire.NewFailure(err)
	return stream.Send(batch)
}

func (s *server) trace(logs *wire.Logs, each func(Span)) (_ int, err error) {
	defer s.contain(&err)
	if s.tracer == nil {
		return 0, failure.New(failure.Unsupported, "%s has no tracer", s.name)
	}
	root, err := os.OpenRoot(logs.GetDir()) // no link leads out of it
	if errors.Is(err, fs.ErrNotExist) {
		return 0, failure.New(failure.NotFound, "there are no logs in %s", logs.GetDir())
	} else if err != nil {
		return 0, err
	}
	defer root.Close()
	return s.tracer.Run(root.FS(), logs.GetId(), each)
}

func encodeSpan(span Span) *wire.Span {
	encoded := &wire.Span{
		Kind: string(span.Kind), Name: wire.Text(span.Name), Start: span.Start.UnixMicro(), End: span.End.UnixMicro(),
		Whose: wire.Text(span.Whose), Text: wire.Text(span.Text), Failed: span.Failed,
	}
	if span.Usage != nil {
		encoded.Usage = encodeUsage(*span.Usage)
	}
	return encoded
}
