package machine

import (
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAReplacedFileKeepsWhatItWas(t *testing.T) {
	top := t.TempDir()
	name := top + "/file"
	if err := os.WriteFile(name, []byte("old"), 0o640); err != nil {
		t.Fatal(err)
	}
	hasAttribute := unix.Setxattr(name, "user.note", []byte("kept"), 0) == nil // not every disk has them
	owner := os.Getuid()
	if os.Chown(name, 1234, 1234) == nil {
		owner = 1234
	}
	dir, err := Local{}.OpenDir(top)
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	if err := dir.WriteFile("file", []byte("new")); err != nil {
		t.Fatal(err)
	}
	info, err := os.Stat(name)
	if err != nil {
		t.Fatal(err)
	}
	if uid := int(info.Sys().(*syscall.Stat_t).Uid); info.Mode() != 0o640 || uid != owner {
		t.Errorf("got the mode %v and the owner %d", info.Mode(), uid)
	}
	value := make([]byte, 4)
	if _, err := unix.Getxattr(name, "user.note", value); hasAttribute && string(value) != "kept" {
		t.Errorf("got the attribute %q, %v", value, err)
	}
}
