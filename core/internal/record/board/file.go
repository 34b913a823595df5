package board

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"hmz.local/core/internal/record/epic"
)

// FileName is the board's name in its epic. The file has a header, then the items with the most urgent first, and then
// the charges since it was written. So a reader who wants only some items reads no more than those.
const FileName = "board.jsonl"

type header struct {
	At    time.Time `json:"at"`
	Over  bool      `json:"over,omitempty"`
	Count Count     `json:"count"`
	Items int       `json:"items"`
	Bytes int64     `json:"bytes"` // that the items take
}

// saved is an item as the file has it. The Item's own Cost is not used.
type saved struct {
	Item
	Order   int               `json:"order"`
	Spent   cost              `json:"spent,omitzero"`
	Folders map[string]change `json:"folders,omitempty"`
	Owns    []string          `json:"owns,omitempty"` // the folders in which all work has been its own
}

func (s saved) public() Item {
	item := s.Item
	item.Cost = nil
	if s.Spent.Priced > 0 && s.Spent.Unpriced == 0 {
		item.Cost = new(s.Spent.Dollars)
	}
	return item
}

// A charge is money that some items have spent. It is written at once, so that a kill loses none.
type charge struct {
	Items []string `json:"items"`
	Cost  cost     `json:"cost"`
}

// Read returns the board of the run in an epic's folder, whether that is live, over or was killed. If it has more than limit
// items, those that matter least are left out; 0 is no limit. A run that has named no work has an empty board.
func Read(epicDir string, limit int) (Board, error) {
	live := epic.IsHeld(epicDir) // asked first, since a run that ends meanwhile still writes its last board
	head, items, err := load(epicDir, limit)
	if !head.Over && !live {
		head.stop(items)
	}
	return assemble(head.Count, head.Items, items), err
}

// stop ends the items that a killed run has left open, as of the time when it last wrote the board.
func (h *header) stop(items []saved) {
	h.Count.Running = 0
	h.Count.SecondsLeft = nil
	for i := range items {
		if !items[i].State.Over() {
			items[i].end(Stopped, h.At)
		}
	}
}

func load(epicDir string, limit int) (header, []saved, error) {
	file, err := os.Open(filepath.Join(epicDir, FileName))
	if errors.Is(err, fs.ErrNotExist) {
		return header{}, nil, nil
	} else if err != nil {
		return header{}, nil, err
	}
	defer file.Close()
	head, items, err := decode(file, limit)
	if err != nil {
		return header{}, nil, fmt.Errorf("the board in %s is damaged: %w; `hmz epic log` still shows what the run did", file.Name(), err)
	}
	return head, items, nil
}

func decode(file io.ReadSeeker, limit int) (head header, items []saved, err error) {
	lines := json.NewDecoder(file)
	if err := lines.Decode(&head); err != nil {
		return head, nil, err
	}
	charges := lines.InputOffset() + 1 + head.Bytes
	index := map[string]int{}
	for len(items) < head.Items && (limit <= 0 || len(items) < limit) {
		var item saved
		if err := lines.Decode(&item); err != nil {
			return head, nil, err
		}
		index[item.Name] = len(items)
		items = append(items, item)
	}
	if _, err := file.Seek(charges, io.SeekStart); err != nil {
		return head, nil, err
	}
	for rest := bufio.NewScanner(file); rest.Scan(); {
		var c charge
		if json.Unmarshal(rest.Bytes(), &c) != nil {
			break // the line is still being written
		}
		for _, name := range c.Items {
			if i, listed := index[name]; listed {
				items[i].Spent = items[i].Spent.plus(c.Cost)
			}
		}
	}
	return head, items, nil
}

