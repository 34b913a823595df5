package journal

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/flow/effect"
)

// A run is cut at a random line, and resumed by a process that was told no secret.
func TestAReplayGivesTrueTextAndTheFileHoldsNoSecret(t *testing.T) {
	t.Setenv("HUMANIZE_HOME", t.TempDir())
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 3))
		tail := fmt.Sprint("zq", 100000+random.IntN(900000))
		key := []string{"", `pa"ss\`, "<é>\n", "workspace-"}[random.IntN(4)] + tail
		s := newHarness(t, demo(
			fmt.Sprintf(`said = turn("%*s" + %q).text`, random.IntN(90), "", key),
			`return [r.value.stdout.count(said) if r.ok else r.error.message for r in each([said, "x" + said], sh) + [attempt(turn, said + "FAIL")]]`,
		))
		s.masker = secret.Masker{}.With(key)
		whole := s.play(nil, seed)
		if whole.err != nil || !bytes.Contains(whole.file, []byte(sealedKey)) {
			t.Fatalf("seed %d: %v\n%s", seed, whole.err, whole.file)
		}

		lines := slices.Collect(bytes.Lines(whole.file))
		kept := 2 + random.IntN(len(lines)-1)
		if err := os.WriteFile(filepath.Join(s.dir, FileName), bytes.Join(lines[:kept], nil), 0o600); err != nil {
			t.Fatal(err)
		}
		read, _ := Read(s.dir)
		s.masker, _ = read.Unseal()
		history, _, err := s.fit(s.dir, false)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		resumed := s.play(history, seed)
		if resumed.value != whole.value || !slices.Equal(resumed.heard[:kept-1], whole.heard[:kept-1]) || len(resumed.started) != len(lines)-kept {
			t.Errorf("seed %d: the resume heard %q, and the run %q", seed, resumed.heard, whole.heard)
		}

		file := slices.Concat(whole.file, resumed.file)
		first := whole.started[0].Effect.(*effect.Turn)
		if bytes.Contains(file, []byte(tail)) || bytes.Contains(file, []byte(digest(first))) {
			t.Errorf("seed %d: %q, or a digest of it, is in\n%s", seed, key, file)
		}
	}
}
