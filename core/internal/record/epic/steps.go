package epic

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// The records that only a trace reads. They are never synced, and a run goes on without them.
const (
	StepsFile   = "steps.jsonl"
	ProfileFile = "profile.jsonl"
)

// A Step is a line of steps.jsonl. One with an Op begins the step, and later ones add to it.
type Step struct {
	At    float64 `json:"at"` // Unix seconds
	ID    string  `json:"id"` // as in the journal
	Op    string  `json:"op,omitempty"`
	About string  `json:"about,omitempty"`
	Where string  `json:"where,omitempty"`
	Via   string  `json:"via,omitempty"`  // what made each branch on the way to it, as "each/race"
	Event int     `json:"step,omitempty"` // its number in events.jsonl
	Ended bool    `json:"ended,omitempty"`
	Error string  `json:"error,omitempty"`
}

// OpRoom is a wait for room on a runtime, which is no effect of the flow's.
const OpRoom = "room"

// CreateLines makes a further record in the epic, which grows by whole lines only.
func (w *Writer) CreateLines(name string) (io.WriteCloser, error) {
	file, err := createFile(w.dir, name)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Writer
		io.Closer
	}{&lineFile{file: file}, file}, nil
}

// ReadLines gives take each line of a record, and counts those that are cut or
// that take does not know. A record that is missing has none.
func ReadLines[T any](s Summary, name string, take func(T) (known bool)) (skipped int, err error) {
	file, err := os.Open(filepath.Join(s.Dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer file.Close()
	for lines := bufio.NewReaderSize(file, 64<<10); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			if len(line) > 0 && s.State != Running { // a live run may still finish the line
				skipped++
			}
			return skipped, nil
		} else if err != nil {
			return skipped, err
		}
		var record T
		if json.Unmarshal(line, &record) != nil || !take(record) {
			skipped++
		}
	}
}
