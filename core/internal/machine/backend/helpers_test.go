package backend

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/sandbox"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

var nobody = &settings.Settings{}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// use gives the test folders of its own, and a server's variables.
func use(t *testing.T, env ...string) {
	dir, err := os.MkdirTemp("/tmp", "b") // short enough for ssh's sockets
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	own := []string{"HOME=" + dir, "TMPDIR=" + dir, "XDG_RUNTIME_DIR=" + dir, "HUMANIZE_HOME=" + dir, "DOCKER_CONTEXT="}
	for name, value := range settings.Environ(append(own, env...)) {
		t.Setenv(name, value)
	}
}

func oddFolder(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), `-a b,"c" 'd' $e`)
	must(t, os.Mkdir(dir, 0o755))
	return dir
}

// runtimeOf returns a runtime whose options the test may go on changing.
func runtimeOf(backend, name string, options settings.BackendOptions) settings.Runtime {
	return settings.Runtime{Backend: backend, Name: name, BackendOptions: options}
}

func take(t *testing.T, rt settings.Runtime, want Want) Lease {
	t.Helper()
	l, err := Acquire(t.Context(), nobody, rt, want)
	must(t, err)
	return l
}

func refuses(t *testing.T, rt settings.Runtime, want Want, kind failure.Kind, words string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	if _, err := Acquire(ctx, nobody, rt, want); failure.KindOf(err) != kind || !strings.Contains(err.Error(), words) {
		t.Errorf("got %s %v, want %s with %q", failure.KindOf(err), err, kind, words)
	}
}

func prints(t *testing.T, l Lease, line, want string) {
	t.Helper()
	if got, err := ask(t.Context(), l.Shell(line)); err != nil || got != want {
		t.Errorf("%s: got %q, %v; want %q", line, got, err, want)
	}
}

// carries checks that a byte comes back before any newline, then a megabyte unchanged, then the exit status.
func carries(t *testing.T, l Lease) {
	t.Helper()
	cmd := l.Shell("cat; exit 7")
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	defer time.AfterFunc(20*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
	_, err = in.Write([]byte{4})
	must(t, err)
	first := make([]byte, 1)
	_, err = io.ReadFull(out, first)
	must(t, err)
	prints(t, l, "echo beside", "beside")
	sent := make([]byte, 1<<20)
	_, _ = rand.Read(sent)
	go func() {
		_, _ = in.Write(sent) // a loss shows below
		in.Close()
	}()
	got, _ := io.ReadAll(out)
	if err := cmd.Wait(); first[0] != 4 || !bytes.Equal(got, sent) || cmd.ProcessState.ExitCode() != 7 {
		t.Errorf("%d of %d bytes came back after %v: %v", len(got), len(sent), first, err)
	}
}

// queues checks that want waits, with a reason, until held is released, and that a cancelled wait ends.
func queues(t *testing.T, rt settings.Runtime, want Want, held Lease, reason string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	want.Queue, want.Tell = true, func(string) { cancel() }
	if _, err := Acquire(ctx, nobody, rt, want); !strings.Contains(err.Error(), "canceled") {
		t.Fatalf("a cancelled wait gave %v", err)
	}
	var told []string
	want.Tell = func(text string) {
		if told = append(told, text); len(told) == 1 {
			must(t, held.Release(t.Context()))
		}
	}
	begun, over := 0, 0
	want.Waiting = func(string) func() {
		begun++
		return func() { over++ }
	}
	next := take(t, rt, want)
	if begun != len(told) || over != begun {
		t.Errorf("%d waits began and %d ended, for the reasons %q", begun, over, told)
	}
	if len(told) == 0 || !strings.Contains(told[0], reason) || !held.Gone(t.Context()) || next.Gone(t.Context()) {
		t.Errorf("told %q; gone: %v, %v", told, held.Gone(t.Context()), next.Gone(t.Context()))
	}
	must(t, next.Release(t.Context()))
}

// strays are the labels of what other runs left, by name. Only the first may be swept.
func strays(t *testing.T) map[string]map[string]string {
	ended := exec.Command("true")
	must(t, ended.Run())
	host, _ := os.Hostname()
	me, dead := strconv.Itoa(os.Getuid()), strconv.Itoa(ended.Process.Pid)
	left, err := newClaim("dead-0000000a")
	must(t, err)
	must(t, left.file.Close())
	held, err := newClaim("held-0000000e")
	must(t, err)
	t.Cleanup(func() { held.file.Close() })
	return map[string]map[string]string{
		"dead-0000000a": {labelUser: me, labelHost: host, labelPID: dead},
		"host-0000000b": {labelUser: me, labelHost: host + "2", labelPID: dead},
		"user-0000000c": {labelUser: me + "1", labelHost: host, labelPID: dead},
		// Of another host with this name, or of the first release.
		"twin-0000000d": {labelUser: me, labelHost: host, labelPID: dead},
		// Of an hmz with this home, in a container whose processes cannot be seen from here.
		"held-0000000e": {labelUser: me, labelHost: host, labelPID: dead},
	}
}

func labelFlags(labels map[string]string) (flags []string) {
	for name, value := range labels {
		flags = append(flags, "--label="+name+"="+value)
	}
	return flags
}

// onlyOthers checks a listing of names: all that is left is the strays that may not be swept.
func onlyOthers(t *testing.T, listing string) {
	t.Helper()
	left := slices.Sorted(strings.FieldsSeq(listing))
	if !slices.Equal(left, []string{"held-0000000e", "host-0000000b", "twin-0000000d", "user-0000000c"}) {
		t.Errorf("left: %q", listing)
	}
}
