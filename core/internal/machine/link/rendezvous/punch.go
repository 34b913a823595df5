package rendezvous

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const redial = 100 * time.Millisecond

// sharePort lets the port that the broker saw, and that a NAT has mapped, also dial and listen.
func sharePort(_, _ string, socket syscall.RawConn) (err error) {
	failed := socket.Control(func(fd uintptr) {
		err = cmp.Or(unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEADDR, 1), unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1))
	})
	return cmp.Or(failed, err)
}

// punch dials the other guest while it does the same. It returns nil if neither gets through.
func punch(ctx context.Context, local net.Addr, role string, other introduction) net.Conn {
	if other.punching == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, other.punching)
	defer cancel()
	found := make(chan net.Conn)
	// Of several connections, the server greets on each and the caller answers on one.
	try := func(c net.Conn) {
		keep := context.AfterFunc(ctx, func() { c.Close() })
		if role == server {
			_, _ = fmt.Fprintln(c, other.nonce, server) // a failure shows in the answer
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
