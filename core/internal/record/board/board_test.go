package board

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"hmz.local/core/internal/record/event"
)

type clock struct{ now time.Time }

func (c *clock) pass(seconds int) { c.now = c.now.Add(time.Duration(seconds) * time.Second) }

func newStage() (*Tracker, *clock) {
	c := &clock{time.Unix(1_900_000_000, 0)}
	return NewTracker(Config{Now: func() time.Time { return c.now }}), c
}

// recordByHand has the tracker write its file only when the test calls save, so that the test can stand for a kill at any moment.
func recordByHand(t *testing.T, items *Tracker) (dir string, save func()) {
	t.Helper()
	w := &writer{dir: t.TempDir()}
	items.file = w
	t.Cleanup(func() { w.file.Close() })
	return w.dir, func() { items.save(w, false) }
}

func read(t *testing.T, dir string, limit int) Board {
	t.Helper()
	b, err := Read(dir, limit)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func names(b Board) (all []string) {
	for _, item := range b.Items {
		all = append(all, item.Name)
	}
	return all
}

func dollars(n float64) event.Usage { return event.Usage{Output: 1, Cost: &n} }

func TestTitles(t *testing.T) {
	const secret = "sk-0123456789abcdefghijklmnopqrstuvwxyz"
	items := NewTracker(Config{Mask: func(text string) string { return strings.ReplaceAll(text, secret, "***") }})
	for _, c := range [][2]string{
		{"a.go", "a.go"},
		{"a.go (2)", "a.go (2)"},
		{"a.go", "a.go (3)"},
		{" two\n\tlines ", "two lines"},
		{"\x1b]0;x\aevil\u202e.go", "]0;x evil .go"},
		{"\n", "unnamed"},
		{"this / that", "this/that"},
		{"a key that the cut would split: " + secret, "a key that the cut would split: ***"},
		{strings.Repeat("word ", 100), strings.Repeat("word ", 9) + "wo…"},
		{"services/" + strings.Repeat("deep/", 20) + "main.go", "services/dee…ep/deep/deep/deep/deep/deep/main.go"},
	} {
		if got := items.Add(nil, c[0]).ItemName(); got != c[1] {
			t.Errorf("%q is named %q, want %q", c[0], got, c[1])
		}
	}
}

func TestNamesAreUniqueAndSafeAndAnyLimitGivesABoard(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "b", " ", "/", " / ", " (2)", "\n", "\x1b", "\xff", "\u202e", "é", strings.Repeat("x", 30)}
	items, _ := newStage()
	dir, save := recordByHand(t, items)
	entries := []*Entry{nil}
	for range 2000 {
		var text strings.Builder
		for range random.IntN(5) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		add := []func(*Entry, string) *Entry{items.Add, items.Phase}[random.IntN(2)]
		e := add(entries[random.IntN(len(entries))], text.String())
		items.Begin(e)
		items.End(e, []State{Done, Failed, Stopped}[random.IntN(3)], text.String())
		entries = append(entries, e)
	}
	save()
	for _, limit := range []int{0, 1, 50} {
		b := read(t, dir, limit)
		if held := items.Board(limit); !slices.Equal(names(b), names(held)) || b.More != held.More || b.Count != held.Count {
			t.Errorf("with the limit %d, the file and the tracker differ", limit)
		}
		seen := map[string]bool{"": true}
		for _, item := range b.Items {
			unsafe := !utf8.ValidString(item.Name) || strings.ContainsFunc(item.Name+item.Status, unicode.IsControl)
			if unsafe || seen[item.Name] || !seen[item.Parent] || utf8.RuneCountInString(item.Title) > maxTitle+6 {
				t.Fatalf("with the limit %d, got %+v", limit, item)
			}
			seen[item.Name] = true
		}
	}
}

