package styled

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestWrap(t *testing.T) {
	for text, want := range map[string][]string{
		"one two three":         {"one two", "three"},
		"abcdefghij":            {"abcdefgh", "ij"},
		"漢字漢字漢":                 {"漢字漢字", "漢"},
		"a\n\n  b":              {"a", "", "  b"},
		"a\x1b]0;t\a\x1b[2Jb\a": {"ab"},
	} {
		if got := Texts(Plain.Rows(text, 8)); !slices.Equal(got, want) {
			t.Errorf("%q wraps as %q, want %q", text, got, want)
		}
	}
}

func TestWrappedRowsFitAndCopyBackWhole(t *testing.T) {
	word := rapid.StringOfN(rapid.RuneFrom([]rune("ab-é漢😀")), 1, 30, -1)
	rapid.Check(t, func(t *rapid.T) {
		text, width := strings.Join(rapid.SliceOfN(word, 1, 20).Draw(t, "words"), " "), rapid.IntRange(2, 40).Draw(t, "width")
		rows := Mark("●", Bold.Rows(text, width))
		for _, row := range rows {
			if Width(row.Text) > width+2 {
				t.Fatalf("%q is too wide", row.Text)
			}
		}
		if got := LineAt(rows, Point{}).Text(rows); got != text {
			t.Fatalf("copied %q", got)
		}
	})
}

func TestSelection(t *testing.T) {
	rows := Mark("●", Plain.Rows("see 漢字.go now\nnext", 40))
	if got := WordAt(rows, Point{X: 8}).Text(rows); got != "漢字.go" {
		t.Errorf("the word is %q", got)
	}
	backwards := Selection{Point{3, 1}, Point{14, 0}}
	if got := backwards.Text(rows); got != "now\nne" {
		t.Errorf("the drag copies %q", got)
	}
	if got := backwards.Show(rows)[1]; got != "  "+Reverse.Paint("ne")+"xt" {
		t.Errorf("the drag shows %q", got)
	}
}
