package journal

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/core/internal/flow/effect"
)

// A writer makes up a flow. Each command names its place in the flow and carries
// what went before it in its branch, so a wrong replay changes every later one.
type writer struct {
	*rand.Rand
	source strings.Builder
	count  int
	races  bool
	halts  bool // the flow halts here and there, and uses a param in all that it asks
}

const changeableParams = "PARAMS = {'word': param.string('')}\n"

func (w *writer) function(depth int) string {
	w.count++
	name := fmt.Sprintf("f%d", w.count)
	some := func(form string) string {
		var calls []string
		for i := range 2 + w.IntN(2) {
			calls = append(calls, fmt.Sprintf(form, w.function(depth-1), i))
		}
		return "[" + strings.Join(calls, ", ") + "]"
	}
	var body []string
	for i := range 1 + w.IntN(3) {
		at := fmt.Sprintf(`at + "/%d"`, i)
		branch := fmt.Sprintf(`lambda: %%s(ctx, %s + ".%%d")`, at)
		kind := w.IntN(2)
		if depth > 0 {
			kind = w.IntN(9)
		}
		word, declared, passed := `""`, "", ""
		if w.halts {
			word, declared, passed = `"<%s>" % ctx.params.word`, ", params = PARAMS", ", params = {'word': ctx.params.word}"
		}
		var value string
		switch kind {
		case 0:
			value = fmt.Sprintf(`ctx.workspace.exec(%s + %s + " " + str(hash(str(got)))).stdout`, at, word)
		case 1:
			value = fmt.Sprintf(`attempt(ctx.agents.a.turn, %s + %s + " %s").ok`, at, word, []string{"work", "FAIL"}[w.IntN(2)])
		case 2:
			value = fmt.Sprintf(`[%s(ctx, %s + str(-i)) for i in range(2)]`, w.function(depth-1), at)
		case 3:
			value = fmt.Sprintf("parallel(%s, limit = %d)", some(branch), 1+w.IntN(3))
		case 4:
			value = fmt.Sprintf("[r.value for r in each(%s, lambda f: f())]", some(branch))
		case 5:
			value = fmt.Sprintf(`attempt(parallel, %s + [lambda: ctx.agents.a.turn(%s + " FAIL")]).error.kind`, some(branch), at)
		case 6:
			value, w.races = "race("+some(branch)+")", true
		default:
			callee := w.function(depth - 1)
			fmt.Fprintf(&w.source, "flow(lambda ctx: %s(ctx, ctx.task), name = %[1]q, agents = {'a': agent()}%s)\n", callee, declared)
			value = fmt.Sprintf(`call(%q, %s%s)`, callee, at, passed)
		}
		body = append(body, "  got.append("+value+")\n")
		if w.halts && w.IntN(6) == 0 {
			body = append(body, "  halt('stop')\n")
		}
	}
	fmt.Fprintf(&w.source, "def %s(ctx, at):\n  got = []\n  print(at)\n%s  return got\n", name, strings.Join(body, ""))
	return name
}

func TestAnyCutIsResumedExactly(t *testing.T) {
	dir, cuts := t.TempDir(), 0
	for seed := range uint64(60) {
		w := &writer{Rand: rand.New(rand.NewPCG(seed, 1))}
		source := fmt.Sprintf("flow(lambda ctx: %s(ctx, ''), agents = {'a': agent()})", w.function(2))
		s := newHarness(t, w.source.String()+source)
		uncut := s.play(nil, seed)
		if uncut.err != nil {
			t.Fatalf("seed %d: %v", seed, uncut.err)
		}
		lines := bytes.SplitAfter(uncut.file, []byte("\n"))
		for cut := 1; cut < len(lines); cut++ {
			torn := lines[cut][:w.IntN(max(1, len(lines[cut])-1))]
			if err := os.WriteFile(filepath.Join(dir, FileName), append(bytes.Join(lines[:cut], nil), torn...), 0o600); err != nil {
				t.Fatal(err)
			}
			history, _, err := s.fit(dir, false)
			if err != nil {
				t.Fatalf("seed %d, cut %d: %v", seed, cut, err)
			}
			resumed := s.play(history, seed+uint64(cut))
			finished := uncut.heard[:cut-1]
			switch {
			case resumed.err != nil:
				t.Fatalf("seed %d, cut %d: %v", seed, cut, resumed.err)
			case !slices.Equal(resumed.heard[:cut-1], finished) || !bytes.HasPrefix(resumed.file, bytes.Join(lines[:cut], nil)):
				t.Fatalf("seed %d, cut %d: replayed %q, want %q", seed, cut, resumed.heard[:cut-1], finished)
			case slices.ContainsFunc(resumed.started, func(step effect.Step) bool {
				return slices.ContainsFunc(finished, func(h hearing) bool { return h.id == step.ID })
			}):
				t.Fatalf("seed %d, cut %d: a finished effect was done again", seed, cut)
			case !w.races && resumed.value != uncut.value:
				t.Fatalf("seed %d, cut %d: returned %s, want %s", seed, cut, resumed.value, uncut.value)
			}
			cuts++
		}
	}
	if cuts < 1000 {
		t.Errorf("only %d cuts were tried", cuts)
	}
}
