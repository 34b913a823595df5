package tree

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestReadFollowsLinksInside(t *testing.T) {
	dir := t.TempDir()
	must(t, Write(dir, []File{{"a/run", []byte("x"), 0o755}, {Path: ".git/HEAD"}}), os.Symlink("a", dir+"/b"))
	files, err := Read(dir, 2)
	if err != nil || len(files) != 2 || files[1].Path != "b/run" || string(files[1].Data) != "x" || files[1].Mode&0o100 == 0 {
		t.Errorf("got %v, %v", files, err)
	}
}

func TestReadRefuses(t *testing.T) {
	for want, plant := range map[string]func(string) error{
		"leads out":          func(at string) error { return os.Symlink("..", at) },
		"is broken":          func(at string) error { return os.Symlink(".", at) },
		"not a regular file": func(at string) error { return syscall.Mkfifo(at, 0o600) },
		"limit of 1 MiB":     func(at string) error { return os.WriteFile(at, make([]byte, 1<<20+1), 0o600) },
	} {
		dir := t.TempDir()
		must(t, plant(dir+"/x"))
		if _, err := Read(dir, 1<<20); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestReplace(t *testing.T) {
	for want, replace := range map[string]func(staged, dir string) error{
		"exchanged": Replace,
		"in steps":  replaceInSteps,
		"old": func(staged, dir string) error { // killed between the steps
			defer Recover(dir)
			return errors.Join(os.Rename(dir, beside(dir, asideSuffix)), os.RemoveAll(staged))
		},
	} {
		dir := filepath.Join(t.TempDir(), "flow")
		staged, err := Stage(dir, 0o700, time.Hour)
		must(t, err, Write(dir, []File{{Path: "old"}}), Write(staged, []File{{Path: want}}), replace(staged, dir))
		if files, err := Read(filepath.Dir(dir), 0); err != nil || len(files) != 1 || files[0].Path != "flow/"+want {
			t.Errorf("%s: got %v, %v", want, files, err)
		}
	}
}

func TestStageSweepsOnlyItsOwnOldLeftovers(t *testing.T) {
	parent, long := t.TempDir(), time.Now().Add(-time.Hour)
	must(t, Write(parent, []File{{Path: ".a.OLD/x"}, {Path: ".a.NEW/x"}, {Path: ".a.b.OLD/x"}}),
		os.Chtimes(parent+"/.a.OLD", long, long), os.Chtimes(parent+"/.a.b.OLD", long, long))
	_, err := Stage(parent+"/a", 0o700, time.Minute)
	if files, _ := Read(parent, 0); err != nil || len(files) != 2 || files[0].Path != ".a.NEW/x" || files[1].Path != ".a.b.OLD/x" {
		t.Errorf("got %v, %v", files, err)
	}
}
