package event

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"
)

// A jsonBuffer appends JSON values, each after a literal prefix. Events do not
// go through encoding/json because its pooled buffer, once grown by one huge
// event, stays that large for as long as events keep coming.
type jsonBuffer []byte

func (b *jsonBuffer) raw(text string) { *b = append(*b, text...) }

func (b *jsonBuffer) integer(prefix string, n int64) {
	*b = strconv.AppendInt(append(*b, prefix...), n, 10)
}

func (b *jsonBuffer) integerIfSet(prefix string, n int64) {
	if n != 0 {
		b.integer(prefix, n)
	}
}

func (b *jsonBuffer) float(prefix string, f float64) {
	b.raw(prefix)
	if math.IsNaN(f) || math.IsInf(f, 0) {
		b.raw("null")
		return
	}
	*b = strconv.AppendFloat(*b, f, 'f', -1, 64)
}

// time writes Unix seconds with nine decimals, which is more than a float64
// holds. The zero time, like any before 1970, is 0.
func (b *jsonBuffer) time(prefix string, t time.Time) {
	if t.Unix() < 0 {
		t = time.Unix(0, 0)
	}
	b.integer(prefix, t.Unix())
	point := len(*b)
	b.integer("", 1e9+int64(t.Nanosecond())) // the leading 1 keeps the zeros
	(*b)[point] = '.'
}

// value writes raw on one line, or null if it is not JSON.
func (b *jsonBuffer) value(prefix string, raw json.RawMessage) {
	out := bytes.NewBuffer(append(*b, prefix...))
	if json.Compact(out, raw) != nil {
		out.WriteString("null")
	}
	*b = out.Bytes()
}

func (b *jsonBuffer) textIfSet(prefix, text string) {
	if text != "" {
		b.text(prefix, text)
	}
}

// text writes a string. Invalid UTF-8 becomes U+FFFD. Beyond what JSON asks,
// it escapes what a terminal would obey or a reader take for a line end.
func (b *jsonBuffer) text(prefix, text string) {
	const roomForOtherKeys = 512 // so that appending them does not copy a huge text again
	out := slices.Grow(*b, len(text)+roomForOtherKeys)
	out = append(append(out, prefix...), '"')
	done := 0
	for i := 0; i < len(text); {
		if c := text[i]; ' ' <= c && c < 0x7f && c != '"' && c != '\\' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		if r < 0xa0 || r == '\u2028' || r == '\u2029' || r == utf8.RuneError {
			out = appendEscape(append(out, text[done:i]...), r)
			done = i + size
		}
		i += size
	}
	*b = append(append(out, text[done:]...), '"')
}

func appendEscape(out []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	switch r {
	case '"':
		return append(out, `\"`...)
	case '\\':
		return append(out, `\\`...)
	case '\n':
		return append(out, `\n`...)
	case '\t':
		return append(out, `\t`...)
	}
	return append(out, '\\', 'u', hex[r>>12&15], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}
