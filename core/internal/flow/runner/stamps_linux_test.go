package runner

import (
	"os"
	"path/filepath"
	"testing"
)

func TestFileWithNoSizeIsNotRead(t *testing.T) {
	empty := filepath.Join(t.TempDir(), "empty")
	if err := os.WriteFile(empty, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if stampOf("/proc/self/status") != stampOf(empty) {
		t.Error("a file of /proc was read")
	}
}
