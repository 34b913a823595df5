package plugin

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// LongText is for a string in a CLI's JSON that may be many megabytes long. It is decoded
// with one copy, where a plain string takes two. A value of another shape leaves it as it is.
type LongText string

// UnmarshalJSON reads valid JSON. Invalid UTF-8 becomes U+FFFD, as in a plain string.
func (t *LongText) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return nil
	}
	rest := data[1 : len(data)-1]
	var text strings.Builder
	text.Grow(len(rest))
	for {
		plain, escape, found := bytes.Cut(rest, []byte(`\`))
		writeValid(&text, plain)
		if !found {
			*t = LongText(text.String())
			return nil
		}
		var r rune
		r, rest = unescape(escape)
		text.WriteRune(r)
	}
}

func writeValid(text *strings.Builder, data []byte) {
	if utf8.Valid(data) {
		text.Write(data)
		return
	}
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		text.WriteRune(r)
		data = data[size:]
	}
}

// unescape reads what follows a backslash in a valid JSON string.
func unescape(data []byte) (r rune, rest []byte) {
	if data[0] != 'u' {
		const letters, meanings = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
		return rune(meanings[strings.IndexByte(letters, data[0])]), data[1:]
	}
	r, rest = codeUnit(data[1:])
	if utf16.IsSurrogate(r) && bytes.HasPrefix(rest, []byte(`\u`)) {
		second, after := codeUnit(rest[2:])
		if pair := utf16.DecodeRune(r, second); pair != utf8.RuneError {
			return pair, after
		}
	}
	return r, rest // half a pair is written as U+FFFD
}

func codeUnit(data []byte) (unit rune, rest []byte) {
	n, _ := strconv.ParseUint(string(data[:4]), 16, 16) // the JSON is valid
	return rune(n), data[4:]
}
