package daemon

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/version"
	"hmz.local/core/internal/run/live/socket"
)

// The daemon's files, in [paths.Machine].
const (
	socketFile = "daemon.sock"
	recordFile = "daemon.json"
	lockFile   = "daemon.lock"
	logFile    = "daemon.log"
)

const protocol = 3

// A record is daemon.json.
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

// summon sees to it that a daemon of this version knows the live runs.
func summon(ctx context.Context) error {
	const patience, pause = 5 * time.Second, 5 * time.Millisecond
	machine, err := paths.Machine()
	if err != nil {
		return err
	}
	for deadline, started := time.Now().Add(patience), 0; time.Now().Before(deadline) && started < 3; time.Sleep(pause) {
		if greet(ctx, machine) {
			return nil
		}
		if fresh, err := startUnlessLocked(machine); err != nil {
			return fmt.Errorf("cannot start it: %w", err)
		} else if fresh {
			started++
		}
	}
	return fmt.Errorf("it does not answer; see %s, and end the process that %s names", filepath.Join(machine, logFile), recordFile)
}

// greet reports whether a daemon of this version answers, and tells any other to go.
func greet(ctx context.Context, machine string) bool {
	conn, pid, err := socket.Dial(ctx, filepath.Join(machine, socketFile))
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	var got greeting
	if json.NewDecoder(conn).Decode(&got) != nil {
		// One that says nothing may be slow, or leaving, or speak in another way.
		text, _ := os.ReadFile(filepath.Join(machine, recordFile))
		if json.Unmarshal(text, &got) != nil || got.Protocol == protocol {
			return false
		}
	}
	if got.Protocol == protocol && got.Version == version.String() {
		return true
	}
	if pid > 0 && pid == got.PID { // the kernel's word too, since a recorded pid may be another's by now
		_ = syscall.Kill(pid, syscall.SIGTERM)
	}
	return false
}

// startUnlessLocked hands the lock to the new daemon, so that racing starts yield one.
func startUnlessLocked(machine string) (started bool, err error) {
	lock, err := os.OpenFile(filepath.Join(machine, lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return false, err
	}
	defer lock.Close()
	if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		return false, nil //nolint:nilerr // another daemon is coming or going
	}
	_, err = spawn(daemonVerb, []string{"TMPDIR=" + filepath.Dir(machine)}, lock) // so it holds nobody's keys
	return true, err
}
