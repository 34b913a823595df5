package mirror

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"hmz.local/sdk/plugin/failure"
)

func TestConflictKeepsBothVersions(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"differs", "same", "dir/kept", "dir/removed"} {
		r.write(r.there, name, "old")
	}
	r.open()
	r.write(r.here, "differs", "ours")
	r.write(r.there, "differs", "them")
	r.write(r.here, "same", "new")
	r.write(r.there, "same", "new")
	r.write(r.here, "dir/kept", "edited")
	r.must(os.RemoveAll(r.there + "/dir"))
	notice := r.sync()
	copies, _ := filepath.Glob(r.there + "/*.hmz-conflict-*")
	if len(copies) != 1 || !strings.Contains(notice, filepath.Base(copies[0])) || strings.Contains(notice, "same") {
		t.Fatalf("copies %q, notice %q", copies, notice)
	}
	r.expect("", copies[0], "ours")
	r.expect(r.here, "differs", "them")
	r.expect(r.there, "dir/kept", "edited")
	r.expectNone(r.here, "dir/removed")
	r.expectEqual()
}

func TestModeAloneSendsNoContent(t *testing.T) {
	r := newRig(t)
	r.write(r.there, "run", "text")
	r.open()
	before, _ := os.Stat(r.there + "/run")
	r.must(os.Chmod(r.here+"/run", 0o755))
	r.sync()
	if after, _ := os.Stat(r.there + "/run"); !os.SameFile(before, after) || after.Mode() != 0o755 {
		t.Fatalf("it was replaced, or has the mode %v", after.Mode())
	}
}

func TestRepositoriesAndSpecialFilesStay(t *testing.T) {
	r := newRig(t)
	r.write(r.there, "sub/.git/config", "theirs")
	r.must(syscall.Mkfifo(r.there+"/pipe", 0o600))
	r.open()
	r.expectNone(r.here, "pipe")
	r.must(os.Remove(r.here + "/sub/.git")) // so it is there, and empty
	r.must(os.Remove(r.here + "/sub"))
	r.write(r.here, ".git/hooks/pre-commit", "ours")
	r.sync()
	r.expect(r.there, "sub/.git/config", "theirs")
	r.expectNone(r.there, ".git")
	if info, err := os.Stat(r.here + "/sub/.git"); err != nil || info.Mode().Perm() != 0o555 {
		t.Fatalf("got %v, %v", info, err)
	}
}

func TestLostEndLosesNoEdit(t *testing.T) {
	r := newRig(t)
	r.write(r.there, "edited", "old")
	r.write(r.there, "missing", "old")
	r.open()
	r.far.Stop()
	<-r.far.Done()
	r.write(r.here, "edited", "new")
	r.must(os.Remove(r.here + "/missing"))
	if _, err := r.Sync(t.Context(), false); failure.KindOf(err) != failure.Dropped || !r.Broken() {
		t.Fatalf("got %v", err)
	}
	r.Close(true)
	if notice := r.open().sync(); notice != "" {
		t.Error(notice)
	}
	r.expect(r.there, "edited", "new")
	r.expect(r.here, "missing", "old")
	r.Close(true)
	r.expectNone(r.here, ".")
}

func TestRemovedMirrorDeletesNothing(t *testing.T) {
	r := newRig(t)
	r.write(r.there, "file", "text")
	r.open()
	r.must(os.RemoveAll(r.here))
	if _, err := r.Sync(t.Context(), false); err == nil {
		t.Error("it synced")
	}
	r.expect(r.there, "file", "text")
}

func TestFoldersThatAreRefused(t *testing.T) {
	r := newRig(t)
	refused := func(want string) {
		t.Helper()
		if _, err := Open(t.Context(), r.config); err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want %q", err, want)
		}
	}
	r.write(r.here, "mine", "text")
	refused("is not a mirror")
	r.expectNone(r.there, "mine")
	r.config.Force = true
	r.open().expect(r.there, "mine", "text")
	refused("another run")
	r.Close(false)
	r.config.Dir = r.there
	refused("holds the workdir itself")
	r.config.Dir, r.config.Force, r.config.Target = r.here, false, "ssh://other/work"
	refused("is the mirror of ssh://box/work")
	r.expect(r.here, "mine", "text")
}

func TestDefaultFoldersAreNumbered(t *testing.T) {
	r := newRig(t)
	r.config.Dir = ""
	first, second := r.open().Dir(), r.open().Dir()
	if !strings.HasSuffix(first, "/.hmz/envs/mirrors/anchored/"+digest(r.config.Target)) || second != first+"-2" {
		t.Fatalf("got %s and %s", first, second)
	}
}

func TestMirrorInsideTheWorkdirIsLeftOut(t *testing.T) {
	r := newRig(t)
	r.write(r.there, "file", "text")
	r.config.Dir = r.there + "/mirror"
	r.open().sync()
	r.expect(r.Dir(), "file", "text")
	r.expectNone(r.Dir(), "mirror")
}

func TestConcurrentSyncsEachCarryTheirEdit(t *testing.T) {
	r := newRig(t).open()
	var all sync.WaitGroup
	for i := range 8 {
		all.Go(func() {
			name := fmt.Sprint("/file", i)
			_ = os.WriteFile(r.here+name, []byte(name), 0o600)
			_, err := r.Sync(t.Context(), false)
			if got, _ := os.ReadFile(r.there + name); err != nil || string(got) != name {
				t.Errorf("%s: got %q, %v", name, got, err)
			}
		})
	}
	all.Wait()
}

func TestTooManyEntries(t *testing.T) {
	r := newRig(t)
	r.write(r.there, "a/b/c", "")
	tree, err := openTree(r.there)
	r.must(err)
	tree.limit = 2
	if _, err := tree.changes(true); err == nil || faultOf(err).Cause != tooMany {
		t.Fatalf("got %v", err)
	}
}

func TestNamesCannotLeaveTheFolder(t *testing.T) {
	r := newRig(t)
	r.write(r.home, "secret", "text")
	r.write(r.there, ".git/config", "text")
	r.must(os.Symlink(r.home, r.there+"/out"))
	r.must(os.Symlink(".git", r.there+"/in"))
	tree, err := openTree(r.there)
	r.must(err)
	_, err = tree.changes(true)
	r.must(err)
	for _, dir := range []string{"out", "../" + filepath.Base(r.home), r.home, ".git", "in"} {
		e := edit{Name: dir + "/new", New: stamp{Kind: regular}}
		if _, err := tree.apply(e, func(io.Writer) error { return nil }); err == nil {
			t.Errorf("wrote %s", e.Name)
		}
		if _, _, err := tree.open(dir + "/secret"); err == nil {
			t.Errorf("read %s/secret", dir)
		}
	}
}

func FuzzCrosses(f *testing.F) {
	for _, name := range []string{"a/b", "a/../..", "/a", ".GIT/x", "\xff"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if isMirrored(name) && (!filepath.IsLocal(name) || filepath.Clean(name) != name || strings.Contains("/"+name, "/.git/")) {
			t.Fatalf("%q crosses", name)
		}
	})
}
