package epic

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"hmz.local/core/internal/record/event"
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
	Item  string  `json:"item,omitempty"` // the item of work that it is part of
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

// SpendFile follows the spending of each turn request by request, so that a kill loses none.
const SpendFile = "spend.jsonl"

// A Booking is a line of spend.jsonl. It replaces the earlier ones with its ID.
type Booking struct {
	At     time.Time     `json:"at"`
	ID     int64         `json:"id"`
	Step   int           `json:"step,omitempty"` // the turn's number in events.jsonl; 0 for what came between turns
	Shares []event.Share `json:"shares"`
}

// Book appends to spend.jsonl, which the first booking makes.
func (w *Writer) Book(b Booking) error {
	line, err := encodeLines(b)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended {
		return nil
	}
	if w.spend == nil {
		if w.spend, err = w.CreateLines(SpendFile); err != nil {
			return StorageError(err)
		}
	}
	_, err = w.spend.Write(line)
	return StorageError(err)
}

// Bookings returns the last of each ID, oldest ID first. It skips a damaged line.
func (s Summary) Bookings() []Booking {
	last := map[int64]Booking{}
	_, _ = ReadLines(s, SpendFile, func(b Booking) bool { // what can be read is better than nothing
		last[b.ID] = b
		return true
	})
	var all []Booking
	for _, id := range slices.Sorted(maps.Keys(last)) {
		all = append(all, last[id])
	}
	return all
}

// Shares returns what the run has spent, by account and model, even if it was killed or is still live.
func (s Summary) Shares() []event.Share {
	if s.Usage != nil {
		return s.Usage.Shares
	}
	return slices.Clone(bookedShares.of(filepath.Join(s.Dir, SpendFile), s.sumBookings))
}

var bookedShares memo[[]event.Share]

func (s Summary) sumBookings() (shares []event.Share) {
	for _, b := range s.Bookings() {
		shares = event.AddShares(shares, b.Shares)
	}
	return shares
}

const diffsFolder = "diffs"

func diffPath(dir string, step int) string {
	return filepath.Join(dir, diffsFolder, strconv.Itoa(step)+".patch")
}

// Diff records what the turn with that [event.Event.Step] changed.
func (w *Writer) Diff(step int, patch []byte) error {
	if err := os.MkdirAll(filepath.Join(w.dir, diffsFolder), 0o700); err != nil {
		return err
	}
	return os.WriteFile(diffPath(w.dir, step), patch, 0o600)
}

// Diff returns a turn's patch. For one that changed nothing, the error is [os.ErrNotExist].
func (s Summary) Diff(step int) (patch []byte, err error) { return os.ReadFile(diffPath(s.Dir, step)) }

// Diffs returns the steps that have a patch, in order.
func (s Summary) Diffs() []int {
	entries, _ := os.ReadDir(filepath.Join(s.Dir, diffsFolder)) // most epics have none
	steps := []int{}
	for _, entry := range entries {
		if step, err := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".patch")); err == nil {
			steps = append(steps, step)
		}
	}
	slices.Sort(steps)
	return steps
}
