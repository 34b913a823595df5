package machine_test

import (
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"hmz.local/core/internal/machine"
)

// plainSum is the digest that the journals of earlier runs hold.
func plainSum(dir fs.FS, names []string) string {
	sum := sha256.New()
	var add func(name string)
	add = func(name string) {
		info, err := fs.Lstat(dir, name)
		if err != nil || path.Base(name) == ".git" {
			return
		}
		content, _ := fs.ReadFile(dir, name)
		mark := fmt.Sprint(crc32.ChecksumIEEE(content))
		switch {
		case info.IsDir():
			entries, _ := fs.ReadDir(dir, name)
			for _, entry := range entries {
				add(path.Join(name, entry.Name()))
			}
			return
		case !info.Mode().IsRegular():
			mark, _ = fs.ReadLink(dir, name)
		case info.Size() > 256<<10:
			mark = info.ModTime().String()
		}
		fmt.Fprintf(sum, "%q %v %d %s\n", name, info.Mode(), info.Size(), mark)
	}
	for _, name := range names {
		add(path.Clean(name))
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:16])
}

func TestSumIsNeverStale(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	dir, err := machine.Local{}.OpenDir(root)
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	names := []string{"a", "b", "d/.git/HEAD", "d/e/f", "d/g", "d/h", "nested/", "z"}
	random := rand.New(rand.NewPCG(1, 0))
	for round := range 300 {
		name := path.Join(root, names[random.IntN(len(names))])
		before, _ := os.Lstat(name)
		// Any of these may fail.
		_ = os.MkdirAll(path.Dir(name), 0o755)
		switch random.IntN(8) {
		case 0:
			_ = os.RemoveAll(name)
		case 1:
			_ = os.Symlink("a", name)
		case 2:
			_ = os.Chmod(name, 0o700)
		case 3:
			_ = os.Mkdir(name, 0o755)
			_ = os.WriteFile(name+"/inner", fmt.Append(nil, round), 0o644)
		case 4:
			_ = os.WriteFile(name, []byte(strings.Repeat("large", 60<<10)), 0o644)
		default:
			_ = os.WriteFile(name, fmt.Appendf(nil, "%3d", round), 0o644)
			if before != nil {
				_ = os.Chtimes(name, before.ModTime(), before.ModTime())
			}
		}
		if round%20 == 0 {
			time.Sleep(30 * time.Millisecond) // so that lines are kept
		}
		for _, chosen := range [][]string{names, {"."}} {
			got, err := dir.Sum(t.Context(), chosen)
			if want := plainSum(os.DirFS(root), chosen); err != nil || got != want {
				t.Fatalf("round %d, %q: got %s, %v; want %s", round, chosen, got, err, want)
			}
		}
	}
}
