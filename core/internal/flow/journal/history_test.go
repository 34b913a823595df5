package journal

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/core/internal/config/secret"
)

func demo(lines ...string) string {
	return "def main(ctx):\n  turn, sh = ctx.agents.a.turn, ctx.workspace.exec\n  " + strings.Join(lines, "\n  ") +
		"\nflow(main, agents = {'a': agent()})\nflow(lambda ctx: ctx.agents.a.turn(ctx.task).text, name = 'sub', agents = {'a': agent()})"
}

func asked(p played) (all []string) {
	for _, step := range p.started {
		if text := about(step.Effect, strings.Clone); text != "" {
			all = append(all, strings.TrimPrefix(text, "a: "))
		}
	}
	slices.Sort(all)
	return all
}

func TestWhatEndedARunIsDoneAgain(t *testing.T) {
	for body, want := range map[string][]string{
		`turn("one"); turn("FAIL"); turn("two")`:                             {"FAIL", "two"},
		`turn("one"); sh("false", check = True)`:                             {"false"},
		`turn("one"); turn("SPENT")`:                                         {"SPENT"},
		`call("sub", "one"); call("sub", "FAIL")`:                            {"FAIL"},
		`r = attempt(turn, "FAIL"); sleep(1); r.ok or fail("gave up")`:       {"FAIL"},
		`r = attempt(turn, "FAIL"); sh("tidy"); r.ok or fail(r.error)`:       {"FAIL", "tidy"},
		`r = attempt(turn, "FAIL"); turn("paid for"); r.ok or fail(r.error)`: nil,
		`sh("false").status and fail("red")`:                                 nil,
		`[r.ok or fail(r.error) for r in each(["a", "FAIL", "b"], turn)]`:    {"FAIL"},
		`parallel([lambda: turn("SPENT"), lambda: turn("may finish")])`:      {"SPENT"},
	} {
		for seed := range uint64(6) {
			s := newHarness(t, demo(body))
			if first := s.play(nil, seed); first.err == nil {
				t.Fatalf("%s did not fail", body)
			}
			s.fixed = true
			history, outlook, err := s.fit(s.dir, false)
			if err != nil {
				t.Fatalf("%s: %v", body, err)
			}
			second := s.play(history, seed)
			if got := asked(second); !slices.Equal(got, want) || outlook.Live != (want != nil) || (second.err == nil) != outlook.Live {
				t.Errorf("%s: did %q again and ended with %v; want %q", body, got, second.err, want)
			}
		}
	}
}

func TestAChangedFlow(t *testing.T) {
	before := newHarness(t, demo(`turn("one")`, `sh("make", timeout = 1)`, `turn("two")`))
	before.play(nil, 0)
	for _, row := range []struct {
		lines   []string
		refusal string
		again   []string
	}{
		{[]string{`print("new")`, `turn("one")`, `sh("make", timeout = 9)`, `turn("two")`, `turn("three")`}, "<nil>", []string{"three"}},
		{[]string{`turn("one")`, `sh("make all")`, `turn("two")`}, `demo.star:4:5: step 2 was exec "make", but the flow now asks for exec "make all"`, []string{"make all", "two"}},
		{[]string{`turn("one")`}, `demo.star:4:5: step 2 was exec "make", but the flow now returns before that`, nil},
		{[]string{`turn("one")`, `each(["x"], sh)`}, `but the flow now asks for exec "x"`, []string{"x"}},
	} {
		s := newHarness(t, demo(row.lines...))
		if _, _, err := s.fit(before.dir, false); !strings.HasSuffix(fmt.Sprint(err), row.refusal) {
			t.Errorf("got %v, want %s", err, row.refusal)
		}
		history, _, err := s.fit(before.dir, true)
		if got := asked(s.play(history, 0)); err != nil || !slices.Equal(got, row.again) {
			t.Errorf("%q: did %q (%v), want %q", row.lines, got, err, row.again)
		}
	}
}

func TestDamageNamesItsLine(t *testing.T) {
	s := newHarness(t, demo(`[turn(word) for word in ["one", "two", "three"]]`))
	whole := string(s.play(nil, 0).file)
	lines := strings.SplitAfter(whole, "\n")
	for text, want := range map[string]string{
		"\ufeff" + strings.ReplaceAll(whole, "\n", "\r\n\r\n"):  "3 steps",
		strings.TrimSpace(whole):                                "3 steps",
		whole[:len(whole)-9]:                                    "2 steps",
		whole[:len(whole)-40] + "\x00" + whole[len(whole)-39:]:  "2 steps",
		whole + "\x00\x00\x00\n":                                "3 steps",
		strings.Replace(whole, `"text":"two"`, `"text":"2"`, 1): ":3: the journal is damaged",
		lines[0] + lines[2] + lines[3]:                          ":2: the journal is damaged",
		lines[0] + "{\n" + lines[1]:                             ":2: the journal is damaged",
		`{"t":"journal","v":1}` + "\n":                          "version 1",
		lines[0][:20]:                                           ":1: the journal does not say",
	} {
		if err := os.WriteFile(filepath.Join(s.dir, FileName), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		history, err := Read(s.dir)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(history.steps.len, " steps")
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s, for:\n%s", got, want, text)
		}
	}
}

func FuzzRead(f *testing.F) {
	var sum chain
	sealer := secret.NewSealer(secret.Masker{})
	head, _ := sum.encode(record{Kind: kindHead, Version: version, Request: []byte("1")}, sealer)
	step, _ := sum.encode(record{Kind: kindStep, ID: "0#1", Op: "now"}, sealer)
	whole := bytes.Join([][]byte{head, step}, nil)
	f.Add(whole)
	f.Fuzz(func(t *testing.T, text []byte) {
		if h, err := read(&source{data: text}); err == nil && (h.Request == nil || h.steps.len > bytes.Count(text, []byte(`"sum"`))) {
			t.Errorf("%q was read as %+v", text, h)
		}
	})
}
