package secret

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"
)

// A coverer writes asterisks over the secrets of a text, in place, from its start to its end.
type coverer struct {
	text  []byte
	spans []span // by their starts; those that the walk has passed are dropped
	runs  []run  // what has been overwritten
}

func newCoverer(text []byte, spans []span) *coverer {
	spans = slices.DeleteFunc(slices.Clone(spans), func(s span) bool { return s.end <= s.start })
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return &coverer{text: text, spans: spans}
}

// marked reports whether a secret has a byte in text[from:to]. No later call may have a lower from.
func (c *coverer) marked(from, to int) bool {
	for len(c.spans) > 0 && c.spans[0].end <= from {
		c.spans = c.spans[1:]
	}
	return len(c.spans) > 0 && c.spans[0].start < to
}

// fill writes asterisks over text[from:to].
func (c *coverer) fill(from, to int) {
	last := len(c.runs) - 1
	if last < 0 || c.runs[last].At+len(c.runs[last].Text) != from {
		c.runs = append(c.runs, run{At: from})
		last++
	}
	c.runs[last].Text = append(c.runs[last].Text, c.text[from:to]...)
	for i := from; i < to; i++ {
		c.text[i] = '*'
	}
}

// cover covers the whole text. If that, or a line of it, is valid JSON, it stays so.
func (c *coverer) cover() {
	if json.Valid(c.text) {
		c.coverJSON(0, len(c.text))
		return
	}
	from := 0
	for line := range bytes.Lines(c.text) {
		to := from + len(line)
		switch {
		case !c.marked(from, to):
		case json.Valid(line):
			c.coverJSON(from, to)
		default:
			c.coverText(from, to)
		}
		from = to
	}
}

// coverText covers each character that has a marked byte, except for newlines.
func (c *coverer) coverText(at, to int) {
	for at < to && c.marked(at, to) {
		// Decoding finds its step again within one character, so the text before that is skipped.
		at = max(at, c.spans[0].start-(utf8.UTFMax-1))
		_, size := utf8.DecodeRune(c.text[at:to])
		if c.text[at] != '\n' && c.marked(at, at+size) {
			c.fill(at, at+size)
		}
		at += size
	}
}

// coverJSON covers the marked characters of strings, and turns marked numbers into strings.
func (c *coverer) coverJSON(at, to int) {
	inString := false
	for at < to && c.marked(at, to) {
		end := at + tokenSize(c.text[at:to], inString)
		switch {
		case c.text[at] == '"':
			inString = !inString
		case !c.marked(at, end):
		case inString:
			c.fill(at, end)
		case end-at > 1:
			c.fill(at, end)
			c.text[at] = '"'
			c.text[end-1] = '"'
		}
		at = end
	}
}

// tokenSize returns the length of the next character, escape or number of valid JSON.
func tokenSize(text []byte, inString bool) int {
	switch {
	case inString && text[0] == '\\' && text[1] == 'u':
		return len(`\u0000`)
	case inString && text[0] == '\\':
		return len(`\n`)
	case !inString && strings.IndexByte("-0123456789", text[0]) >= 0:
		return len(text) - len(bytes.TrimLeft(text, "+-.0123456789eE"))
	}
	_, size := utf8.DecodeRune(text)
	return size
}
