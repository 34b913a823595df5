package editor

import (
	"slices"
	"strings"
	"testing"

	"hmz.local/core/internal/ui/tui/styled"
)

func TestKeys(t *testing.T) {
	for keys, want := range map[string]string{
		"backspace":                "one\ntwo 漢|",
		"left left delete":         "one\ntwo |👨‍👩‍👧",
		"ctrl+w":                   "one\ntwo |",
		"ctrl+u ctrl+y ctrl+y":     "one\ntwo 漢👨‍👩‍👧two 漢👨‍👩‍👧|",
		"home alt+f ctrl+k ctrl+j": "one\ntwo\n|",
		"alt+b alt+b alt+b left":   "|one\ntwo 漢👨‍👩‍👧",
	} {
		var e Editor
		e.Set("one\r\ntwo 漢👨‍👩‍👧\x1b[31m")
		for key := range strings.FieldsSeq(keys) {
			e.Key(key)
		}
		if e.Insert("|"); e.Text() != want {
			t.Errorf("%s gives %q, want %q", keys, e.Text(), want)
		}
	}
}

func TestWrappingAndClimbing(t *testing.T) {
	var e Editor
	e.Set("漢字 and more")
	lines, cursor := e.View(10, 5)
	if !slices.Equal(lines, []string{"漢字 and ", "more"}) || cursor != (styled.Point{X: 4, Y: 1}) {
		t.Fatalf("got %q with the cursor at %v", lines, cursor)
	}
	if !e.Climb(-1, 10) || e.Climb(-1, 10) {
		t.Error("want one row above")
	}
	if e.Insert("|"); e.Text() != "漢字| and more" {
		t.Errorf("the cursor left its column: %q", e.Text())
	}
}

func TestALargePasteIsOneCell(t *testing.T) {
	var e Editor
	paste := strings.Repeat("0123456789abcde\n", 1<<16)
	e.Insert("see ")
	e.Insert(paste)
	if lines, _ := e.View(60, 10); len(lines) != 1 || e.Text() != "see "+paste {
		t.Errorf("shown as %q", lines)
	}
	if e.Key("backspace"); e.Text() != "see " {
		t.Error("one backspace does not remove it")
	}
}
