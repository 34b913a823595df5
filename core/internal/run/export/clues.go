package export

import (
	"bytes"
	"hash/crc32"
	"math/bits"
	"unicode"
	"unicode/utf8"
)

// clueStart is how many bytes of a clue the finder's tables know. No clue is shorter.
const clueStart = 3

// A clue is ASCII text at which a shape may match.
type clue struct {
	text  []byte
	shape int
}

// A hit is a place where a clue of a shape stands.
type hit struct{ at, shape int }

// A clueFinder finds many clues at once, and ignores case as a regular expression does.
type clueFinder struct {
	groups [64][]clue // by a hash of their start
	// Bit g of fits[i][b] is set if a clue in group g may have b as its byte i.
	fits [clueStart][256]uint64
}

func (f *clueFinder) add(c clue) {
	group := crc32.ChecksumIEEE(c.text[:clueStart]) % uint32(len(f.groups))
	f.groups[group] = append(f.groups[group], c)
	f.allow(nil, c.text, 1<<group)
}

// allow enters every spelling of a clue's start in the tables. Beside the two cases, k and s have a form outside ASCII.
func (f *clueFinder) allow(spelt, rest []byte, bit uint64) {
	if len(spelt) >= clueStart {
		for i, b := range spelt[:clueStart] {
			f.fits[i][b] |= bit
		}
		return
	}
	first := rune(rest[0])
	f.allow(utf8.AppendRune(spelt, first), rest[1:], bit)
	for other := unicode.SimpleFold(first); other != first; other = unicode.SimpleFold(other) {
		f.allow(utf8.AppendRune(spelt, other), rest[1:], bit)
	}
}

// find returns the hits in text, in order.
func (f *clueFinder) find(text []byte) (hits []hit) {
	var one, two uint64 // the groups that the last one and two bytes may begin
	for end, b := range text {
		three := two & f.fits[2][b]
		two = one & f.fits[1][b]
		one = f.fits[0][b]
		for ; three != 0; three &= three - 1 {
			at := end + 1 - clueStart
			for _, c := range f.groups[bits.TrailingZeros64(three)] {
				if c.begins(text[at:]) {
					hits = append(hits, hit{at, c.shape})
				}
			}
		}
	}
	return hits
}

func (c clue) begins(text []byte) bool {
	end := 0
	for range c.text {
		_, size := utf8.DecodeRune(text[end:])
		end += size
	}
	return bytes.EqualFold(text[:end], c.text)
}
