package atomicfile

import (
	"errors"
	"os"
	"syscall"
	"testing"
)

func TestWriteThroughLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(os.MkdirAll("real/deep", 0o755), os.Symlink("real/deep", "dir"),
		os.Symlink("../target", "dir/link"), os.Symlink("loop", "loop"), Write("dir/link", []byte("x"), 0o600))
	if text, _ := os.ReadFile("real/target"); err != nil || string(text) != "x" {
		t.Errorf("the missing target of a link holds %q, %v", text, err)
	}
	if err := Write("loop", nil, 0o600); !errors.Is(err, syscall.ELOOP) {
		t.Errorf("a loop gave %v", err)
	}
}

func TestAFailedWriteLeavesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.Mkdir("folder", 0o755); err != nil {
		t.Fatal(err)
	}
	err := Write("folder", []byte("x"), 0o600)
	if left, _ := os.ReadDir("."); err == nil || len(left) != 1 {
		t.Errorf("got %v and left %v", err, left)
	}
}
