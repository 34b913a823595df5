package watch_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"hmz.local/core/internal/fsutil/watch"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, tree *watch.Tree, name, content string) {
	t.Helper()
	name = filepath.Join(tree.Root, name)
	must(t, os.MkdirAll(filepath.Dir(name), 0o755))
	must(t, os.WriteFile(name, []byte(content), 0o644))
}

func newTree(t *testing.T) *watch.Tree {
	t.Helper()
	t.Parallel()
	tree := &watch.Tree{Root: t.TempDir(), Ignored: func(context.Context, []string) ([]string, error) { return nil, nil }}
	t.Cleanup(tree.Close)
	return tree
}

// expect scans, and compares the result with some paths, or with "all".
func expect(t *testing.T, tree *watch.Tree, effort watch.Effort, want ...string) {
	t.Helper()
	changes, err := tree.Scan(t.Context(), effort)
	must(t, err)
	got := changes.Paths
	if changes.All {
		got = []string{"all"}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestScanNeedsNoPause(t *testing.T) {
	tree := newTree(t)
	write(t, tree, "d/f", "100")
	expect(t, tree, watch.Thorough, "all")
	for i := range 50 {
		write(t, tree, "d/f", strconv.Itoa(101+i))
		expect(t, tree, watch.Thorough, "d/f")
		expect(t, tree, watch.Thorough)
	}
}

func TestScanEntersNoLinkOrRepository(t *testing.T) {
	tree := newTree(t)
	outside := &watch.Tree{Root: t.TempDir()}
	must(t, os.Symlink(outside.Root, tree.Root+"/link"))
	write(t, tree, "nested/.git/HEAD", "")
	time.Sleep(30 * time.Millisecond)
	expect(t, tree, watch.Thorough, "all")
	write(t, outside, "f", "")
	write(t, tree, ".git/index", "")
	expect(t, tree, watch.Thorough, "nested")
	must(t, os.RemoveAll(tree.Root+"/nested/.git"))
	expect(t, tree, watch.Thorough, "nested")
	expect(t, tree, watch.Thorough)
}

func TestConfirmCatchesAPassingFile(t *testing.T) {
	tree := newTree(t)
	write(t, tree, "d/f", "")
	expect(t, tree, watch.Thorough, "all")
	tree.Confirm()
	expect(t, tree, watch.Thorough)
	write(t, tree, "d/passing", "")
	tree.Confirm()
	must(t, os.Remove(tree.Root+"/d/passing"))
	expect(t, tree, watch.Thorough, "all")
}

func TestLargeTree(t *testing.T) {
	tree := newTree(t)
	for i := range 2*watch.SmallTree + 2 {
		write(t, tree, fmt.Sprintf("%s/%d/%d", []string{"src", "deps"}[i%2], i/200, i), "")
	}
	ignored := []string{"deps"}
	tree.Ignored = func(context.Context, []string) ([]string, error) { return ignored, nil }
	expect(t, tree, watch.IfSmall, "all")
	expect(t, tree, watch.Quick, "all")
	for range 3 {
		expect(t, tree, watch.Quick)
	}

	write(t, tree, "deps/0/1", "ignored")
	must(t, os.Rename(tree.Root+"/src/1", tree.Root+"/src/moved"))
	expect(t, tree, watch.Quick, "src/1", "src/moved")
	write(t, tree, "src/moved/200", "edited")
	expect(t, tree, watch.Quick, "src/moved/200")

	ignored = nil
	must(t, tree.Reconsider(t.Context()))
	write(t, tree, "deps/0/1", "no longer ignored")
	expect(t, tree, watch.Quick, "deps/0/1")

	if runtime.GOOS == "linux" {
		overflow(t, tree.Root+"/src/0/0", tree.Root+"/src/0/2")
		write(t, tree, "src/3/600", "its event is lost")
		expect(t, tree, watch.Quick, "src/0/0", "src/0/2", "src/3/600")
	}
}

// overflow fills the kernel's queue. It takes two files, since the kernel merges an event with an equal one before it.
func overflow(t *testing.T, files ...string) {
	t.Helper()
	limit, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	must(t, err)
	events, err := strconv.Atoi(strings.TrimSpace(string(limit)))
	must(t, err)
	for i := range events + 1 {
		must(t, os.Chmod(files[i%2], 0o600))
	}
}
