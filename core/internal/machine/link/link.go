package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/filelock"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/sdk/plugin/failure"
)

var longAgo, never = time.Unix(1, 0), time.Time{}

// A Link is one connection to a far hmz.
type Link struct {
	greeting

	session *yamux.Session
	said    func() string // returns the end of what the transport wrote to stderr
	starts  atomic.Int64

	mu       sync.Mutex
	forwards map[string]string // for each forwarded local address, the address at the far end
}

// open makes a link over a stream whose far end has announced that it is serving.
func open(ctx context.Context, stream io.ReadWriteCloser, name, key string, said func() string) (*Link, error) {
	session, err := yamux.Client(stream, sessionConfig())
	if err != nil {
		return nil, err
	}
	l := &Link{session: session, said: said, forwards: map[string]string{}}
	l.Facts.Name = name // for the error, if hello fails
	var greeted greeting
	if err := l.ask(ctx, hello{protocol, key}, &greeted); err != nil {
		session.Close()
		return nil, err
	}
	greeted.Facts.Name = name
	l.greeting = greeted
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
		return nil, l.explainError(err)
	}
	c := newConn(stream)
	return c, l.explainError(c.send(&request))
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
	return l.explainError(err)
}

// explainError returns an error of the far end as it is. Any other error means that the link has failed, so
// explain closes the link and returns a [failure.Dropped].
func (l *Link) explainError(err error) error {
	if _, far := errors.AsType[farError](err); far || err == nil {
		return err
	}
	l.session.Close()
	return failure.New(failure.Dropped, "%s", strings.TrimSuffix("the link to "+l.Facts.Name+" was lost: "+l.said(), ": "))
}

// hello is the first call on a link.
type hello struct {
	Protocol int
	Key      string // a link that replaces a lost one has the same key
}

// A greeting describes the far end, in answer to hello.
type greeting struct {
	Facts   machine.Facts
	Fence   fence.Features
	Exports []Export // if there are none, file requests may touch any path
	Host    string
	PID     int
}

// servers holds this process's servers, by the keys of their links. A listener runs several at once.
var servers sync.Map

func (h hello) serve(s *server, _ *conn) (any, error) {
	if h.Protocol != protocol {
		return nil, fmt.Errorf("its hmz speaks protocol %d, and this one %d; build both from the same source", protocol, h.Protocol)
	}
	facts, err := s.local.Facts(s.ctx)
	if err != nil {
		return nil, err
	}
	if earlier, found := servers.Swap(h.Key, s); found && earlier != s {
		earlier.(*server).stop()
	}
	context.AfterFunc(s.ctx, func() { servers.CompareAndDelete(h.Key, s) })
	if s.local.Held, err = takeOver(s.ctx, h.Key); err != nil {
		return nil, err
	}
	facts.Env = slices.DeleteFunc(facts.Env, isOfSSH)
	facts.Homes = filepath.Join(facts.Store, homesFolder, h.Key)
	host, _ := os.Hostname() // the name is only for display, so "" will do
	return greeting{Facts: facts, Fence: fence.Probe(), Exports: s.exports, Host: host, PID: os.Getpid()}, nil
}

// isOfSSH reports whether a variable was set by the link's own ssh connection. Commands must not inherit those: with
// them bash reads ~/.bashrc before each command, and a forwarded ssh-agent signs for anyone.
func isOfSSH(variable string) bool {
	return strings.HasPrefix(variable, "SSH_") || strings.HasPrefix(variable, "SSH2_")
}

// homesFolder holds, in a store, the homes of CLIs that run under an account.
const homesFolder = "homes"

// takeOver locks the file that claims a key, and writes this process's id in it. The server of an earlier link may
// still hold the lock, if it has not noticed that its link is lost. takeOver then stops that server, and waits until
// all its processes, which inherit the file, have ended.
func takeOver(ctx context.Context, key string) (*os.File, error) {
	dir, err := paths.Machine()
	if err != nil {
		return nil, err
	} else if !paths.IsName(key) {
		return nil, fmt.Errorf("%q cannot name a link", key)
	}
	name := filepath.Join(dir, claimName(key))
	signalled := false
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		held, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		if filelock.Try(held, filelock.Exclusive) == nil {
			// The last holder may have unlinked the file since it was opened.
			opened, _ := held.Stat()
			if named, _ := os.Stat(name); os.SameFile(opened, named) {
				return held, os.WriteFile(name, []byte(strconv.Itoa(os.Getpid())), 0o600)
			}
		} else if !signalled {
			text, _ := io.ReadAll(held)
			if pid, _ := strconv.Atoi(string(text)); pid > 1 && pid != os.Getpid() {
				_ = syscall.Kill(pid, syscall.SIGTERM) // it may have ended already
				signalled = true
			}
		}
		held.Close()
	}
	return nil, ctx.Err()
}

func claimName(key string) string { return ".anchor." + key + ".lock" }

// Serving reports whether a server is running, by the claim files in hmz's folder for this machine. It does
// not try their locks, because [takeOver] sends a signal to the process named in a locked file.
func Serving(machine string) bool {
	claims, _ := fs.Glob(os.DirFS(machine), claimName("*"))
	return slices.ContainsFunc(claims, func(name string) bool {
		text, _ := os.ReadFile(filepath.Join(machine, name))
		pid, _ := strconv.Atoi(string(text))
		return pid > 0 && syscall.Kill(pid, 0) == nil
	})
}
