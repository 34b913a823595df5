package interp

import (
	"strings"
	"testing"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
)

func runWithin(t *testing.T, limit uint64, lines ...string) error {
	t.Helper()
	thread := newThread(maxSteps, 1000, nil)
	guardOf(thread).memory = newMemoryWatch(limit)
	queue := effect.Concurrently(t.Context(), executorFunc(func(effect.Effect) error { return nil }))
	_, err := flowOf(t, lines...).runOn(t.Context(), thread, Input{}, queue)
	return err
}

func TestAFlowThatHoardsIsStopped(t *testing.T) {
	for _, hoard := range []string{"grow(len)", "attempt(grow, len)", "each([len, len], grow)", "grow(lambda _: sleep(1))"} {
		err := runWithin(t, 16<<20,
			"held = []",
			"def grow(between):",
			"  for _ in range(2000): held.append('x' * (1 << 20)); between('')",
			hoard)
		if failure.KindOf(err) != failure.Limit || !strings.Contains(err.Error(), "demo.star:") || !strings.Contains(err.Error(), "holds more than 16 MiB") {
			t.Errorf("%s: got %v", hoard, err)
		}
	}
}

func TestGarbageIsNotHeld(t *testing.T) {
	if err := runWithin(t, 256<<20, "held = 'x' * (128 << 20)", "for _ in range(8000): 'y' * (64 << 10)", "return len(held)"); err != nil {
		t.Error(err)
	}
}
