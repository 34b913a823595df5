package plugin

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"iter"

	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/heap"
)

// MaxLine is the longest line that [Lines] reads.
const MaxLine = 256 << 20

// Lines yields the non-empty lines of r, trimmed. A slice is valid until the
// next one. A read error or an overlong line is yielded last; the end of r is
// no error.
//
// A loop that stops early loses nothing: ranging again goes on at the next line.
func Lines(r io.Reader) iter.Seq2[[]byte, error] {
	reader := bufio.NewReaderSize(r, 64<<10)
	return func(yield func([]byte, error) bool) {
		for {
			line, err := readLine(reader)
			if err != nil && !errors.Is(err, io.EOF) {
				yield(nil, err)
				return
			}
			if line = bytes.TrimSpace(line); len(line) > 0 && !yield(line, nil) {
				return
			}
			if err != nil {
				return
			}
		}
	}
}

// readLine does not use bufio.Scanner, which would keep the buffer of one huge
// line for the life of the session.
func readLine(reader *bufio.Reader) ([]byte, error) {
	var parts [][]byte
	var garbage heap.Garbage // the messages in which the parts have come
	for size := 0; ; {
		part, err := reader.ReadSlice('\n')
		size += len(bytes.TrimSuffix(part, []byte("\n")))
		if size > MaxLine {
			return nil, failure.New(failure.Limit, "the CLI wrote a line of more than %d MiB; have the agent put large output in a file", MaxLine>>20)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			parts = append(parts, bytes.Clone(part))
			garbage.Add(len(part))
		case parts == nil:
			return part, err
		default:
			return join(append(parts, part), size+len("\n")), err
		}
	}
}

// join drops each part once it is copied, so that the line is never held twice.
func join(parts [][]byte, size int) []byte {
	line := make([]byte, 0, size)
	var garbage heap.Garbage
	for i := range parts {
		line = append(line, parts[i]...)
		copied := len(parts[i])
		parts[i] = nil
		garbage.Add(copied)
	}
	return line
}

// WriteJSON writes v to w as one line, in one call.
func WriteJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// DecodeJSON reads data into v, and reports whether it was JSON. A field of another
// shape is left empty, so that one type can serve for many kinds of message.
func DecodeJSON(data []byte, v any) bool {
	err := json.Unmarshal(data, v)
	_, otherShape := errors.AsType[*json.UnmarshalTypeError](err)
	return err == nil || otherShape
}
