package journal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"hmz.local/core/internal/config/secret"
)

func wholeJournal(t *testing.T, dir string) []byte {
	t.Helper()
	var whole bytes.Buffer
	if err := WriteWhole(&whole, dir); err != nil {
		t.Fatal(err)
	}
	return whole.Bytes()
}

func linkFrom(t *testing.T, size int64) {
	t.Helper()
	was := shortestLinked
	shortestLinked = size
	t.Cleanup(func() { shortestLinked = was })
}

// Each run of a chain is resumed after a halt, a redo or a changed param, and then its epic is removed.
// A chain that links must go exactly as one that copies.
func TestLinkedLinesReplayAsCopiedOnesDo(t *testing.T) {
	sums := regexp.MustCompile(`,"sum":"\w+"`)
	links := 0
	chain := func(seed uint64, shortest int64) (told []string) {
		linkFrom(t, shortest)
		w := &writer{Rand: rand.New(rand.NewPCG(seed, 4)), halts: true}
		main := fmt.Sprintf("flow(lambda ctx: [%s(ctx, str(i)) + [halt('stop')] for i in range(5)], agents = {'a': agent()}, params = PARAMS)", w.function(2))
		s := newHarness(t, changeableParams+w.source.String()+main)
		var history *History
		for round := range uint64(5) {
			before := s.dir
			run := s.play(history, seed+round)
			if history != nil {
				os.RemoveAll(before)
			}
			links += bytes.Count(run.file, []byte(`"t":"earlier"`))
			told = append(told, fmt.Sprint(run.heard, run.err), string(sums.ReplaceAll(wholeJournal(t, s.dir), nil)))
			s.redo = w.IntN(2) * w.IntN(len(run.heard)/2+1)
			history = changeAtRandom(t, s, w.Rand, map[string]bool{})
		}
		return told
	}
	for seed := range uint64(8) {
		copied, linked := chain(seed, math.MaxInt64), chain(seed, int64(seed)*100)
		for i := range copied {
			if copied[i] != linked[i] {
				t.Fatalf("seed %d, round %d: with links\n%s\nand with copies\n%s", seed, i/2, linked[i], copied[i])
			}
		}
	}
	if links < 30 {
		t.Errorf("only %d stretches were linked", links)
	}
}

// resumedOnce returns a harness whose journal has linked that of a run with a long answer.
func resumedOnce(t *testing.T, masker secret.Masker) (s *harness, first string) {
	t.Helper()
	s = newHarness(t, demo(`turn("made-up-0123456789 " + "long " * 9000)`, `halt("stop")`, `turn("two")`))
	s.play(nil, 0)
	first = filepath.Join(s.dir, FileName)
	history, _, err := s.fit(s.dir, false)
	if err != nil {
		t.Fatal(err)
	}
	s.masker = masker
	if resumed := s.play(history, 0); resumed.err != nil || !slices.Equal(asked(resumed), []string{"two"}) {
		t.Fatalf("the resume did %q: %v", asked(resumed), resumed.err)
	}
	return s, first
}

func TestALinkedFileIsChecked(t *testing.T) {
	s, first := resumedOnce(t, secret.Masker{})
	linked, _ := Linked(s.dir)
	original, _ := os.Stat(first)
	if link, err := os.Stat(linked[0]); err != nil || !os.SameFile(link, original) {
		t.Fatalf("%s is not the first run's file: %v", linked[0], err)
	}
	stored := regexp.MustCompile(`\n\{"t":"earlier","lines":\{"epic":"\w+","kind":"step","from":0,"to":\d+,"check":"\w{8}"\},"sum":"\w{8}"\}\n`)
	if own, _ := os.ReadFile(filepath.Join(s.dir, FileName)); !stored.Match(own) {
		t.Errorf("the line for a stretch has changed, so recorded runs may no longer resume:\n%s", own)
	}
	text, _ := os.ReadFile(first)
	other := newHarness(t, demo(`turn("other " * 9000)`)).play(nil, 0).file
	for want, damaged := range map[string][]byte{
		"whose line 2 has changed":       bytes.Replace(text, []byte("long long"), []byte("long LONG"), 1),
		"has been cut short":             text[:len(text)/2],
		"has been cut short or replaced": other,
		"no such file":                   nil,
	} {
		os.Remove(linked[0])
		if damaged != nil {
			_ = os.WriteFile(linked[0], damaged, 0o600)
		}
		if _, err := Read(s.dir); !strings.Contains(fmt.Sprint(err), FileName+":2: the journal is damaged") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAFileThatShowsANewSecretIsNotLinked(t *testing.T) {
	t.Setenv("HUMANIZE_HOME", t.TempDir())
	s, _ := resumedOnce(t, secret.Masker{}.With("made-up-0123456789"))
	if linked, _ := Linked(s.dir); len(linked) > 0 || bytes.Contains(wholeJournal(t, s.dir), []byte("made-up-")) {
		t.Errorf("the new epic shows the secret; it has linked %q", linked)
	}
}

func TestAJournalThatGoesBeforeItsReplayIsAFault(t *testing.T) {
	s := newHarness(t, demo(`turn("one")`, `turn("SPENT")`))
	s.play(nil, 0)
	history, _, err := s.fit(s.dir, false)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(filepath.Join(s.dir, FileName), 0); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if _, err := Create(dir, "request", history, new(secret.Sealer)); !strings.Contains(fmt.Sprint(err), "has changed since it was read") || Exists(dir) {
		t.Errorf("got %v, and a journal: %t", err, Exists(dir))
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(`a,"result":{`, `{"a":["\\",{"result":"\"},"}],"error":1}`)
	f.Add("", `"a\\\\"`)
	f.Add("}", "12")
	f.Fuzz(func(t *testing.T, about, result string) {
		line, err := json.Marshal(record{Kind: kindStep, About: about, Result: []byte(result), Ends: about + "."})
		if err != nil {
			return
		}
		var want record
		_ = json.Unmarshal(line, &want)
		if got, err := decode(line); err != nil || !bytes.Equal(got.Result, want.Result) || got.About != want.About || got.Ends != want.Ends {
			t.Errorf("%s was read as %+v: %v", line, got, err)
		}
	})
}
