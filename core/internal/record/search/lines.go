package search

import (
	"bytes"
	"io"
	"slices"
)

// window is how much of a file is read at a time.
const window = 32 << 10

// backwardLines reads the lines of a file from the last to the first.
type backwardLines struct {
	file  io.ReaderAt
	start int64  // where held begins
	held  []byte // read, and not yet returned
}

// end returns the offset before which the lines are still to come.
func (b *backwardLines) end() int64 { return b.start + int64(len(b.held)) }

// previous returns the line that ends at end.
func (b *backwardLines) previous() ([]byte, error) {
	for {
		cut := bytes.LastIndexByte(b.held[:max(0, len(b.held)-1)], '\n') + 1
		if cut > 0 || b.start == 0 {
			line := b.held[cut:]
			b.held = b.held[:cut]
			return line, nil
		}
		more := make([]byte, min(b.start, int64(max(window, len(b.held)))))
		b.start -= int64(len(more))
		if _, err := b.file.ReadAt(more, b.start); err != nil {
			return nil, err
		}
		b.held = slices.Concat(more, b.held)
	}
}
