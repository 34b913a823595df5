package link

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
)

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
	host, _ := os.Hostname() // it is only shown
	return greeting{Facts: facts, Fence: fence.Probe(), Exports: s.exports, Host: host, PID: os.Getpid()}, nil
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
	for name, told := filepath.Join(dir, claimName(key)), false; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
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

func claimName(key string) string { return ".anchor." + key + ".lock" }

// Serving reports whether the machine's folder has the claim of a living server.
// It takes no lock, which [takeOver] would answer with a signal.
func Serving(machine string) bool {
	claims, _ := fs.Glob(os.DirFS(machine), claimName("*"))
	return slices.ContainsFunc(claims, func(name string) bool {
		text, _ := os.ReadFile(filepath.Join(machine, name))
		pid, _ := strconv.Atoi(string(text))
		return pid > 0 && syscall.Kill(pid, 0) == nil
	})
}
