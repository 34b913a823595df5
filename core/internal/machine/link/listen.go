package link

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"time"

	"hmz.local/core/internal/machine/link/seal"
	"hmz.local/sdk/plugin/failure"
)

// listening is followed, on a listener's standard output, by its address.
const listening = "listening on "

// Listen announces a listener, and serves each connection that holds the token until ctx ends.
func Listen(ctx context.Context, listener net.Listener, token seal.Key, exports []Export, out io.Writer, log *slog.Logger) {
	_, _ = fmt.Fprintf(out, "%s%s%s\n", marker, listening, listener.Addr()) // nobody need be reading
	token.Accept(ctx, listener, log, func(c net.Conn) {
		if err := Serve(ctx, c, exports...); err != nil {
			log.Error("cannot serve", "from", c.RemoteAddr(), "cause", err)
		}
	})
}

// A Dialer connects to a listener.
type Dialer func(ctx context.Context) (net.Conn, error)

// TCP returns a dialer for HOST:PORT.
func TCP(address string) Dialer {
	return func(ctx context.Context) (net.Conn, error) {
		return (&net.Dialer{Timeout: 30 * time.Second}).DialContext(ctx, "tcp", address)
	}
}

// Call links to a far hmz that is in [Listen].
func Call(ctx context.Context, dialer Dialer, token seal.Key, name string) (*Link, error) {
	stream, err := dialer.seal(ctx, token)
	var l *Link
	if err == nil {
		l, err = open(ctx, stream, name, rand.Text(), func() string { return "" })
	}
	_, named := errors.AsType[*failure.Error](err)
	switch {
	case err == nil:
		return l, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case named:
		return nil, fmt.Errorf("%s: %w", name, err)
	case errors.Is(err, seal.ErrInvalid):
		return nil, failure.New(failure.Denied, "%s: %v; set HUMANIZE_TOKEN to the one that it serves with", name, err)
	}
	return nil, failure.New(failure.Dropped, "cannot reach %s: %v", name, err)
}

// A bufferedConn is a connection whose reads go through a buffer that may already hold its next bytes.
type bufferedConn struct {
	io.Reader
	io.WriteCloser
}

// seal connects, proves the token, and reads past the far end's announcement.
func (dialer Dialer) seal(ctx context.Context, token seal.Key) (io.ReadWriteCloser, error) {
	c, err := dialer(ctx)
	if err == nil {
		c, err = token.Call(ctx, c)
	}
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { c.Close() })()
	_ = c.SetReadDeadline(time.Now().Add(patience))
	in := bufio.NewReaderSize(c, 64<<10)
	if _, err := in.Discard(len(serving) + 2); err != nil {
		c.Close()
		return nil, fmt.Errorf("it took the token and did not serve; see its log: %w", err)
	}
	return bufferedConn{in, c}, c.SetReadDeadline(never)
}

// callListener gives a new token to the listener that the transport has started, and connects to it at
// host. The listener lasts as long as the transport's input, which closing the result closes.
func (t *transport) callListener(ctx context.Context, host string) (io.ReadWriteCloser, error) {
	token := rand.Text()
	if _, err := fmt.Fprintln(t, token); err != nil {
		return nil, err
	}
	address, err := t.readMarked()
	if err != nil {
		return nil, err
	}
	_, port, err := net.SplitHostPort(strings.TrimPrefix(address, listening))
	if err != nil {
		return nil, err
	}
	stream, err := TCP(net.JoinHostPort(host, port)).seal(ctx, seal.NewKey(token))
	if err != nil {
		return nil, failure.New(failure.Dropped, "%v; open its ports to this machine, or write via: srun", err)
	}
	return sideConn{stream, t}, nil
}

// A sideConn is a connection to a listener, with the transport that keeps that listener alive.
type sideConn struct {
	io.ReadWriteCloser
	transport *transport
}

func (b sideConn) Close() error { return errors.Join(b.ReadWriteCloser.Close(), b.transport.Close()) }
