package link

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"

	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

// linked serves this machine to itself. cut ends the stream between the two ends.
func linked(t *testing.T) (l *Link, cut func()) {
	t.Helper()
	t.Setenv("HUMANIZE_HOME", t.TempDir())
	t.Setenv("TMPDIR", t.TempDir())
	near, far := net.Pipe()
	served := make(chan error)
	go func() { served <- Serve(t.Context(), far) }()
	_, _ = io.ReadFull(near, make([]byte, len(serving)+2))
	l, err := open(t.Context(), near, "far", "key", func() string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { <-served })
	return l, func() { far.Close() }
}

func TestALostLinkIsNeverAShortAnswer(t *testing.T) {
	l, cut := linked(t)
	p, err := l.Machine(t.Context()).Start(t.Context(), machine.Command{Argv: []string{"/bin/sh", "-c", "echo half; read x"}, Dir: "/"})
	if err != nil {
		t.Fatal(err)
	}
	output := bufio.NewReader(p)
	if line, _ := output.ReadString('\n'); line != "half\n" {
		t.Fatalf("got %q", line)
	}
	cut()
	if _, err := io.ReadAll(output); failure.KindOf(err) != failure.Dropped || p.Status() != statusLost {
		t.Errorf("got %v and status %d", err, p.Status())
	}
}

func TestFaultsAndLocksCross(t *testing.T) {
	l, _ := linked(t)
	dir, err := l.Machine(t.Context()).OpenDir(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	held, err := dir.Lock("lock")
	if _, second := dir.Lock("lock"); err != nil || !errors.Is(second, machine.ErrLocked) {
		t.Fatalf("the locks gave %v and %v", err, second)
	}
	held.Close()
	if _, err := dir.Lock("lock"); err != nil {
		t.Error(err)
	}
	for name, want := range map[string]error{"none": fs.ErrNotExist, "../x": machine.ErrOutside} {
		if _, err := dir.Open(name); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
}

func TestOnlyAForwardedPortIsReached(t *testing.T) {
	l, _ := linked(t)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for c, err := listener.Accept(); err == nil; c, err = listener.Accept() {
			_, _ = io.WriteString(c, "here")
			c.Close()
		}
	}()
	far, err := l.Machine(t.Context()).Forward(t.Context(), listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"here", ""} {
		c, err := new(net.Dialer).DialContext(t.Context(), "tcp", far)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := io.ReadAll(c); string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
		c.Close()
		l.mu.Lock()
		clear(l.forwards)
		l.mu.Unlock()
	}
}

func TestAnotherPlatformNamesWhatToInstall(t *testing.T) {
	t.Setenv("PATH", os.TempDir())
	if _, err := hmzFor("plan9/" + runtime.GOARCH); err == nil || !strings.Contains(err.Error(), "dist/hmz-plan9-") {
		t.Errorf("got %v", err)
	}
}
