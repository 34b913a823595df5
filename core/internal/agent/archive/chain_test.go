package archive

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/fsutil/filesync"
	"hmz.local/sdk/plugin"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// filesIn returns the content of each file under dir, and adds its size to sizes by its inode.
func filesIn(t *testing.T, dir string, sizes map[uint64]int) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, _ := entry.Info()
		text, err := os.ReadFile(path)
		files[path] = string(text)
		sizes[info.Sys().(*syscall.Stat_t).Ino] = len(text)
		return err
	}))
	return files
}

// Each run goes on with a conversation from only the epic before it. Some are killed, some learn a secret
// that the conversation has long held, and in some the CLI rewrites the file.
func TestAChainOfRunsSharesAConversation(t *testing.T) {
	t.Setenv("HUMANIZE_HOME", t.TempDir())
	t.Setenv("HUMANIZE_SESSIONS", "")
	defer func(size, around int) { chunkSize, margin = size, around }(chunkSize, margin)
	chunkSize, margin = 5000, 100
	const key, lateKey, runs = "made-up-key-for-a-test", "another-made-up-value", 8
	for seed, pattern := range []string{"{id}/log", "{id}", "{id}/l*"} {
		random := rand.New(rand.NewPCG(uint64(seed), 5))
		manifest := plugin.Manifest{Name: "cli", Sessions: []string{pattern}}
		c := Conversation{CLI: "cli", ID: "conversation", Home: t.TempDir()}
		log := filepath.Join(c.Home, "conversation", "log")
		keys := []string{key}
		content := []byte(lateKey + "\n")
		var earlier []string
		epics := map[string]map[string]string{}
		for run := range runs {
			dir := t.TempDir()
			if seed == 1 && run == 3 {
				keys = append(keys, lateKey)
			}
			a := New(failOnReport{t}, dir, earlier, secret.NewSealer(secret.Masker{}.With(keys...)))
			must(t, a.Restore(manifest, c, c.Home))
			if got, _ := os.ReadFile(log); run > 0 && !bytes.Equal(got, content) {
				t.Fatalf("seed %d, run %d: the home got %d bytes, which are not the %d that it had", seed, run, len(got), len(content))
			}
			a.Track(manifest, c)
			for turn := range 2 {
				if seed == 2 && run%3 == 2 && turn == 1 {
					content = append(content[:random.IntN(len(content))/2], "\nrewritten\n"...)
				}
				for range 10 + random.IntN(500) {
					content = fmt.Appendln(content, strings.Repeat("word ", random.IntN(80)), key)
				}
				at := time.Unix(int64(1e9+2*run+turn), 0)
				must(t, os.MkdirAll(filepath.Dir(log), 0o700))
				must(t, os.WriteFile(log, content, 0o600))
				must(t, os.Chtimes(log, at, at))
				a.Update(manifest, c.Home, c.ID)
			}
			if killed := run%4 == 1; !killed && !a.Collect() {
				t.Fatal("the conversation has not arrived")
			}

			joined, remove, err := filesync.Joined(filepath.Join(dir, "sessions", "cli"))
			must(t, err)
			kept, _ := os.ReadFile(filepath.Join(joined, "conversation", "log"))
			remove()
			if !bytes.Equal(kept, a.sealer.Bytes(content)) {
				t.Fatalf("seed %d, run %d: the epic does not have the conversation, masked", seed, run)
			}
			epics[dir] = filesIn(t, dir, map[uint64]int{})
			for path, text := range epics[dir] {
				if slices.ContainsFunc(keys, func(key string) bool { return strings.Contains(text, key) }) {
					t.Fatalf("seed %d: %s shows a secret", seed, path)
				}
			}
			earlier = []string{dir}
		}
		sizes := map[uint64]int{}
		for dir, files := range epics {
			filesIn(t, filepath.Join(dir, "sessions"), sizes)
			if !maps.Equal(files, filesIn(t, dir, map[uint64]int{})) {
				t.Errorf("seed %d: a later run has changed %s", seed, dir)
			}
		}
		total := 0
		for _, size := range sizes {
			total += size
		}
		if seed == 0 && total > len(content)*3/2 {
			t.Errorf("the epics take %d bytes for a conversation of %d", total, len(content))
		}
	}
}
