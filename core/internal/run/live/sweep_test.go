package live

import (
	"net"
	"os"
	"path/filepath"
	"testing"
)

func TestSweepRemovesOnlyTheSocketsOfDeadRuns(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"run-dead.sock", "run-live.sock", "other.sock"} {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: name, Net: "unix"})
		if err != nil {
			t.Fatal(err)
		}
		listener.SetUnlinkOnClose(false)
		defer listener.Close()
		if name != "run-live.sock" {
			listener.Close()
		}
	}
	Sweep(t.Context(), ".")
	left, _ := filepath.Glob("*")
	if _, err := os.Lstat("run-dead.sock"); err == nil || len(left) != 2 {
		t.Errorf("%q are left", left)
	}
}
