package link

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/sdk/plugin/failure"
)

var longAgo, never = time.Unix(1, 0), time.Time{}

// A Link is one connection to a far hmz.
type Link struct {
	Facts   machine.Facts
	Fence   fence.Means
	Exports []Export // with none, file requests go anywhere
	Host    string
	PID     int

	session *yamux.Session
	said    func() string // the transport's last words
	starts  atomic.Int64

	mu       sync.Mutex
	forwards map[string]string // far addresses, by near ones
}

// open makes a link of a stream whose far end has said that it is serving.
func open(ctx context.Context, stream io.ReadWriteCloser, name, key string, said func() string) (*Link, error) {
	session, err := yamux.Client(stream, sessionConfig())
	if err != nil {
		return nil, err
	}
	l := &Link{Facts: machine.Facts{Name: name}, session: session, said: said, forwards: map[string]string{}}
	var greeted greeting
	if err := l.ask(ctx, hello{protocol, key}, &greeted); err != nil {
		session.Close()
		return nil, err
	}
	greeted.Facts.Name = name
	l.Facts, l.Fence, l.Exports, l.Host, l.PID = greeted.Facts, greeted.Fence, greeted.Exports, greeted.Host, greeted.PID
	go l.serveForwards()
	return l, nil
}

// Lost reports whether the link has ended.
func (l *Link) Lost() bool { return l.session.IsClosed() }

// Close ends the link, and gives its far end a moment to end all that it started.
func (l *Link) Close() error { return l.session.Close() }

// Machine returns the machine for as long as this link lasts.
func (l *Link) Machine(ctx context.Context) Machine {
	return Machine{Life: ctx, Connect: func(context.Context) (*Link, error) { return l, nil }}
}

func (l *Link) begin(request call) (*conn, error) {
	stream, err := l.session.OpenStream()
	if err != nil {
		return nil, l.blame(err)
	}
	c := newConn(stream)
	return c, l.blame(c.send(&request))
}

func (l *Link) ask(ctx context.Context, request call, reply any) error {
	c, err := l.begin(request)
	if err != nil {
		return err
	}
	defer c.Close()
	return l.await(ctx, c, reply)
}

func (l *Link) await(ctx context.Context, c *conn, reply any) error {
	inTime := context.AfterFunc(ctx, func() { _ = c.SetReadDeadline(longAgo) })
	err := c.await(reply)
	if !inTime() {
		_ = c.SetReadDeadline(never)
		return context.Cause(ctx)
	}
	return l.blame(err)
}

// blame takes any error but the far end's own for the end of the link.
func (l *Link) blame(err error) error {
	if _, far := errors.AsType[farError](err); far || err == nil {
		return err
	}
	l.session.Close()
	return failure.New(failure.Dropped, "%s", strings.TrimSuffix("the link to "+l.Facts.Name+" was lost: "+l.said(), ": "))
}
