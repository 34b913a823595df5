package machine

import "fmt"

// An Excerpt is a writer that keeps the start and the end of a stream of any length.
type Excerpt struct {
	Head, Tail int // how many bytes to keep of the start and of the end

	head, tail []byte
	total      int64
}

func (e *Excerpt) Write(data []byte) (int, error) {
	e.total += int64(len(data))
	room := min(len(data), e.Head-len(e.head))
	e.head = append(roomy(e.head, e.Head), data[:room]...)
	e.tail = append(roomy(e.tail, 3*e.Tail), data[room:]...)
	// Trimming only at twice the size keeps the copying linear.
	if len(e.tail) > 2*e.Tail {
		e.tail = append(e.tail[:0], e.tail[len(e.tail)-e.Tail:]...)
	}
	return len(data), nil
}

// Add writes a text, a part at a time so that a long one is not copied whole.
func (e *Excerpt) Add(text string) {
	var part [4 << 10]byte
	for text != "" {
		n := copy(part[:], text)
		_, _ = e.Write(part[:n]) // it cannot fail
		text = text[n:]
	}
}

// roomy gives a long buffer its whole size at once, since growing by steps would leave many copies behind.
// Pages that stay unused cost nothing.
func roomy(buffer []byte, size int) []byte {
	const long = 256 << 10
	if len(buffer) < long || cap(buffer) >= size {
		return buffer
	}
	return append(make([]byte, 0, size), buffer...)
}

// String returns what was kept, and says where and how much was cut.
func (e *Excerpt) String() string {
	tail := e.tail[max(0, len(e.tail)-e.Tail):]
	if cut := e.total - int64(len(e.head)+len(tail)); cut > 0 {
		return string(e.head) + fmt.Sprintf("\n[hmz: %d bytes cut]\n", cut) + string(tail)
	}
	return string(e.head) + string(tail)
}
