package rendezvous

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var errAlone = errors.New("nobody came in " + longestWait.String() + "; check that `serve --peer` runs, with the same ticket")

// A Meeting is a name at a broker.
type Meeting struct {
	Broker, Name string
	Log          *slog.Logger
}

// Call returns a connection to whoever listens at the meeting.
func (m Meeting) Call(ctx context.Context) (net.Conn, error) {
	c, err := m.dial(ctx)
	if err != nil {
		return nil, err
	}
	other, err := m.wait(ctx, c, caller)
	if err != nil {
		return nil, err
	}
	return m.settle(ctx, c, caller, other)
}

func (m Meeting) dial(ctx context.Context) (net.Conn, error) {
	return (&net.Dialer{Timeout: 30 * time.Second, Control: sharePort}).DialContext(ctx, "tcp", m.Broker)
}

// wait joins the meeting, and waits for the broker to introduce the other guest. It closes c if it fails.
func (m Meeting) wait(ctx context.Context, c net.Conn, role string) (other introduction, err error) {
	defer context.AfterFunc(ctx, func() { c.Close() })()
	_ = c.SetDeadline(time.Now().Add(longestWait + patience))
	_, _ = fmt.Fprintln(c, greeting, role, m.Name) // if this fails, so does the read below
	line, err := readLine(c)
	switch {
	case err != nil:
		err = fmt.Errorf("the broker gave no answer: %w", err)
	case line == alone:
		err = errAlone
	case line == full:
		err = errors.New("the broker is full; try again later")
	default:
		other, err = parseIntroduction(line)
	}
	if err != nil {
		c.Close()
	}
	return other, err
}

// settle tries to reach the other guest directly. It returns that connection if both got through, and
// otherwise c, on which the broker relays.
func (m Meeting) settle(ctx context.Context, c net.Conn, role string, other introduction) (net.Conn, error) {
	defer context.AfterFunc(ctx, func() { c.Close() })()
	_ = c.SetDeadline(time.Now().Add(other.punching + patience))
	punched := punch(ctx, c.LocalAddr(), role, other)
	result := relay
	if punched != nil {
		result = direct
	}
	_, _ = fmt.Fprintln(c, result) // if this fails, so does the read below
	way, err := readLine(c)
	kept, spare := c, punched
	if way == direct && punched != nil {
		kept, spare = punched, c
	}
	if spare != nil {
		spare.Close()
	}
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("the other end left the meeting: %w", err)
	}
	m.Log.Info("met", "peer", other.address, "way", way)
	return kept, kept.SetDeadline(time.Time{})
}

// Listen waits at the meeting for one caller after another. Only the first failure to reach the broker is an error.
func (m Meeting) Listen(ctx context.Context) (net.Listener, error) {
	c, err := m.dial(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	l := &listener{address: c.RemoteAddr(), callers: make(chan net.Conn), closed: ctx.Done(), cancel: cancel}
	go m.attend(ctx, c, l.callers)
	return l, nil
}

// mostSettling bounds the callers that are being tried directly.
const mostSettling = 32

// attend waits at the meeting again and again, and sends each caller's connection to callers.
func (m Meeting) attend(ctx context.Context, c net.Conn, callers chan<- net.Conn) {
	settling := make(chan struct{}, mostSettling)
	hand := func(c net.Conn, other introduction) {
		defer func() { <-settling }()
		if c, err := m.settle(ctx, c, server, other); err == nil {
			select {
			case callers <- c:
			case <-ctx.Done():
				c.Close()
			}
		}
	}
	var err error
	for pause := time.Duration(0); ctx.Err() == nil; c, err = m.dial(ctx) {
		var other introduction
		if err == nil {
			other, err = m.wait(ctx, c, server)
		}
		switch {
		case err == nil:
			settling <- struct{}{}
			go hand(c, other)
			pause = 0
		case errors.Is(err, errAlone) || ctx.Err() != nil:
			pause = time.Second / 10
		default:
			pause = min(2*pause+time.Second/4, 30*time.Second)
			m.Log.Warn("lost the broker", "cause", err, "pause", pause)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	if err == nil {
		c.Close()
	}
}

type listener struct {
	address net.Addr
	callers chan net.Conn
	closed  <-chan struct{}
	cancel  func()
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.callers:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Addr() net.Addr { return l.address }

func (l *listener) Close() error {
	l.cancel()
	return nil
}

const redial = 100 * time.Millisecond

// sharePort lets several sockets use one port. Only the port that the broker saw is mapped by a NAT,
// so punching must dial and listen on it.
func sharePort(_, _ string, socket syscall.RawConn) (err error) {
	failed := socket.Control(func(fd uintptr) {
		err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
		if err == nil {
			err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1)
		}
	})
	return cmp.Or(failed, err)
}

// punch dials the other guest while that guest dials back, which opens a way through most NATs. It
// returns nil if neither gets through.
func punch(ctx context.Context, local net.Addr, role string, other introduction) net.Conn {
	if other.punching == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, other.punching)
	defer cancel()
	found := make(chan net.Conn)
	// Several connections may come up. The server greets on each, and the caller chooses one by answering on it.
	try := func(c net.Conn) {
		keep := context.AfterFunc(ctx, func() { c.Close() })
		if role == server {
			_, _ = fmt.Fprintln(c, other.nonce, server) // if this fails, so does the read below
		}
		if line, _ := readLine(c); keep() && line == other.nonce+" "+opposite(role) {
			select {
			case found <- c:
				return
			case <-ctx.Done():
			}
		}
		c.Close()
	}
	if listener, err := (&net.ListenConfig{Control: sharePort}).Listen(ctx, "tcp", local.String()); err == nil {
		defer listener.Close()
		go func() {
			for c, err := listener.Accept(); err == nil; c, err = listener.Accept() {
				if addressOf(c).Addr() == other.address.Addr() {
					try(c)
				} else {
					c.Close()
				}
			}
		}()
	}
	go func() {
		for dialer := (net.Dialer{LocalAddr: local, Control: sharePort}); ctx.Err() == nil; time.Sleep(redial) {
			if c, err := dialer.DialContext(ctx, "tcp", other.address.String()); err == nil {
				try(c)
			}
		}
	}()
	select {
	case c := <-found:
		if role == caller {
			_, _ = fmt.Fprintln(c, other.nonce, caller) // if it is lost, the server asks for the relay
		}
		return c
	case <-ctx.Done():
		return nil
	}
}

func opposite(role string) string {
	if role == caller {
		return server
	}
	return caller
}
