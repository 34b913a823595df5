package journal

import (
	"bufio"
	"bytes"

	"hmz.local/core/internal/config/secret"
)

// A Tape is a journal in memory, for a run that has no epic.
type Tape struct {
	*Journal
	lines *buffer
}

type buffer struct{ bytes.Buffer }

func (*buffer) Close() error { return nil }

// NewTape is [Create] with no file.
func NewTape(earlier *History) (*Tape, error) {
	j, lines, err := begin("tape", earlier, secret.NewSealer(secret.Masker{}))
	if err != nil {
		return nil, err
	}
	tape := &Tape{Journal: j, lines: &buffer{*bytes.NewBuffer(lines)}}
	j.file = tape.lines
	j.flush = func() error { return nil }
	return tape, nil
}

// History reads back all that has been written.
func (t *Tape) History() (*History, error) {
	h := new(History)
	return h, h.read(bufio.NewReader(bytes.NewReader(t.lines.Bytes())))
}
