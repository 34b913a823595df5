package journal

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/interp"
)

const withParams = `
def main(ctx):
  turn, sh = ctx.agents.a.turn, ctx.workspace.exec
  %s
def sub(ctx):
  ctx.agents.a.turn("sub")
  while ctx.workspace.exec(getattr(ctx.params, "check")).status:
    ctx.agents.a.turn("again")
    halt("red")
PARAMS = {"check": param.string("false"), "rounds": param.int(2), "file": param.string("a", fixed = True)}
flow(main, agents = {"a": agent()}, params = PARAMS)
flow(sub, name = "sub", agents = {"a": agent()}, params = PARAMS)`

func TestAChangedParam(t *testing.T) {
	const rounds = "for i in range(ctx.params.rounds): turn(str(i)); sh(ctx.params.check)"
	for _, row := range []struct{ body, change, want string }{
		// The new value counts from the start, if the steps so far allow that.
		{rounds + "\nturn('SPENT')", "file=b", "did [SPENT]"},
		{rounds + "\nfail('red')", "rounds=3", "did [2 false]"},
		{"check = ctx.params.check\nturn('one')\nsh(check, check = True)", "check=true", "did [true]"},
		// Else it takes over at the live point.
		{"while sh(ctx.params.check).status: turn('fix'); halt('red')\nturn('two')", "check=true", "did [true two]"},
		{rounds + "\nhalt('red')\n" + rounds, "rounds=1", "did [0 false]"},
		{"turn(str(ctx.params))\nhalt('red')\nturn(json.encode(ctx.params.check))", "check=true", `did ["true"]`},
		{"call('sub', params = {'check': ctx.params.check})", "check=true", "did [true]"},
		// A flow that would end as it did goes back to where it last used the param.
		{rounds + "\nfail('%s is red' % ctx.params.check)", "check=true", "did [true]"},
		{"check = ctx.params.check\nturn('one')\nsh(check).status and halt('red')\nturn('two')", "check=true", "did [true two]"},
		{"'b' in sh('cat ' + ctx.params.file).stdout or halt('no items')\nturn(ctx.params.file)", "file=b", "did [b cat b]"},
		// No answer is paid for twice.
		{"sh(ctx.params.check)\nturn('one')\nfail('red')", "check=true", "demo.star:4:16, and ends before it reads it again"},
		{"check = ctx.params.check\nfor i in range(9): sh(check); turn('fix'); halt('red')", "check=true", "demo.star:4:21, and does not read it again"},
		{"turn(ctx.params.file)\nhalt('red')\nturn(ctx.params.file)", "file=b", "the flow declares it fixed"},
	} {
		s := newHarness(t, fmt.Sprintf(withParams, strings.ReplaceAll(row.body, "\n", "\n  ")))
		if first := s.play(nil, 0); first.err == nil {
			t.Fatalf("%s did not fail", row.body)
		}
		name, value, _ := strings.Cut(row.change, "=")
		s.params = map[string]string{name: value}
		history, _, err := s.fit(s.dir, false)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint("did ", asked(s.play(history, 0)))
		}
		if !strings.HasSuffix(got, row.want) {
			t.Errorf("%s\nwith %s: got %s, want %s", row.body, row.change, got, row.want)
		}
	}
}

// Each command and prompt of these flows ends in the param's value. A run is cut
// anywhere or halts, and is resumed with another value, again and again.
func TestHaltsAndChangedParamsLoseNoStep(t *testing.T) {
	halts, cuts := 0, 0
	for seed := range uint64(60) {
		w := &writer{Rand: rand.New(rand.NewPCG(seed, 3)), halts: true}
		source := fmt.Sprintf("flow(lambda ctx: %s(ctx, ''), agents = {'a': agent()}, params = PARAMS)", w.function(2))
		s := newHarness(t, changeableParams+w.source.String()+source)
		var history *History
		answered := map[string]bool{}
		for round := 0; ; round++ {
			if round > 200 {
				t.Fatalf("seed %d: the run does not end", seed)
			}
			word := s.params["word"]
			run := s.play(history, seed+uint64(round))
			for _, step := range run.started {
				text := effect.Subject(step.Effect)
				if answered[step.ID] {
					t.Fatalf("seed %d, round %d: the turn %q was paid for again", seed, round, text)
				}
				if strings.Contains(text, "<") && !strings.Contains(text, "<"+word+">") {
					t.Fatalf("seed %d, round %d: asked for %q, want the word %q", seed, round, text, word)
				}
			}
			fault, _ := errors.AsType[*interp.Error](run.err)
			if run.err != nil && (fault == nil || !fault.Halted) {
				t.Fatalf("seed %d, round %d: %v", seed, round, run.err)
			}
			isCut := round < 6 && w.IntN(2) == 0 && cutShort(t, s.dir, run.file, history, w.Rand)
			if !isCut && run.err == nil {
				break
			}
			if isCut {
				cuts++
			} else {
				halts++
			}
			history = changeAtRandom(t, s, w.Rand, answered)
		}
	}
	if halts < 50 || cuts < 30 {
		t.Errorf("only %d halts and %d cuts were tried", halts, cuts)
	}
}

// cutShort drops some of the steps that a run did live, and reports whether it had any.
func cutShort(t *testing.T, dir string, file []byte, replayed *History, random *rand.Rand) bool {
	t.Helper()
	lines, head := slices.Collect(bytes.Lines(file)), 1
	if replayed != nil {
		head += replayed.keeps.len + len(replayed.added) + replayed.steps.len
	}
	if len(lines) == head {
		return false
	}
	kept := bytes.Join(lines[:head+random.IntN(len(lines)-head)], nil)
	if err := os.WriteFile(filepath.Join(dir, FileName), kept, 0o600); err != nil {
		t.Fatal(err)
	}
	return true
}

// changeAtRandom notes the turns that are answered, and fits the run to one of three words.
func changeAtRandom(t *testing.T, s *harness, random *rand.Rand, answered map[string]bool) *History {
	t.Helper()
	recorded, err := Read(s.dir)
	if err != nil {
		t.Fatal(err)
	}
	for step := range recorded.steps.all() {
		answered[step.ID] = step.isAnswer()
	}
	s.params = map[string]string{"word": fmt.Sprint(random.IntN(3))}
	history, _, err := s.fit(s.dir, false)
	if _, refused := errors.AsType[*ParamError](err); refused { // the flow has nothing left to do
		s.params = s.before
		var outlook Outlook
		history, outlook, err = s.fit(s.dir, false)
		if outlook.Live {
			t.Fatal("a word was refused, although the flow has more to do")
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return history
}
