package link

import (
	"context"
	"net"

	"hmz.local/core/internal/machine/fence/proxy"
)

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
	if far = l.forwards[address]; far == "" {
		if err = l.ask(ctx, forwardCall{address}, &far); err == nil {
			l.forwards[address] = far
		}
	}
	return far, err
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
			_ = c.decoder.Decode(&address) // "" has not been forwarded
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
