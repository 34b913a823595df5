package rendezvous

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"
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

// wait closes c if it fails.
func (m Meeting) wait(ctx context.Context, c net.Conn, role string) (other introduction, err error) {
	defer context.AfterFunc(ctx, func() { c.Close() })()
	_ = c.SetDeadline(time.Now().Add(longestWait + patience))
	_, _ = fmt.Fprintln(c, greeting, role, m.Name) // a failure shows in the answer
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

// settle returns the way to the other guest, which may be c.
func (m Meeting) settle(ctx context.Context, c net.Conn, role string, other introduction) (net.Conn, error) {
	defer context.AfterFunc(ctx, func() { c.Close() })()
	_ = c.SetDeadline(time.Now().Add(other.punching + patience))
	result, punched := relay, punch(ctx, c.LocalAddr(), role, other)
	if punched != nil {
		result = direct
	}
	_, _ = fmt.Fprintln(c, result) // a failure shows in the answer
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
