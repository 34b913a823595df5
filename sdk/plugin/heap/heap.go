// Package heap keeps the copies of a text of many megabytes from piling up.
//
// Go lets a heap grow to twice what is live before it collects, and keeps freed pages for
// minutes. So without help, each copy that is made of a long text on its way adds to the peak.
package heap

import (
	"runtime"
	"runtime/debug"
	"unicode/utf8"
)

// Large is the size, in bytes, from which a text is worth a collection.
const Large = 2 << 20

// mostObjects is the size of a heap that takes too long to collect this often.
const mostObjects = 1 << 20

// MakeRoom gives garbage back to the system, if size bytes are [Large]. Call it before
// allocating that many, or after dropping them.
func MakeRoom(size int) {
	if size < Large {
		return
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	if stats.HeapObjects < mostObjects {
		debug.FreeOSMemory()
	}
}

// Cut splits text after at most size bytes, and between two characters. size must hold a character.
func Cut(text string, size int) (part, rest string) {
	if len(text) <= size {
		return text, ""
	}
	for end := size; end > size-utf8.UTFMax; end-- {
		if utf8.RuneStart(text[end]) {
			return text[:end], text[end:]
		}
	}
	return text[:size], text[size:] // no character is that long, so the byte there is not part of one
}

// Garbage counts the bytes that a loop has dropped since it last made room.
type Garbage int

// Add counts size bytes more, and makes room once the count is [Large].
func (g *Garbage) Add(size int) {
	*g += Garbage(size)
	if *g >= Large {
		MakeRoom(int(*g))
		*g = 0
	}
}
