package progress

import (
	"strings"
	"unicode"

	"hmz.local/core/internal/record/excerpt"
)

// Clean returns text with nothing in it that a terminal would obey, other than
// newlines and tabs.
func Clean(text string) string {
	// Whole sequences go first, so that their parameters do not stay behind as
	// litter. Safety does not rest on that: every control character is dropped next.
	text = excerpt.Unstyled(text)
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n', r == '\t':
			return r
		case r == '\r':
			return '\n'
		case unicode.IsControl(r), overridesDirection(r):
			return -1
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// overridesDirection reports whether r can make text show in another order
// than it has.
func overridesDirection(r rune) bool {
	return r >= '\u202a' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
}

// Line returns text as one clean line of at most limit characters, the last of
// which is "…" if something was cut.
func Line(text string, limit int) string {
	// A tool's arguments may be megabytes long, and only their start is shown.
	window := min(len(text), 64*limit)
	line := []rune(strings.Join(strings.Fields(Clean(text[:window])), " "))
	if len(line) <= limit && window == len(text) {
		return string(line)
	}
	return string(line[:min(len(line), limit-1)]) + "…"
}

// lastLines returns up to count lines from the end of text, and whether there
// were more.
func lastLines(text string, count int) (lines []string, cut bool) {
	text = strings.TrimRight(text, "\r\n")
	if text == "" {
		return nil, false
	}
	start := len(text)
	for ; count > 0 && start >= 0; count-- {
		start = strings.LastIndexByte(text[:start], '\n')
	}
	return strings.Split(text[start+1:], "\n"), start >= 0
}