// CarryOver starts the board with that of the run which this one resumes. An item that the flow names again goes on from its sums.
func (t *Tracker) CarryOver(earlierDir, epicDir string) error {
	head, items, err := load(earlierDir, 0)
	if err != nil || len(items) == 0 {
		return err
	}
	head.stop(items)
	slices.SortFunc(items, func(a, b saved) int { return a.Order - b.Order })
	defer t.change()()
	for _, item := range items {
		if t.named[item.Name] == nil {
			t.inherit(t.insert(t.named[item.Parent], item))
		}
	}
	patches := filepath.Join(earlierDir, patchesFolder)
	if _, err := os.Stat(patches); err != nil {
		return nil //nolint:nilerr // no item has worked in a copy
	}
	return os.CopyFS(filepath.Join(epicDir, patchesFolder), os.DirFS(patches))
}

// inherit notes the folders in which an earlier run's entry has worked, and those that it had to itself.
func (t *Tracker) inherit(e *Entry) {
	for folder := range e.Folders {
		if _, used := t.owners[folder]; !used {
			t.owners[folder] = nil
		}
	}
	for _, folder := range e.Owns {
		t.owners[folder] = e
	}
}

// A writer keeps the file up to date. It ignores failures to write, since on a full disk the events stop the run. Its methods may be called on nil.
type writer struct {
	dir     string
	changed chan struct{}
	closing chan struct{}
	closed  chan struct{}
	file    *os.File // nil until the board has an item; the tracker's mutex guards it
}

// RecordIn keeps the board in an epic's folder, until [Tracker.Finish].
func (t *Tracker) RecordIn(epicDir string) {
	w := &writer{dir: epicDir, changed: make(chan struct{}, 1), closing: make(chan struct{}), closed: make(chan struct{})}
	t.mu.Lock()
	t.file = w
	t.mu.Unlock()
	t.save(w, false) // what was carried over must outlast a kill
	go t.keepSaving(w)
}

func (t *Tracker) keepSaving(w *writer) {
	const (
		shortestRest = 100 * time.Millisecond
		restFactor   = 20              // so that a large board takes a twentieth of the time at most
		heartbeat    = 5 * time.Second // a kill takes no more than this from an item's time
	)
	defer close(w.closed)
	defer t.save(w, true)
	var beat <-chan time.Time
	for {
		select {
		case <-w.changed:
		case <-beat:
		case <-w.closing:
			return
		}
		began := time.Now()
		beat = nil
		if active := t.save(w, false); active {
			beat = time.After(heartbeat)
		}
		select {
		case <-time.After(max(shortestRest, restFactor*time.Since(began))):
		case <-w.closing:
			return
		}
	}
}

// save replaces the file, and reports whether any item's clock is running. After the last time, the file is synced and closed.
func (t *Tracker) save(w *writer, last bool) (active bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := t.all()
	if len(all) == 0 && w.file == nil {
		return false
	}
	owns := map[*Entry][]string{}
	for folder, owner := range t.owners {
		owns[owner] = append(owns[owner], folder)
	}
	var items bytes.Buffer
	encoder := json.NewEncoder(&items)
	for _, e := range byUrgency(all) {
		item := e.view()
		item.Item = item.public()
		item.Owns = owns[e]
		_ = encoder.Encode(item) // it has only texts and finite numbers
		active = active || e.State.active()
	}
	head, _ := json.Marshal(header{At: t.config.Now(), Over: t.over, Count: t.count(all), Items: len(all), Bytes: int64(items.Len())})
	w.replace(slices.Concat(head, []byte("\n"), items.Bytes()), last)
	if last && w.file != nil {
		_ = w.file.Close()
		w.file = nil
	}
	return active
}

func (w *writer) replace(content []byte, sync bool) {
	path := filepath.Join(w.dir, FileName)
	draft := filepath.Join(w.dir, "."+FileName)
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return
	}
	_, err = file.Write(content)
	if err == nil && sync {
		err = file.Sync()
	}
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = file.Close()
		_ = os.Remove(draft)
		return
	}
	if w.file != nil {
		_ = w.file.Close()
	}
	w.file = file
}

func (w *writer) append(c charge) {
	if w != nil && w.file != nil && c.Cost != (cost{}) {
		_ = json.NewEncoder(w.file).Encode(c)
	}
}

func (w *writer) wake() {
	if w == nil {
		return
	}
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

func (w *writer) close() {
	if w != nil {
		close(w.closing)
		<-w.closed
	}
}
