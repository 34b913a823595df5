package secret

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"
)

// marksOf says for each byte of a text whether it is part of a secret.
func marksOf(spans []span, length int) []bool {
	marks := make([]bool, length)
	for _, s := range spans {
		for i := s.start; i < s.end; i++ {
			marks[i] = true
		}
	}
	return marks
}

// cover returns a copy of data with asterisks over the spans, or data itself if there are
// none. If data, or a line of it, is valid JSON, it stays so.
func cover(data []byte, spans []span) []byte {
	if len(spans) == 0 {
		return data
	}
	masked := bytes.Clone(data)
	marks := marksOf(spans, len(data))
	if json.Valid(data) {
		coverJSON(masked, marks)
		return masked
	}
	for line := range bytes.Lines(masked) {
		own := marks[:len(line)]
		marks = marks[len(line):]
		switch {
		case !slices.Contains(own, true):
		case json.Valid(line):
			coverJSON(line, own)
		default:
			coverText(line, own)
		}
	}
	return masked
}

// coverText writes asterisks over each character that has a marked byte, except for newlines.
func coverText(text []byte, marks []bool) {
	for at := 0; at < len(text); {
		_, size := utf8.DecodeRune(text[at:])
		if text[at] != '\n' && slices.Contains(marks[at:at+size], true) {
			fill(text[at : at+size])
		}
		at += size
	}
}

// coverJSON covers the marked characters of strings, and turns marked numbers into strings.
func coverJSON(text []byte, marks []bool) {
	inString := false
	for at := 0; at < len(text); {
		token := text[at : at+tokenSize(text[at:], inString)]
		marked := slices.Contains(marks[at:at+len(token)], true)
		at += len(token)
		switch {
		case token[0] == '"':
			inString = !inString
		case marked && inString:
			fill(token)
		case marked && len(token) > 1:
			fill(token)
			token[0] = '"'
			token[len(token)-1] = '"'
		}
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

func fill(text []byte) {
	for i := range text {
		text[i] = '*'
	}
}
