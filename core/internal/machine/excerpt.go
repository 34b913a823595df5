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
	e.head = append(e.head, data[:room]...)
	e.tail = append(e.tail, data[room:]...)
	// Trimming only at twice the size keeps the copying linear.
	if len(e.tail) > 2*e.Tail {
		e.tail = append(e.tail[:0], e.tail[len(e.tail)-e.Tail:]...)
	}
	return len(data), nil
}

// String returns what was kept, and says where and how much was cut.
func (e *Excerpt) String() string {
	tail := e.tail[max(0, len(e.tail)-e.Tail):]
	if cut := e.total - int64(len(e.head)+len(tail)); cut > 0 {
		return fmt.Sprintf("%s\n[hmz: %d bytes cut]\n%s", e.head, cut, tail)
	}
	return string(e.head) + string(tail)
}
