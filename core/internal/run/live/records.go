package live

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
)

// window is how much of a file is read at a time.
const window = 64 << 10

// Before is [Run.Before] for the epic in dir. It passes over damaged lines.
func Before(dir string, offset int64, limit int) (records []Record, err error) {
	file, err := openEvents(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	start, err := lineEnd(file, offset)
	var held []byte // the bytes from start on that are read and not yet decoded; they end with a line
	for err == nil && len(records) < limit && start+int64(len(held)) > 0 {
		cut := bytes.LastIndexByte(held[:max(0, len(held)-1)], '\n') + 1
		if cut == 0 && start > 0 {
			more := make([]byte, min(start, int64(max(window, len(held)))))
			start -= int64(len(more))
			_, err = file.ReadAt(more, start)
			held = slices.Concat(more, held)
			continue
		}
		if e, err := event.Decode(held[cut:]); err == nil {
			records = append(records, Record{e, start + int64(cut), start + int64(len(held))})
		}
		held = held[:cut]
	}
	slices.Reverse(records)
	return records, err
}

// After is [Before] in the other direction: at most limit events that begin at or after offset.
func After(dir string, offset int64, limit int) (records []Record, err error) {
	file, err := openEvents(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	offset, err = lineEnd(file, offset)
	rest := newTail(file, offset)
	for more := true; more && err == nil && len(records) < limit; {
		var batch []Record
		batch, more, err = rest.next()
		records = append(records, batch...)
	}
	return records[:min(len(records), limit)], err
}

// openEvents returns an empty file for an epic that has no file of events.
func openEvents(dir string) (*os.File, error) {
	file, err := os.Open(epic.EventsPath(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return os.Open(os.DevNull)
	}
	return file, err
}

// lineEnd returns where the last whole line ends, at or before offset.
func lineEnd(file *os.File, offset int64) (int64, error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	if offset < 0 || offset > info.Size() {
		offset = info.Size()
	}
	for chunk := make([]byte, 4096); offset > 0; {
		chunk = chunk[:min(offset, int64(len(chunk)))]
		offset -= int64(len(chunk))
		if _, err := file.ReadAt(chunk, offset); err != nil {
			return 0, err
		}
		if i := bytes.LastIndexByte(chunk, '\n'); i >= 0 {
			return offset + int64(i) + 1, nil
		}
	}
	return 0, nil
}

// A tail reads a file of events as it grows.
type tail struct {
	file   *os.File
	offset int64
	lines  *bufio.Reader
}

func newTail(file *os.File, offset int64) tail {
	return tail{file, offset, bufio.NewReaderSize(nil, window)}
}

// next returns a bounded batch, and whether there may be more already.
func (t *tail) next() (records []Record, more bool, err error) {
	const maxBatch = 4 * window
	t.lines.Reset(io.NewSectionReader(t.file, t.offset, 1<<62))
	for limit := t.offset + maxBatch; t.offset < limit; {
		line, err := t.lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) { // an unfinished line is read again next time
			return records, false, nil
		}
		if err != nil {
			return nil, false, err
		}
		next := t.offset + int64(len(line))
		if e, err := event.Decode(line); err == nil {
			records = append(records, Record{e, t.offset, next})
		}
		t.offset = next
	}
	return records, true, nil
}
