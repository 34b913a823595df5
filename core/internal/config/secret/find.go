package secret

import (
	"encoding/base64"
	"encoding/json"
	"math/bits"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// The search hashes one "gram" of 4 bytes at every stride of a text, and looks it up among
// the secrets' grams. A secret has at least minCredential bytes, so it always covers one
// of the grams that are tried. The cost thus does not grow with the number of secrets.
const (
	gram   = 4
	stride = minCredential - gram + 1
)

const (
	// minPiece is the length from which a fragment of a key is masked too, since a
	// flow or an excerpt may cut a text anywhere.
	minPiece = 12
	// maxPieced is the length of the longest key whose fragments are looked for.
	maxPieced = 4 << 10
)

// A pattern is one way in which a secret may be written.
type pattern struct {
	text   string
	shown  int  // how many bytes at its start stay readable
	pieces bool // a fragment of minPiece bytes matches too
	of     *entry
}

// An index is a hash table of the patterns' grams. It never changes.
type index struct {
	patterns []pattern
	shift    int
	buckets  []int32 // each holds 1 + the index in grams of its first entry, or 0
	grams    []gramEntry
}

// A gramEntry says at which offset of which pattern a gram occurs. next links a bucket's entries.
type gramEntry struct {
	gram                  uint32
	pattern, offset, next int32
}

// A span is where a secret stands in a text.
type span struct {
	start, end int
	whole      bool
	of         *entry
}

func newIndex(entries []entry) *index {
	x := new(index)
	for _, e := range entries {
		x.patterns = append(x.patterns, patternsOf(&e)...)
	}
	for i, p := range x.patterns {
		offsets := stride
		if p.pieces {
			offsets = len(p.text) - gram + 1
		}
		for offset := range offsets {
			x.grams = append(x.grams, gramEntry{gram: gramAt(p.text, offset), pattern: int32(i), offset: int32(offset)})
		}
	}
	width := bits.Len(uint(len(x.grams))) + 4 // so that most buckets are empty
	x.shift = 32 - width
	x.buckets = make([]int32, 1<<width)
	for i := range x.grams {
		bucket := x.bucket(x.grams[i].gram)
		x.grams[i].next = *bucket
		*bucket = int32(i + 1)
	}
	return x
}

func (x *index) bucket(gram uint32) *int32 { return &x.buckets[gram*0x9e3779b1>>x.shift] }

func gramAt[T string | []byte](text T, at int) uint32 {
	return uint32(text[at]) | uint32(text[at+1])<<8 | uint32(text[at+2])<<16 | uint32(text[at+3])<<24
}

// find returns the spans of all secrets in text. They may overlap.
func find[T string | []byte](x *index, text T) (spans []span) {
	if x == nil || len(x.grams) == 0 {
		return nil
	}
	for at := 0; at+gram <= len(text); at += stride {
		here := gramAt(text, at)
		for n := *x.bucket(here); n != 0; n = x.grams[n-1].next {
			candidate := &x.grams[n-1]
			if candidate.gram != here {
				continue
			}
			s, found := match(&x.patterns[candidate.pattern], int(candidate.offset), text, at)
			if found && (len(spans) == 0 || s != spans[len(spans)-1]) {
				spans = append(spans, s)
			}
		}
	}
	return spans
}

// match aligns p.text[offset] with text[at], where a gram is known to agree, and extends
// the match in both directions.
func match[T string | []byte](p *pattern, offset int, text T, at int) (s span, found bool) {
	origin := at - offset
	from, to := offset, offset+gram
	for from > 0 && origin+from > 0 && text[origin+from-1] == p.text[from-1] {
		from--
	}
	for to < len(p.text) && origin+to < len(text) && text[origin+to] == p.text[to] {
		to++
	}
	s = span{start: origin + max(from, p.shown), end: origin + to, whole: to-from == len(p.text), of: p.of}
	return s, s.whole || p.pieces && to-from >= minPiece
}

// patternsOf returns the ways in which a secret is commonly written.
func patternsOf(e *entry) (patterns []pattern) {
	add := func(text string, shown int, pieces bool) {
		p := pattern{text, shown, pieces, e}
		if len(text) >= minCredential && !slices.ContainsFunc(patterns, func(other pattern) bool { return other.text == text }) {
			patterns = append(patterns, p)
		}
	}
	for _, value := range append(longLines(e.Value), e.Value) {
		befores := spellings(e.Before)
		for i, spelt := range spellings(value) {
			add(befores[i]+spelt, len(befores[i]), e.Before == "" && isOneKey(value))
		}
	}
	if e.Before == "" {
		add(url.QueryEscape(e.Value), 0, false)
	}
	for _, encoded := range inBase64(e.Before + e.Value) {
		add(encoded, 0, false)
	}
	return patterns
}

// longLines returns the lines of a multi-line secret. They are looked for one by one,
// since a diff or a log puts a prefix before each.
func longLines(value string) (lines []string) {
	for line := range strings.Lines(value) {
		// PEM's BEGIN and END lines stay readable, since an export finds unknown keys by them.
		if line = strings.TrimSpace(line); len(line) >= minOther && line != value && !strings.HasPrefix(line, "-----") {
			lines = append(lines, line)
		}
	}
	return lines
}

// isOneKey reports whether a value is a bare key. The fragments of a URL, a header or a
// document are mostly ordinary text, and must not be masked.
func isOneKey(value string) bool {
	if len(value) > maxPieced || strings.ContainsAny(value, " \t\n") || strings.Contains(value, "://") || strings.HasPrefix(value, `{"`) {
		return false
	}
	// A placeholder such as xxxxxxxx would match at every offset.
	return len(value) > minPiece && strings.Count(value, value[len(value)/2:][:gram]) <= 2
}

// spellings returns a text as it is, as Go and Starlark quote it, in a JSON string, and in JSON
// within one, as a tool's input is. It always returns 8, in the same order.
func spellings(text string) []string {
	const count = 8
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"\<>&`, r) }) {
		return slices.Repeat([]string{text}, count)
	}
	quoted := strconv.Quote(text)
	all := append(make([]string, 0, count), text, quoted[1:len(quoted)-1])
	for _, escapeHTML := range []bool{false, true} {
		once := inJSON(text, escapeHTML)
		all = append(all, once, inJSON(once, false), inJSON(once, true))
	}
	return all
}

// Spellings returns the ways in which a value is written in text and in JSON.
func Spellings(value string) []string {
	return slices.Compact(slices.Sorted(slices.Values(spellings(value))))
}

func inJSON(text string, escapeHTML bool) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(escapeHTML)
	_ = encoder.Encode(text) // a string cannot fail
	return quoted.String()[1 : quoted.Len()-len("\"\n")]
}

// inBase64 returns how text appears inside longer base64, for each of its three possible
// alignments. The characters at either end that depend on neighbouring bytes are left out.
func inBase64(text string) (encodings []string) {
	for lead := range 3 {
		encoded := base64.StdEncoding.EncodeToString(append(make([]byte, lead), text...))
		encodings = append(encodings, encoded[(8*lead+5)/6:8*(lead+len(text))/6])
	}
	return encodings
}