func TestTheCountAndTheEstimate(t *testing.T) {
	items, c := newStage()
	stage := items.Phase(nil, "fix")
	items.Begin(stage)
	var all []*Entry
	for i := range 7 {
		all = append(all, items.Add(stage, fmt.Sprint(i)))
	}
	items.Add(all[0], "inner")
	items.Begin(all[0])
	items.Begin(all[1])
	if got := items.Board(0).Count.String(); got != "0 of 7" {
		t.Errorf("at the start: %s", got)
	}
	c.pass(60)
	items.End(all[0], Done, "")
	items.End(all[1], Failed, "no")
	items.Begin(all[2])
	items.Begin(all[3])
	over := items.Wait("fix / 3")
	b := items.Board(3)
	if got := b.Count.String(); got != "2 of 7, 1 failed, about 3m left" {
		t.Errorf("after one round of two: %s", got)
	}
	if !slices.Equal(names(b), []string{"fix", "fix / 2", "fix / 3"}) || b.More != 6 || b.Items[2].State != Waiting {
		t.Errorf("want those that run and wait, got %+v", b)
	}
	over()
	items.Finish()
	if b := items.Board(0); b.Count.String() != "2 of 7, 1 failed" || b.Items[4].State != Stopped {
		t.Errorf("at the end: %+v", b)
	}
}

func TestAKillLosesNoMoneyAndAResumeGoesOn(t *testing.T) {
	first, c := newStage()
	dir, save := recordByHand(t, first)
	a, b := first.Add(nil, "a"), first.Add(nil, "b")
	first.Add(nil, "dropped")
	first.Begin(a)
	first.Begin(b)
	first.BeginTurn("a").Update(dollars(1))
	cut := first.BeginTurn("b")
	c.pass(10)
	first.End(a, Done, "")
	save()
	cut.Update(dollars(2))
	cut.Update(dollars(3))
	if got := read(t, dir, 0).Items[1]; got.State != Stopped || got.Seconds != 10 || *got.Cost != 3 {
		t.Errorf("after the kill: %+v", got)
	}

	second, c := newStage()
	var told []string
	second.config.Emit = func(events ...event.Event) {
		for _, e := range events {
			told = append(told, string(e.Kind)+" "+e.Item)
		}
	}
	if err := second.CarryOver(dir, t.TempDir()); err != nil {
		t.Fatal(err)
	}
	second.Resume()
	a, b = second.Add(nil, "a"), second.Add(nil, "b")
	second.Begin(a)
	second.Begin(b)
	c.pass(1)
	second.End(a, Done, "")
	second.Touch("b")
	second.BeginTurn("b").Update(dollars(4))
	second.End(b, Done, "")
	second.DropUnused()
	var got []string
	for _, item := range second.Board(0).Items {
		got = append(got, fmt.Sprint(item.Name, " ", item.State, " ", item.Seconds, item.Turns, *item.Cost))
	}
	if want := []string{"a done 10 1 1", "b done 11 2 7"}; !slices.Equal(got, want) {
		t.Errorf("after the resume: %q, want %q", got, want)
	}
	if want := []string{"item-begins b", "item-ends b"}; !slices.Equal(told, want) {
		t.Errorf("the resume told %q, want %q", told, want)
	}
}

func TestOneUnknownCostMakesTheSumUnknown(t *testing.T) {
	items, _ := newStage()
	items.Add(items.Add(nil, "a"), "b")
	items.BeginTurn("a").Update(dollars(1))
	turn := items.BeginTurn("a / b")
	turn.Update(event.Usage{Output: 5})
	if cost := items.Board(0).Items[0].Cost; cost != nil {
		t.Errorf("got %v, want no cost", *cost)
	}
	turn.Update(dollars(2))
	if cost := items.Board(0).Items[0].Cost; cost == nil || *cost != 3 {
		t.Errorf("got %v once the turn has a price, want 3", cost)
	}
}

func patchOf(file string, added int) string {
	return "diff --git a/" + file + " b/" + file + "\n--- a\n+++ b\n@@ -1 +1 @@\n--- old\n" + strings.Repeat("+new\n", added)
}

