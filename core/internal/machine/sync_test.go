package machine

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"hmz.local/core/internal/fsutil/bundle"
)

func TestAMirrorFollowsAnyEdits(t *testing.T) {
	random, from, to := rand.New(rand.NewPCG(8, 8)), t.TempDir(), filepath.Join(t.TempDir(), "new/mirror")
	outside, all := t.TempDir(), bundle.Choice{Names: []string{"."}, AnyLink: true}
	root, err := os.OpenRoot(from)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	name := func() string { return []string{"a", "b", "a/a", "a/b", "a/a/[*", "b/\xff"}[random.IntN(6)] }
	for round := range 300 {
		for range 3 { // an edit that does not fit the tree fails, and that is all
			switch random.IntN(6) {
			case 0:
				_ = root.MkdirAll(name(), 0o755)
			case 1:
				_ = root.WriteFile(name(), fmt.Append(nil, round), 0o644)
			case 2:
				_ = root.Symlink([]string{outside, "b"}[random.IntN(2)], name())
			case 3:
				_ = root.Rename(name(), name())
			case 4:
				_ = root.Chmod(name(), 0o700|os.FileMode(random.IntN(0o100)))
			default:
				_ = root.RemoveAll(name())
			}
		}
		if err := SyncFolders(t.Context(), Local{}, from, Local{}, to, all, Mirror); err != nil {
			t.Fatalf("round %d: %v", round, err)
		}
		mirror, _ := Local{}.OpenDir(to)
		got, _ := mirror.List(all)
		mirror.Close()
		want, _ := bundle.List(root, all)
		if escaped, _ := os.ReadDir(outside); !slices.Equal(got, want) || len(escaped) > 0 {
			t.Fatalf("round %d: got %v, want %v; outside: %v", round, got, want, escaped)
		}
	}
}
