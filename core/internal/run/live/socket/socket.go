// Package socket makes Unix sockets that join only processes of one user,
// wherever their folder lies.
package socket

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"
)

// maxPath is the longest address that both Linux and macOS take.
const maxPath = 103

// A Listener accepts connections only from the user who made it.
type Listener struct {
	inner *net.UnixListener
	path  string
	uid   int
}

// Listen makes a socket at path, where nothing may be yet.
func Listen(path string) (*Listener, error) {
	address, release, err := addressOf(path)
	if err != nil {
		return nil, err
	}
	defer release()
	inner, err := net.ListenUnix("unix", &net.UnixAddr{Name: address, Net: "unix"})
	if err != nil {
		return nil, err
	}
	inner.SetUnlinkOnClose(false) // a shortcut may name another folder by then
	l := &Listener{inner, path, os.Geteuid()}
	if err := os.Chmod(path, 0o600); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// Serve gives each of this user's connections a goroutine, until the listener
// is closed. A connection is closed when handle returns.
func (l *Listener) Serve(handle func(net.Conn)) {
	for {
		conn, err := l.inner.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // the process is out of descriptors, which may pass
			time.Sleep(100 * time.Millisecond)
			continue
		}
		go func() {
			defer conn.Close()
			if uid, _, err := peer(conn); err == nil && uid == l.uid {
				handle(conn)
			}
		}()
	}
}

// Close removes the socket.
func (l *Listener) Close() {
	_ = os.Remove(l.path)
	_ = l.inner.Close()
}

// Dial connects to a socket of this user's, and says which process made it.
func Dial(ctx context.Context, path string) (conn net.Conn, pid int, err error) {
	return dial(ctx, path, os.Geteuid())
}

func dial(ctx context.Context, path string, want int) (net.Conn, int, error) {
	address, release, err := addressOf(path)
	if err != nil {
		return nil, 0, err
	}
	defer release()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", address)
	if err != nil {
		return nil, 0, err
	}
	uid, pid, err := peer(conn.(*net.UnixConn))
	if err == nil && uid != want {
		err = fmt.Errorf("%s belongs to another user (uid %d); run hmz as that user", path, uid)
	}
	if err != nil {
		_ = conn.Close()
		return nil, 0, err
	}
	return conn, pid, nil
}

// addressOf returns a name for path that fits in a socket address, good until release.
func addressOf(path string) (address string, release func(), err error) {
	if len(path) <= maxPath {
		return path, func() {}, nil
	}
	dir, release, err := shortcut(filepath.Dir(path))
	return filepath.Join(dir, filepath.Base(path)), release, err
}

func peer(conn *net.UnixConn) (uid, pid int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, 0, err
	}
	unusable := raw.Control(func(fd uintptr) { uid, pid, err = credentials(int(fd)) })
	return uid, pid, errors.Join(unusable, err)
}
