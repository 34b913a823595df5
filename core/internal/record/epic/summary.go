package epic

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"time"

	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin/failure"
)

// The states of a run that has recorded no end. One that has is in the state
// that its [event.How] names.
const (
	Running    = "running"
	Unfinished = "unfinished"
)

// A Summary is what epic.jsonl says of a run.
type Summary struct {
	Name     string          `json:"name"`
	Dir      string          `json:"dir"`
	Began    Began           `json:"began"`
	BeganAt  time.Time       `json:"began_at"`
	EndedAt  time.Time       `json:"ended_at,omitzero"`
	State    string          `json:"state"` // running, unfinished, done, failed or stopped
	Reason   string          `json:"reason"`
	Kind     failure.Kind    `json:"error,omitempty"`
	Value    json.RawMessage `json:"value"` // what the flow returned; nil if nothing
	Usage    *Totals         `json:"usage"` // nil until the run has ended
	Sessions []Opened        `json:"sessions"`
	Imported bool            `json:"imported"` // from an archive, to look at
	// Python says that the Python humanize wrote it: it has no events, does not
	// say whether it was fenced, and cannot be resumed.
	Python bool `json:"-"`

	called bool // the run called a sub-flow
}

// Events yields the run's events as [event.Read] does. An epic that kept no
// events.jsonl has none.
func (s Summary) Events() iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		file, err := os.Open(EventsPath(s.Dir))
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				yield(event.Event{}, err)
			}
			return
		}
		defer file.Close()
		for e, err := range event.Read(file) {
			if err != nil {
				err = fmt.Errorf("%s: %w", file.Name(), err)
			}
			if !yield(e, err) {
				return
			}
		}
	}
}

// EventsPath returns the file that has the events of the epic in dir.
func EventsPath(dir string) string { return filepath.Join(dir, eventsFile) }

// Open reads the epic in dir as it is now.
func Open(dir string) (Summary, error) {
	file, err := os.Open(filepath.Join(dir, recordFile))
	if err != nil {
		return Summary{}, err
	}
	defer file.Close()
	s := Summary{Name: filepath.Base(dir), Dir: dir, State: Unfinished, Sessions: []Opened{}}
	// Probe before reading, or a run that ends in between would look unfinished.
	if IsHeld(dir) {
		s.State = Running
	}
	if err := eachLine(file, s.take); err != nil {
		return Summary{}, err
	}
	if s.Began.Workspace == "" {
		return Summary{}, fmt.Errorf("%s is damaged: it does not say how the run began", file.Name())
	}
	if s.Python && s.called {
		s.takeCalledSessions()
	}
	s.clearImportedPaths()
	return s, nil
}

func eachLine(file io.Reader, take func([]byte)) error {
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		take(line)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// take adds one line to s. It skips a torn line and an unknown event.
func (s *Summary) take(line []byte) {
	var head header
	if json.Unmarshal(line, &head) != nil {
		return
	}
	at, _ := time.Parse(time.RFC3339, head.At)
	switch head.Event {
	case "began":
		// The budget is decoded separately, so that a faulty one does not lose the other keys.
		began := lenient[struct {
			Began
			Budget json.RawMessage `json:"budget"`
			Fenced *bool           `json:"fenced"`
		}](line)
		s.Began, s.BeganAt, s.Python = began.Began, at, began.Fenced == nil
		s.Began.Fenced = !s.Python && *began.Fenced
		_ = json.Unmarshal(began.Budget, &s.Began.Budget)
	case "opened":
		s.Sessions = append(s.Sessions, lenient[Opened](line))
	case "called":
		s.called = true
	case "usage":
		s.Usage = new(lenient[Totals](line))
	case "ended":
		end := lenient[ending](line)
		s.State, s.Reason, s.Kind, s.EndedAt = cmp.Or(string(end.How), Unfinished), end.Reason, end.Kind, at
		if string(end.Value) != "null" {
			s.Value = end.Value
		}
	}
}

// lenient decodes valid JSON, and leaves out a key whose type is not ours.
func lenient[T any](line []byte) (record T) {
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.UseNumber()
	_ = decoder.Decode(&record)
	return record
}
