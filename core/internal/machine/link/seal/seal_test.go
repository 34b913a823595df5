package seal

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"testing"
)

const secret = "a made-up token of some length"

// echo returns how to dial a listener that repeats what it is told.
func echo(t *testing.T) (dial func() net.Conn) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go NewKey(secret).Accept(t.Context(), listener, slog.New(slog.DiscardHandler), func(c net.Conn) { _, _ = io.Copy(c, c) })
	return func() net.Conn {
		c, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { c.Close() })
		return c
	}
}

type recorded struct {
	net.Conn
	sent bytes.Buffer
}

func (r *recorded) Write(data []byte) (int, error) {
	return io.MultiWriter(&r.sent, r.Conn).Write(data)
}

func TestOnlyTheTokenOpensAndNothingShows(t *testing.T) {
	dial := echo(t)
	if _, err := NewKey("another").Call(t.Context(), dial()); !errors.Is(err, ErrInvalid) {
		t.Errorf("a wrong token gave %v", err)
	}
	wire := &recorded{Conn: dial()}
	c, err := NewKey(secret).Call(t.Context(), wire)
	if err != nil {
		t.Fatal(err)
	}
	got := []byte("plain words")
	_, _ = c.Write(got)
	if _, err := io.ReadFull(c, got); err != nil || bytes.Contains(wire.sent.Bytes(), got) || bytes.Contains(wire.sent.Bytes(), []byte(secret)) {
		t.Errorf("got %v, after sending %q", err, wire.sent.Bytes())
	}
}

func TestAProofHoldsOnlyInItsOwnSessionAndRole(t *testing.T) {
	dial := echo(t)
	for name, onward := range map[string]func(c net.Conn) net.Conn{
		"a proxy that ends TLS":     func(net.Conn) net.Conn { return tls.Client(dial(), config()) },
		"a server that only echoes": func(c net.Conn) net.Conn { return c },
	} {
		near, far := net.Pipe()
		in := tls.Server(far, config())
		out := onward(in)
		go func() {
			if _, err := io.CopyN(out, in, 32); err == nil && out != net.Conn(in) {
				_, _ = io.CopyN(in, out, 32)
			}
		}()
		if _, err := NewKey(secret).Call(t.Context(), near); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestIdleConnectionsMakeRoom(t *testing.T) {
	dial := echo(t)
	oldest := dial()
	for range maxUnproven {
		dial()
	}
	if _, err := NewKey(secret).Call(t.Context(), dial()); err != nil {
		t.Error(err)
	}
	if _, err := oldest.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest got %v", err)
	}
}
