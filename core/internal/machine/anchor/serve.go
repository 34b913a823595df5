package anchor

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"

	"hmz.local/core/internal/fence"
	"hmz.local/core/internal/fence/layout"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/paths"
)

// serving is the line before the link's first byte.
const serving = marker + "serving"

// A server is the far end of one link.
type server struct {
	ctx     context.Context //nolint:containedctx // it ends with the link
	stop    context.CancelFunc
	local   machine.Local
	exports []Export
	private sync.Map // the paths of its private folders

	streams, processes sync.Map // by the ID of a start
}

// Serve answers on a stream until it ends or ctx does. By then nothing that it started is left.
// With exports, its file requests stay within them.
func Serve(ctx context.Context, stream io.ReadWriteCloser, exports ...Export) error {
	site, err := layout.Open()
	if err != nil {
		return err
	}
	defer site.Close()
	if _, err := fmt.Fprintf(stream, "\n%s\n", serving); err != nil {
		return err
	}
	session, err := yamux.Server(stream, sessionConfig())
	if err != nil {
		return err
	}
	s := &server{local: machine.Local{Site: site}, exports: exports}
	s.ctx, s.stop = context.WithCancel(ctx)
	context.AfterFunc(s.ctx, func() { session.Close() })
	var calls sync.WaitGroup
	for {
		stream, err := session.AcceptStream()
		if err != nil {
			break
		}
		calls.Go(func() { s.handle(newConn(stream)) })
	}
	s.stop()
	calls.Wait()
	if s.local.Held != nil {
		_ = os.Remove(s.local.Held.Name()) // a leftover is only an empty claim
		s.local.Held.Close()
	}
	return nil
}

func (s *server) handle(c *conn) {
	defer c.Close()
	var request call
	if c.decoder.Decode(&request) != nil {
		return
	}
	if err := s.admit(request); err != nil {
		_ = c.answer(nil, err)
	} else if reply, err := request.serve(s, c); reply != nil || err != nil {
		_ = c.answer(reply, err) // the near end sees the link fail
	}
}

// untilHangUp returns a context that ends when the near end has closed the call.
func (s *server) untilHangUp(c *conn) context.Context {
	ctx, cancel := context.WithCancel(s.ctx)
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, c)
	}()
	return ctx
}

// hello is the first call of a link.
type hello struct {
	Protocol int
	Key      string // the same for each link that takes this one's place
}

// A greeting answers hello.
type greeting struct {
	Facts   machine.Facts
	Fence   fence.Means
	Exports []Export
	Host    string
	PID     int
}

// servers holds those of this process by their keys. A listener has several.
var servers sync.Map

func (h hello) serve(s *server, _ *conn) (any, error) {
	if h.Protocol != protocol {
		return nil, fmt.Errorf("its hmz speaks protocol %d, and this one %d; build both from the same source", protocol, h.Protocol)
	}
	home, err := paths.Home()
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
	self, _ := os.Executable() // whatever needs it will fail to start
	store := fence.Resolved(filepath.Join(home, "envs"))
	host, _ := os.Hostname() // it is only shown
	return greeting{Fence: fence.Probe(), Exports: s.exports, Host: host, PID: os.Getpid(), Facts: machine.Facts{
		Platform: runtime.GOOS + "/" + runtime.GOARCH, Root: os.Geteuid() == 0, Env: slices.DeleteFunc(os.Environ(), isOfSSH),
		Self: self, Grafts: fence.Probe().Namespaces, Store: store, Homes: filepath.Join(store, homesFolder, h.Key),
	}}, nil
}

// isOfSSH spots the variables of the link itself. With them bash would read
// ~/.bashrc before each command, and a forwarded agent would sign for anyone.
func isOfSSH(variable string) bool {
	return strings.HasPrefix(variable, "SSH_") || strings.HasPrefix(variable, "SSH2_")
}

// homesFolder holds, in a store, the homes of CLIs that run under an account.
const homesFolder = "homes"

// takeOver ends the server of a link that was lost without its noticing, and waits
// for the last of its processes, each of which holds the returned file.
func takeOver(ctx context.Context, key string) (*os.File, error) {
	dir, err := paths.Machine()
	if err != nil {
		return nil, err
	} else if !paths.IsName(key) {
		return nil, fmt.Errorf("%q cannot name a link", key)
	}
	for name, told := filepath.Join(dir, ".anchor."+key+".lock"), false; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		held, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		if syscall.Flock(int(held.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
			opened, _ := held.Stat()
			if named, _ := os.Stat(name); os.SameFile(opened, named) {
				return held, os.WriteFile(name, []byte(strconv.Itoa(os.Getpid())), 0o600)
			}
		} else if text, _ := io.ReadAll(held); !told {
			if pid, _ := strconv.Atoi(string(text)); pid > 1 && pid != os.Getpid() {
				_, told = syscall.Kill(pid, syscall.SIGTERM), true
			}
		}
		held.Close()
	}
	return nil, ctx.Err()
}
