package sweep

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// Whatever happens to a tree, a searcher that listens finds what a new one does.
func TestAListeningSearchMissesNothing(t *testing.T) {
	root, outside := t.TempDir(), t.TempDir()
	for i := range 12 {
		if err := os.MkdirAll(fmt.Sprintf("%s/%d/%d", root, i%3, i), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	kept := &searcher{root: folder{path: root}, listener: newListener(root)}
	if kept.listener == nil {
		t.Skip("the kernel tells of no changes in", root)
	}
	defer kept.close()
	random := rand.New(rand.NewPCG(1, 2))
	var dirs []string
	anyDir := func() string { return dirs[random.IntN(len(dirs))] }
	newPath := func() string {
		names := []string{"a", "b", "c", ".git", "HEAD", "objects", "refs", "commondir"}
		return filepath.Join(anyDir(), names[random.IntN(len(names))])
	}
	sorted := func(found searchResult) string {
		return fmt.Sprint(slices.Sorted(slices.Values(found.gitDirs)), slices.Sorted(slices.Values(found.tops)))
	}
	for round := range 200 {
		dirs = nil
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
			if entry.IsDir() {
				dirs = append(dirs, path)
			}
			return nil
		})
		for range random.IntN(5) { // a change that cannot be made is skipped
			switch dir := anyDir(); random.IntN(8) {
			case 0, 1:
				_ = os.Mkdir(newPath(), 0o755)
			case 2:
				_ = os.WriteFile(newPath(), nil, 0o644)
			case 3:
				_ = os.Remove(newPath())
			case 4:
				_ = os.Rename(dir, newPath())
			case 5:
				if dir != root && os.Rename(dir, newPath()) == nil {
					_ = os.MkdirAll(dir+"/a/.git", 0o755)
				}
			case 6:
				if dir != root && os.Rename(dir, outside+"/away") == nil {
					_ = os.Mkdir(outside+"/away/.git", 0o755)
				}
			case 7:
				_ = os.Rename(outside+"/away", newPath())
			}
		}
		if round == 100 { // the root itself is replaced
			_ = os.Rename(root, outside+"/old")
			_ = os.MkdirAll(root+"/a/.git", 0o755)
		}
		skipped := map[string]bool{anyDir(): round%3 == 0}
		fresh := &searcher{root: folder{path: root}}
		if got, want := sorted(kept.find(skipped)), sorted(fresh.find(skipped)); got != want {
			t.Fatalf("round %d:\n got %s\nwant %s", round, got, want)
		}
	}
	kept.find(nil)
	kept.find(nil)
	if kept.looked != 0 {
		t.Errorf("it looked at %d folders of a tree that has not changed", kept.looked)
	}
}
