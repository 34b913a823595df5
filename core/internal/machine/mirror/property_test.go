package mirror

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestRandomChangesOnBothSidesEndEqual(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r, random := newRig(t).open(), rand.New(rand.NewPCG(seed, 0))
			for range 40 {
				// A side may overwrite its own versions. What it still has at the sync must last.
				written := map[string]bool{}
				for range 1 + random.IntN(12) {
					written[r.disturb(random, []string{r.here, r.there}[random.IntN(2)])] = true
				}
				kept := append(r.versions(r.here, written), r.versions(r.there, written)...)
				if random.IntN(10) == 0 {
					r.Close(false)
					r.open()
				}
				r.sync()
				after := r.versions(r.there, written)
				for _, version := range kept {
					if !slices.Contains(after, version) {
						t.Fatalf("%s was lost", version)
					}
				}
				if random.IntN(3) == 0 { // not always, since it fills the placeholders
					r.expectEqual()
				}
			}
			r.expectEqual()
			settled := r.survey(r.there)
			if notices, err := r.Sync(t.Context(), true); err != nil || notices != nil || !maps.Equal(settled, r.survey(r.there)) {
				t.Fatalf("a full sync found more to do: %v, %v", notices, err)
			}
		})
	}
}

// versions returns those of wanted that a tree has. It opens no placeholder.
func (r *rig) versions(dir string, wanted map[string]bool) (found []string) {
	r.must(filepath.WalkDir(dir, func(name string, entry fs.DirEntry, _ error) error {
		version, _ := os.Readlink(name)
		if info, _ := entry.Info(); info.Mode().IsRegular() && (dir == r.there || !sparse(info)) {
			content, _ := os.ReadFile(name)
			version = fmt.Sprintf("%.17s", content)
		}
		if version != "" && wanted[version] {
			found = append(found, version)
		}
		return nil
	}))
	return found
}

// disturb makes one change, which may well fail, and returns the version that it wrote.
func (r *rig) disturb(random *rand.Rand, dir string) (version string) {
	pick := func() string {
		name := dir
		for range 1 + random.IntN(3) {
			name = filepath.Join(name, string(rune('a'+random.IntN(3))))
		}
		return name
	}
	name, version := pick(), fmt.Sprintf("v%016x", random.Uint64())
	switch random.IntN(10) {
	case 0, 1, 2, 3:
		content := version
		if random.IntN(4) == 0 {
			content = large(version)
		}
		_ = os.MkdirAll(filepath.Dir(name), 0o755)
		if info, err := os.Lstat(name); err != nil || info.Mode().IsRegular() {
			_ = os.WriteFile(name, []byte(content), 0o644)
		}
	case 4:
		_ = os.RemoveAll(name)
	case 5, 6:
		_ = os.Rename(name, pick())
	case 7:
		_ = os.Chmod(name, []fs.FileMode{0o700, 0o750, 0o755}[random.IntN(3)])
	case 8:
		_ = os.Remove(name)
		_ = os.Symlink(version, name)
	default:
		_ = os.Remove(name)
		_ = os.MkdirAll(name, 0o755)
	}
	return version
}
