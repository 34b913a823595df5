package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

type daemonGreeting struct {
	PID, Protocol int
	Runs          []string
}

func (d deck) greet() (got daemonGreeting) {
	d.t.Helper()
	conn, err := net.Dial("unix", d.machine("daemon.sock"))
	must(d.t, err)
	defer conn.Close()
	must(d.t, json.NewDecoder(conn).Decode(&got))
	return got
}

func TestKillingTheDaemonStopsNoRun(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	var racing sync.WaitGroup
	epics := make([]string, 2)
	for i := range epics {
		racing.Go(func() {
			epics[i] = strings.TrimSpace(d.Run("exec", "--detach", "-f", "once", "-a", "scripted", "ASK<<Well?>>").Stdout)
		})
	}
	racing.Wait()
	first := d.greet()
	if daemons := d.pids("daemon"); !slices.Equal(daemons, []int{first.PID}) {
		t.Fatalf("racing starts left the daemons %v, and %d answers", daemons, first.PID)
	}
	for _, name := range []string{"daemon.sock", "daemon.json", "daemon.lock", "daemon.log"} {
		if info, err := os.Stat(d.machine(name)); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s is %v, %v", name, info, err)
		}
	}
	must(t, syscall.Kill(first.PID, syscall.SIGKILL)) // which leaves a stale socket

	epics = append(epics, d.detach("once", "ASK<<Well?>>"))
	if second := d.greet(); second.PID == first.PID || !slices.Equal(second.Runs, slices.Sorted(slices.Values(epics))) {
		t.Errorf("the next daemon is %+v, want the runs %v", second, epics)
	}
	for _, epic := range epics {
		d.asks(epic)
		d.hmz(0, "", "epic", "answer", epic, "alive")
		d.wantValue(epic, "answer: alive")
	}
	waitUntil(t, "the idle daemon exits", func() bool { return len(d.pids("daemon")) == 0 })
	if there(d.machine("*.sock")) || there(d.machine("daemon.json")) {
		t.Error("a socket or daemon.json is left")
	}
}

func TestAKilledRunEndsItsReadersAndLeavesNoSocket(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	long := filepath.Join(d.Getenv("TMPDIR"), strings.Repeat("x", 120)) // too long for a socket's address
	must(t, os.Mkdir(long, 0o700))
	d.Setenv("TMPDIR", long)
	epic := d.detach("ask")
	term := openTerminal(t, d.Command("epic", "log", "-f"))
	term.expect("hmz epic answer")
	must(t, syscall.Kill(d.pids("host")[0], syscall.SIGKILL))
	term.expect("this epic is killed")
	term.exits(0)
	d.hmz(2, "is killed", "epic", "answer", epic, "red")
	waitUntil(t, "the sockets are gone", func() bool { return !there(d.machine("*.sock")) })
}

const otherDaemonVar = "HMZ_TEST_OTHER_DAEMON"

// Under that variable, the test binary is a daemon of another protocol, which says nothing.
func init() {
	dir := os.Getenv(otherDaemonVar)
	if dir == "" {
		return
	}
	lock, _ := syscall.Open(filepath.Join(dir, "daemon.lock"), syscall.O_CREAT|syscall.O_RDWR, 0o600)
	_ = syscall.Flock(lock, syscall.LOCK_EX)
	listener, err := net.Listen("unix", filepath.Join(dir, "daemon.sock"))
	_ = os.WriteFile(filepath.Join(dir, "daemon.json"), fmt.Appendf(nil, `{"pid": %d, "kind": "daemon", "protocol": 1}`, os.Getpid()), 0o600)
	for err == nil {
		var conn net.Conn
		if conn, err = listener.Accept(); err == nil {
			_, _ = io.Copy(io.Discard, conn)
		}
	}
	os.Exit(1)
}

func TestADaemonOfAnotherProtocolIsReplaced(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	before := d.detach("ask")
	must(t, syscall.Kill(d.greet().PID, syscall.SIGTERM))
	self, err := os.Executable()
	must(t, err)
	other := d.Exec(self)
	other.Env = append(other.Env, otherDaemonVar+"="+d.machine(""))
	d.start(other)
	d.fileHas(d.machine("daemon.json"), `"protocol": 1`)

	after := d.detach("ask")
	if now := d.greet(); now.PID == other.Process.Pid || !slices.Equal(now.Runs, []string{before, after}) {
		t.Errorf("the daemon is %+v", now)
	}
	if _ = other.Wait(); other.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGTERM {
		t.Errorf("the other daemon ended with %v", other.ProcessState)
	}
	d.asks(before)
	d.hmz(0, "", "epic", "answer", before, "2")
	d.wantValue(before, "blue")
}
