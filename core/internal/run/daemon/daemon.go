package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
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
	"hmz.local/core/internal/fsutil/filelock"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/run/live/socket"
)

// linger is how long the daemon stays after the last run.
const linger = 2 * time.Second

// A daemon keeps an idle connection to each live run. When one closes, that run has ended.
type daemon struct {
	machine string
	idle    *time.Timer

	mu   sync.Mutex
	runs map[string]bool // by epic
}

// serveDaemon is the whole of the daemon's process.
func serveDaemon() error {
	lock, err := inherited(3, unix.S_IFREG)
	if err != nil {
		return err
	}
	defer lock.Close()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	machine, err := paths.Machine()
	if err != nil {
		return err
	}
	if err := os.Chdir("/"); err != nil {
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

// survey connects to the runs that the daemon does not know yet, and returns the names of all.
func (d *daemon) survey(ctx context.Context) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	entries, _ := os.ReadDir(d.machine) // a folder that is gone has no runs
	for _, entry := range entries {
		name := live.EpicAt(entry.Name())
		path := filepath.Join(d.machine, entry.Name())
		if name == "" || d.runs[name] {
			continue
		}
		conn, _, err := socket.Dial(ctx, path)
		if err == nil {
			d.runs[name] = true
			go d.await(name, conn)
		} else if info, gone := entry.Info(); gone == nil && errors.Is(err, syscall.ECONNREFUSED) && time.Since(info.ModTime()) > linger {
			_ = os.Remove(path) // its run was killed; a newer socket may belong to a run that is about to listen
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

// The daemon's files, in [paths.Machine].
const (
	socketFile = "daemon.sock"
	recordFile = "daemon.json"
	lockFile   = "daemon.lock"
	logFile    = "daemon.log"
)

// protocol changes with the daemon's greeting. A daemon that has another is replaced.
const protocol = 3

// A record is the content of daemon.json.
type record struct {
	PID      int    `json:"pid"`
	Started  string `json:"started"`
	Kind     string `json:"kind"`
	Protocol int    `json:"protocol"`
}

// A greeting is all that the daemon says, to whoever connects, once it has looked for new runs.
type greeting struct {
	record
	Version string   `json:"version"`
	Runs    []string `json:"runs"`
}

// ensureDaemon starts a daemon of this version unless one runs, and has it look for new runs.
func ensureDaemon(ctx context.Context) error {
	const patience, pause = 5 * time.Second, 5 * time.Millisecond
	machine, err := paths.Machine()
	if err != nil {
		return err
	}
	deadline := time.Now().Add(patience)
	for started := 0; started < 3 && time.Now().Before(deadline); time.Sleep(pause) {
		if greet(ctx, machine) {
			return nil
		}
		fresh, err := startUnlessLocked(machine)
		if err != nil {
			return fmt.Errorf("cannot start it: %w", err)
		}
		if fresh {
			started++
		}
	}
	return fmt.Errorf("it does not answer; see %s, and end the process that %s names", filepath.Join(machine, logFile), recordFile)
}

// greet reports whether a daemon of this version answers, and sends SIGTERM to one of another version.
func greet(ctx context.Context, machine string) bool {
	conn, pid, err := socket.Dial(ctx, filepath.Join(machine, socketFile))
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	var got greeting
	if json.NewDecoder(conn).Decode(&got) != nil {
		// A silent daemon may be slow or exiting. Only its record shows whether it has another protocol.
		text, _ := os.ReadFile(filepath.Join(machine, recordFile))
		if json.Unmarshal(text, &got) != nil || got.Protocol == protocol {
			return false
		}
	}
	if got.Protocol == protocol && got.Version == version.String() {
		return true
	}
	if pid > 0 && pid == got.PID { // the socket's peer must agree, since a recorded pid may have been reused
		_ = syscall.Kill(pid, syscall.SIGTERM)
	}
	return false
}

// startUnlessLocked hands the lock to the new daemon, so that racing starts yield one.
func startUnlessLocked(machine string) (started bool, err error) {
	lock, err := filelock.Open(filepath.Join(machine, lockFile))
	if err != nil {
		return false, err
	}
	defer lock.Close()
	if filelock.Try(lock, filelock.Exclusive) != nil {
		return false, nil //nolint:nilerr // another daemon is coming or going
	}
	_, err = spawn(daemonVerb, []string{"TMPDIR=" + filepath.Dir(machine)}, lock) // it gets no other variable, so it holds nobody's keys
	return true, err
}
