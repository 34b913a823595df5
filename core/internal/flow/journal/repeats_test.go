package journal

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/flow/effect"
)

// TestRepeatedAnswersAreStoredOnce watches two issues that seldom change, and then resumes twice, each time from an earlier step.
func TestRepeatedAnswersAreStoredOnce(t *testing.T) {
	t.Setenv("HUMANIZE_HOME", t.TempDir())
	const key = "sk-made-up-0123456789"
	sealer := func() *secret.Sealer { return secret.NewSealer(secret.Masker{}.With(key)) }
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	j, err := Create(dir, "request", nil, sealer())
	if err != nil {
		t.Fatal(err)
	}
	j.flush = func() error { return nil }
	queue := j.Queue(effect.Concurrently(t.Context(), outcomes{}), new(shuffler))
	var bodies []string
	for i := range 200 {
		e := &effect.ForgeIssue{Number: random.IntN(2) + 1}
		e.Result.Body = fmt.Sprint("long ", e.Number, " ", i/50, strings.Repeat(".", 100))
		if i/50 == 1 {
			e.Result.Body = key + strings.Repeat(".", 100)
		}
		where := "demo.star"
		if random.IntN(10) == 0 {
			where = key // so that the line is sealed, although its answer has no secret
		}
		bodies = append(bodies, e.Result.Body)
		queue.Start(effect.Step{ID: fmt.Sprint("0#", i+1), Where: where, Effect: e})
		if _, err := queue.Next(); err != nil {
			t.Fatal(err)
		}
	}
	for _, redo := range []int{190, 170} {
		j.Close()
		file := wholeJournal(t, dir)
		if stored := bytes.Count(file, []byte("long ")); stored != 6 || bytes.Contains(file, []byte(key)) {
			t.Fatalf("want 6 answers in full and no secret, got %d in\n%s", stored, file)
		}
		history, err := Read(dir)
		if err == nil {
			_, err = history.Unseal()
		}
		if err != nil {
			t.Fatal(err)
		}
		for i, step := range slices.Collect(history.steps.all()) {
			var e effect.ForgeIssue
			if err := step.deliver(&e); err != nil || e.Result.Body != bodies[i] {
				t.Fatalf("step %d: got %q, %v; want %q", i+1, e.Result.Body, err, bodies[i])
			}
		}
		if err := history.Redo(redo); err != nil {
			t.Fatal(err)
		}
		dir = t.TempDir()
		if j, err = Create(dir, "request", history, sealer()); err != nil {
			t.Fatal(err)
		}
	}
	j.Close()
}
