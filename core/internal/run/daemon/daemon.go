package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/version"
	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/run/live/socket"
)

// linger is how long the daemon stays after the last run.
const linger = 2 * time.Second

// A daemon holds a silent connection to each live run, whose end tells it of the run's.
type daemon struct {
	machine string
	idle    *time.Timer

	mu   sync.Mutex
	runs map[string]bool // by epic
}

// watchOver is the daemon's process.
func watchOver() error {
	lock, err := inherited(3, unix.S_IFREG)
	if err != nil {
		return err
	}
	defer lock.Close()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	machine, err := paths.Machine()
	if err := errors.Join(err, os.Chdir("/")); err != nil {
		return err
	}
	self := record{os.Getpid(), time.Now().UTC().Format(time.RFC3339), "daemon", protocol}
	text, _ := json.Marshal(self) // plain data
	if err := atomicfile.Write(filepath.Join(machine, recordFile), text, 0o600); err != nil {
		return err
	}
	defer os.Remove(filepath.Join(machine, recordFile))
	_ = os.Remove(filepath.Join(machine, socketFile)) // with the lock held, one that is there is stale
	listener, err := socket.Listen(filepath.Join(machine, socketFile))
	if err != nil {
		return err
	}
	defer listener.Close()

	d := &daemon{machine: machine, idle: time.NewTimer(linger), runs: map[string]bool{}}
	d.survey(ctx)
	go listener.Serve(func(conn net.Conn) {
		_ = json.NewEncoder(conn).Encode(greeting{self, version.String(), d.survey(ctx)})
	})
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-d.idle.C:
			if len(d.survey(ctx)) == 0 {
				return nil
			}
		}
	}
}

// survey takes up the runs that it does not know, and returns the names of all.
func (d *daemon) survey(ctx context.Context) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	entries, _ := os.ReadDir(d.machine) // a folder that is gone has no runs
	for _, entry := range entries {
		name, path := live.EpicAt(entry.Name()), filepath.Join(d.machine, entry.Name())
		if name == "" || d.runs[name] {
			continue
		}
		conn, _, err := socket.Dial(ctx, path)
		if err == nil {
			d.runs[name] = true
			go d.await(name, conn)
		} else if info, gone := entry.Info(); gone == nil && errors.Is(err, syscall.ECONNREFUSED) && time.Since(info.ModTime()) > linger {
			_ = os.Remove(path) // its run was killed; a younger one may be about to listen
		}
	}
	return slices.Sorted(maps.Keys(d.runs))
}

func (d *daemon) await(name string, conn net.Conn) {
	defer conn.Close()
	_, _ = io.Copy(io.Discard, conn)
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.runs, name)
	d.idle.Reset(linger)
}
