package progress

import (
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin/failure"
)

func TestFormats(t *testing.T) {
	for _, pair := range [][2]string{
		{Count(999), "999"}, {Count(1234), "1.2k"}, {Count(40_000), "40.0k"}, {Count(999_999), "1.00M"}, {Count(1_250_000), "1.25M"},
		{Money(0.0042), "$0.0042"}, {Money(0.00999), "$0.01"}, {Money(0.61), "$0.61"}, {Money(99.999), "$100"},
		{Seconds(74.4), "74s"}, {Seconds(725), "12m05s"}, {Elapsed(482 * time.Minute), "8h02m"}, {Elapsed(-time.Hour), "0s"},
		{Clean("a\x1b[31mb\x1b]8;;x\x1b\\c\u009b\x00\u202e\r\n\td\re\xff"), "abc\n\td\ne\ufffd"},
		{Line(" a\n b ", 3), "a b"}, {Line("ééééé", 4), "ééé…"},
	} {
		if pair[0] != pair[1] {
			t.Errorf("got %q, want %q", pair[0], pair[1])
		}
	}
}

func TestLastLines(t *testing.T) {
	for text, want := range map[string][]string{"\n": nil, "a": {"a"}, "a\nb\n": {"a", "b"}, "cut\nb\nc": {"b", "c"}} {
		if got, cut := lastLines(text, 2); !slices.Equal(got, want) || cut != strings.HasPrefix(text, "cut") {
			t.Errorf("%q: got %q, cut %v", text, got, cut)
		}
	}
}

func FuzzClean(f *testing.F) {
	f.Add("\x1b\x1b[0m[2J\xc2\x1b[m\x9b\r")
	f.Fuzz(func(t *testing.T, text string) {
		obeyed := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
		if got := Clean(text); strings.ContainsFunc(got, obeyed) || !utf8.ValidString(got) {
			t.Errorf("Clean(%q) = %q", text, got)
		}
		if got := Line(text, 5); strings.ContainsFunc(got, unicode.IsControl) || utf8.RuneCountInString(got) > 5 {
			t.Errorf("Line(%q) = %q", text, got)
		}
	})
}

func TestEscaped(t *testing.T) {
	for line, want := range map[string]string{
		"+\tcafé \xff\f\r\n":   "+\tcafé \xff\f\r\n",
		"\x1b]0;title\a\n":     `\x1b]0;title\a` + "\n",
		"seen\rhidden\r\n":     `seen\rhidden` + "\r\n",
		"\u009b2J \u202eabc\r": `\u009b2J \u202eabc\r`,
	} {
		if got := Escaped(line); got != want {
			t.Errorf("Escaped(%q) = %q, want %q", line, got, want)
		}
	}
}

func TestAlert(t *testing.T) {
	for want, e := range map[string]event.Event{
		"\x1b]9;hmz: actor asks: a b\x1b\\\a": {Kind: event.Asks, Question: "q1", Agent: "actor", Text: "a\a\x1b\u009c\nb\x1b]0;title\a"},
		"\x1b]9;hmz: done\x1b\\\a":            {Kind: event.Ended, Ending: &event.Ending{How: event.HowDone}},
		"\x1b]9;hmz: waiting\x1b\\\a":         {Kind: event.Notice, Failure: failure.Throttled, Text: "waiting"},
		"":                                    {Kind: event.Asks, Text: "nobody is waited for"},
	} {
		if got := Alert(e); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