func TestACopyCountsNetUntilItIsShared(t *testing.T) {
	items, _ := newStage()
	dir, _ := recordByHand(t, items)
	outer := items.Add(nil, "outer")
	items.Add(outer, "a")
	items.Add(outer, "b")
	turn := func(name, patch, net string) {
		items.AddPatch(name, "/copy", patch)
		if items.Use(name, "/copy") {
			if err := items.SetPatch("/copy", net); err != nil {
				t.Fatal(err)
			}
		}
	}
	turn("outer / a", patchOf("x", 5), patchOf("x", 5))
	turn("outer / a", patchOf("x", 5), patchOf("x", 2))
	turn("outer / b", patchOf("y", 1), patchOf("x", 2)+patchOf("y", 1))
	turn("outer / b", patchOf("y", 1), patchOf("x", 2)+patchOf("y", 1))
	var got []string
	for _, item := range items.Board(0).Items {
		got = append(got, item.Changes())
	}
	if want := []string{"2 files +3 -2", "1 file +2 -1", "1 file +2 -2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if patch, err := Patch(dir, "outer / a"); string(patch) != patchOf("x", 2) {
		t.Errorf("got %q, %v", patch, err)
	}
	if _, err := Patch(dir, "outer / b"); !os.IsNotExist(err) {
		t.Errorf("got %v for an item that had no copy to itself", err)
	}
}

func TestWorkThatIsPickedIntoASecondCopyCountsOnce(t *testing.T) {
	items, _ := newStage()
	dir, _ := recordByHand(t, items)
	items.Add(items.Phase(nil, "all"), "a")
	for _, c := range []struct{ folder, net, want string }{
		{"/first", patchOf("x", 1), patchOf("x", 1)},
		{"/second", patchOf("x", 2), patchOf("x", 2)},
		{"/second", "", patchOf("x", 1)},
	} {
		items.Use("all / a", c.folder)
		if err := items.SetPatch(c.folder, c.net); err != nil {
			t.Fatal(err)
		}
		patch, _ := Patch(dir, "all / a")
		if all := items.Board(0).Items[0]; string(patch) != c.want || all.Files != 1 || all.Added != measure(c.want).Added {
			t.Errorf("got %s and the patch %q, want %q", all.Changes(), patch, c.want)
		}
	}
}

func TestAnOldEpicHasAnEmptyBoardAndADamagedOneAnError(t *testing.T) {
	dir := t.TempDir()
	if b := read(t, dir, 0); b.Items == nil || len(b.Items) > 0 {
		t.Errorf("got %+v", b)
	}
	if err := os.WriteFile(filepath.Join(dir, FileName), []byte(`{"items":3}`+"\n{"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(dir, 0); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("got %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(`{"items":1,"bytes":13}` + "\n" + `{"name":"a"}` + "\n" + `{"items":["a"],"cost":{"dollars":1,"priced":1}}` + "\n")
	f.Add(`{"items":-1,"bytes":-99}`)
	f.Fuzz(func(t *testing.T, text string) {
		if _, items, _ := decode(strings.NewReader(text), 2); len(items) > 2 {
			t.Errorf("got %d items", len(items))
		}
	})
}

func TestTable(t *testing.T) {
	for value, want := range map[string][][]string{
		`[{"z":"a\n\u001bb","n":1},{"n":null,"l":["x","y"]}]`: {{"z", "n", "l"}, {"a b", "1", ""}, {"", "", "x, y"}},
		`{"one":{"ok":true},"two":{"ok":{"a": 1}}}`:           {{"", "ok"}, {"one", "true"}, {"two", `{"a":1}`}},
		`{"items":[{"a":1}]}`:                                 {{"a"}, {"1"}},
		`{"done":true,"rounds":[1, 2]}`:                       {{"name", "value"}, {"done", "true"}, {"rounds", "[1,2]"}},
		`[1]`:                                                 nil,
		`[]`:                                                  nil,
		`{}`:                                                  nil,
		`"text"`:                                              nil,
		`null`:                                                nil,
		`{"a":`:                                               nil,
	} {
		var got [][]string
		if columns, rows, ok := Table(json.RawMessage(value)); ok {
			got = append([][]string{columns}, rows...)
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %q, want %q", value, got, want)
		}
	}
}

func FuzzTable(f *testing.F) {
	f.Add(`[{"a":1,"a":2},{"b":"\u0007"}]`)
	f.Add(`{"x":{},"y":{"a":[null]}}`)
	f.Fuzz(func(t *testing.T, value string) {
		columns, rows, _ := Table(json.RawMessage(value))
		for _, row := range rows {
			if len(row) != len(columns) || strings.ContainsFunc(strings.Join(slices.Concat(row, columns), ""), unicode.IsControl) {
				t.Errorf("got the row %q under %q", row, columns)
			}
		}
	})
}
