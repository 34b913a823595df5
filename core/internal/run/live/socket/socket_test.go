package socket

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func greeter(t *testing.T, dir string, uid int) string {
	t.Helper()
	path := filepath.Join(dir, "s.sock")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	l, err := Listen(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	l.uid = uid
	go l.Serve(func(conn net.Conn) { _, _ = io.WriteString(conn, "hello") })
	return path
}

func heard(t *testing.T, path string) string {
	t.Helper()
	conn, pid, err := Dial(t.Context(), path)
	if err != nil || pid != os.Getpid() {
		t.Fatalf("dialled process %d: %v", pid, err)
	}
	defer conn.Close()
	text, _ := io.ReadAll(conn)
	return string(text)
}

func TestAPathMayBeLongerThanAnAddress(t *testing.T) {
	path := greeter(t, filepath.Join(t.TempDir(), strings.Repeat("d", 200)), os.Geteuid())
	if got := heard(t, path); got != "hello" {
		t.Errorf("heard %q", got)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the socket is %v, %v", info, err)
	}
}

func TestBothEndsRefuseAnotherUser(t *testing.T) {
	path := greeter(t, t.TempDir(), os.Geteuid()+1)
	if got := heard(t, path); got != "" {
		t.Errorf("a stranger heard %q", got)
	}
	if _, _, err := dial(t.Context(), path, os.Geteuid()+1); err == nil || !strings.Contains(err.Error(), "another user") {
		t.Errorf("dialling a stranger's socket: %v", err)
	}
}
