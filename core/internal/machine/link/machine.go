package link

import (
	"context"
	"net"

	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/copies"
	"hmz.local/core/internal/machine/fence/explain"
	"hmz.local/core/internal/machine/fence/proxy"
)

// A Machine is a [machine.Machine] at the far end of a link. Each call asks Connect for the current link.
type Machine struct {
	Life    context.Context //nolint:containedctx // it is for the methods of a folder, which take no context
	Connect func(ctx context.Context) (*Link, error)
}

// ask makes a call that is safe to repeat. If the link is lost during it, ask tries once more on a new link.
func (m Machine) ask(ctx context.Context, request call, reply any) (err error) {
	for range 2 {
		var l *Link
		if l, err = m.Connect(ctx); err != nil {
			return err
		}
		if err = l.ask(ctx, request, reply); err == nil || !l.Lost() {
			break
		}
	}
	return err
}

// begin starts a call that stays open for streaming. Unless reply is nil, it waits for a first reply.
func (m Machine) begin(ctx context.Context, request call, reply any) (*Link, *conn, error) {
	l, err := m.Connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	c, err := l.begin(request)
	if err == nil && reply != nil {
		if err = l.await(ctx, c, reply); err != nil {
			c.Close()
		}
	}
	return l, c, err
}

// IsLocal implements [machine.Machine].
func (Machine) IsLocal() bool { return false }

// Drops implements [machine.Machine] for a link that is never made again.
func (Machine) Drops() int { return 0 }

// Facts implements [machine.Machine].
func (m Machine) Facts(ctx context.Context) (machine.Facts, error) {
	l, err := m.Connect(ctx)
	if err != nil {
		return machine.Facts{}, err
	}
	return l.Facts, nil
}

type privateDirCall struct{ Unused bool }

// PrivateDir implements [machine.Machine]. The folder goes with the link.
func (m Machine) PrivateDir(ctx context.Context) (dir string, err error) {
	err = m.ask(ctx, privateDirCall{}, &dir)
	return dir, err
}

func (privateDirCall) serve(s *server, _ *conn) (any, error) {
	dir, err := s.local.PrivateDir(s.ctx)
	if err == nil {
		s.private.Store(dir, true)
	}
	return dir, err
}

type logCall machine.LogQuery

// ReadLog implements [machine.Machine].
func (m Machine) ReadLog(ctx context.Context, query machine.LogQuery) (part []byte, err error) {
	err = m.ask(ctx, logCall(query), &part)
	return part, err
}

func (c logCall) serve(s *server, _ *conn) (any, error) {
	return s.local.ReadLog(s.ctx, machine.LogQuery(c))
}

type findCall struct{ Program, PathList string }

// Find implements [machine.Machine].
func (m Machine) Find(ctx context.Context, program, pathList string) (path, resolved string, err error) {
	var found [2]string
	err = m.ask(ctx, findCall{program, pathList}, &found)
	return found[0], found[1], err
}

func (c findCall) serve(s *server, _ *conn) (any, error) {
	path, resolved, err := s.local.Find(s.ctx, c.Program, c.PathList)
	return [2]string{path, resolved}, err
}

type fillCopyCall copies.Order

// FillCopy implements [machine.Machine]. It does not repeat the call after a lost link, since the
// caller starts the copy again.
func (m Machine) FillCopy(ctx context.Context, order copies.Order) (result copies.Result, err error) {
	l, err := m.Connect(ctx)
	if err != nil {
		return result, err
	}
	err = l.ask(ctx, fillCopyCall(order), &result)
	return result, err
}

func (order fillCopyCall) serve(s *server, c *conn) (any, error) {
	return s.local.FillCopy(s.untilHangUp(c), copies.Order(order))
}

type changeCopyCall struct {
	Side   string
	Change copies.Change
}

// ChangeCopy implements [machine.Machine].
func (m Machine) ChangeCopy(ctx context.Context, side string, change copies.Change) (changed bool, err error) {
	err = m.ask(ctx, changeCopyCall{side, change}, &changed)
	return changed, err
}

func (call changeCopyCall) serve(s *server, c *conn) (any, error) {
	return s.local.ChangeCopy(s.untilHangUp(c), call.Side, call.Change)
}

type explainCall machine.ExplainQuery

// Explain implements [machine.Machine].
func (m Machine) Explain(ctx context.Context, query machine.ExplainQuery) (findings []explain.Finding, err error) {
	err = m.ask(ctx, explainCall(query), &findings)
	return findings, err
}

func (c explainCall) serve(s *server, _ *conn) (any, error) {
	return s.local.Explain(s.ctx, machine.ExplainQuery(c))
}

// A forwardCall opens a port on the far loopback. For each connection to that port, the far end opens
// a stream back, and sends Address as its first message.
type forwardCall struct{ Address string }

// Forward implements [machine.Machine].
func (m Machine) Forward(ctx context.Context, address string) (far string, err error) {
	l, err := m.Connect(ctx)
	if err != nil {
		return "", err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if far := l.forwards[address]; far != "" {
		return far, nil
	}
	if err := l.ask(ctx, forwardCall{address}, &far); err != nil {
		return "", err
	}
	l.forwards[address] = far
	return far, nil
}

func (f forwardCall) serve(s *server, c *conn) (any, error) {
	listener, err := new(net.ListenConfig).Listen(s.ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	context.AfterFunc(s.ctx, func() { listener.Close() })
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			stream, err := c.Session().OpenStream()
			if err != nil {
				caller.Close()
				return
			}
			back := newConn(stream)
			_ = back.send(f.Address) // if this fails, so does the splice
			go proxy.Splice(s.ctx, caller, back)
		}
	}()
	return listener.Addr().String(), nil
}

// serveForwards connects the streams that the far end opens to local addresses. It refuses any address
// that was not forwarded.
func (l *Link) serveForwards() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	for {
		stream, err := l.session.AcceptStream()
		if err != nil {
			return
		}
		go func() {
			c := newConn(stream)
			defer c.Close()
			var address string
			_ = c.decoder.Decode(&address) // if this fails, the address is "", which is refused below
			l.mu.Lock()
			_, allowed := l.forwards[address]
			l.mu.Unlock()
			if !allowed {
				return
			}
			if near, err := new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
				proxy.Splice(ctx, near, c)
			}
		}()
	}
}
