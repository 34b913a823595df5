// Package seal encrypts a connection between two holders of one secret, and proves each to the other.
//
// TLS 1.3 does the encrypting, under a throwaway certificate that nobody checks. Each end then sends a MAC of
// that session's exported keying material, which is worthless in any other session, such as the second one of
// somebody in the middle. The caller goes first, so a listener gives a stranger nothing to test guesses against.
package seal

import (
	"context"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/argon2"
)

const (
	protocol = "hmz-anchor/1"
	// patience bounds a whole handshake.
	patience = 10 * time.Second
)

// ErrInvalid reports that the other end holds another secret.
var ErrInvalid = errors.New("invalid token")

// A Key is derived from a token or a ticket, at its first use.
type Key struct{ derived func() []byte }

// NewKey returns the key of a secret. Deriving it is slow on purpose, to slow down guessing.
func NewKey(secret string) Key {
	return Key{sync.OnceValue(func() []byte { return argon2.IDKey([]byte(secret), []byte(protocol), 2, 19<<10, 1, sha256.Size) })}
}

// Meeting returns a name under which two holders of the key can meet at a broker, without showing it the key.
func (k Key) Meeting() string { return hex.EncodeToString(k.mac("meeting", nil)[:16]) }

func (k Key) mac(purpose string, data []byte) []byte {
	mac := hmac.New(sha256.New, k.derived())
	mac.Write(append([]byte(purpose+"\x00"), data...))
	return mac.Sum(nil)
}

var certificate = sync.OnceValues(func() (*tls.Certificate, error) {
	public, private, _ := ed25519.GenerateKey(nil) // the system's randomness cannot fail
	blank := &x509.Certificate{}
	signed, err := x509.CreateCertificate(rand.Reader, blank, blank, public, private)
	return &tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: private}, err
})

func config() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{protocol}, SessionTicketsDisabled: true,
		InsecureSkipVerify: true, //nolint:gosec // the proofs take the certificate's place
		GetCertificate:     func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate() },
	}
}

// Call seals a connection as the end that asks. It closes the connection if it fails.
func (k Key) Call(ctx context.Context, raw net.Conn) (net.Conn, error) {
	return k.shake(ctx, tls.Client(raw, config()), func(c net.Conn, caller, server []byte) error {
		if _, err := c.Write(caller); err != nil {
			return err
		}
		return expect(c, server)
	})
}

// Answer is [Key.Call] for the end that serves.
func (k Key) Answer(ctx context.Context, raw net.Conn) (net.Conn, error) {
	return k.shake(ctx, tls.Server(raw, config()), func(c net.Conn, caller, server []byte) error {
		if err := expect(c, caller); err != nil {
			_, _ = c.Write(make([]byte, len(server))) // a wrong proof tells the caller that it was refused, and not cut off
			return err
		}
		_, err := c.Write(server)
		return err
	})
}

// shake does the TLS handshake, and then has prove exchange the two ends' MACs.
func (k Key) shake(ctx context.Context, c *tls.Conn, prove func(c net.Conn, caller, server []byte) error) (net.Conn, error) {
	k.derived()
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("the other end did not finish the handshake in "+patience.String()))
	defer cancel()
	inTime := context.AfterFunc(ctx, func() { c.NetConn().Close() })
	var session []byte
	err := c.HandshakeContext(ctx)
	if err == nil {
		state := c.ConnectionState()
		session, err = state.ExportKeyingMaterial("EXPORTER-"+protocol, nil, sha256.Size)
	}
	if err == nil {
		err = prove(c, k.mac("caller", session), k.mac("server", session))
	}
	if !inTime() {
		err = context.Cause(ctx)
	}
	if err != nil {
		c.NetConn().Close()
		return nil, err
	}
	return c, nil
}

func expect(r io.Reader, want []byte) error {
	got := make([]byte, len(want))
	if _, err := io.ReadFull(r, got); err != nil {
		return err
	} else if !hmac.Equal(got, want) {
		return ErrInvalid
	}
	return nil
}

// maxUnproven bounds the connections that have not yet proved that they hold the key.
const maxUnproven = 64

// Accept serves each connection that holds the key, until ctx ends and all have been served. It closes the listener.
func (k Key) Accept(ctx context.Context, listener net.Listener, log *slog.Logger, serve func(net.Conn)) {
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	var served sync.WaitGroup
	defer served.Wait()
	var waiting unproven
	k.derived() // which is slow, so do it before the first caller waits
	for {
		raw, err := listener.Accept()
		if ctx.Err() != nil && err != nil || errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			log.Warn("cannot take a connection", "cause", err)
			time.Sleep(time.Second)
			continue
		}
		waiting.add(raw)
		served.Go(func() {
			c, err := k.Answer(ctx, raw)
			waiting.remove(raw)
			if err != nil {
				log.Warn("refused", "from", raw.RemoteAddr(), "cause", err)
				return
			}
			defer c.Close()
			log.Info("connected", "from", raw.RemoteAddr())
			serve(c)
			log.Info("disconnected", "from", raw.RemoteAddr())
		})
	}
}

// unproven lists the connections that are in their handshake. When it is full it drops the oldest, so
// that idle connections cannot lock anybody out.
type unproven struct {
	mu    sync.Mutex
	conns []net.Conn
}

func (s *unproven) add(c net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns = append(s.conns, c)
	if len(s.conns) > maxUnproven {
		s.conns[0].Close()
		s.conns = s.conns[1:]
	}
}

func (s *unproven) remove(c net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns = slices.DeleteFunc(s.conns, func(other net.Conn) bool { return other == c })
}
