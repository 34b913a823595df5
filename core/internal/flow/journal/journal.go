// Package journal writes down how each step of a flow ended, in the order that
// the flow heard of it, and hands that back when the run is resumed.
// docs/resume.md describes the file.
package journal

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/fsutil/filelock"
)

// A Journal is the file of a live run. It is safe for concurrent use. After one
// write has failed, every later one does.
type Journal struct {
	past   []record // the steps to replay
	spares []record
	flush  func() error
	sealer *secret.Sealer

	mu   sync.Mutex // guards the rest
	file io.WriteCloser
	sum  chain
	kept map[string]json.RawMessage
	seen latestAnswers
	err  error
}

// Create makes the journal in an epic's folder, and keeps it locked until Close. The journal starts with request and with all of
// earlier, the history to resume. That is nil for a new run, and must otherwise have been unsealed.
func Create(dir string, request any, earlier *History, sealer *secret.Sealer) (*Journal, error) {
	j, lines, err := begin(request, earlier, sealer)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, FileName)
	if earlier == nil {
		err = os.WriteFile(path, lines, 0o600) // not synced here, since the first step's sync covers it
	} else {
		err = atomicfile.Write(path, lines, 0o600) // a history that is half written would look complete
	}
	if err != nil {
		return nil, err
	}
	file, err := openLocked(path, os.O_WRONLY|os.O_APPEND, filelock.Take)
	if err != nil {
		return nil, err
	}
	j.file = file
	j.flush = file.Sync
	return j, nil
}

// begin returns a journal that has no file yet, and the lines that it starts with.
func begin(request any, earlier *History, sealer *secret.Sealer) (*Journal, []byte, error) {
	earlier = cmp.Or(earlier, &History{})
	j := &Journal{past: earlier.steps, spares: earlier.spares, sealer: sealer, kept: map[string]json.RawMessage{}, seen: latestAnswers{}}
	latest := map[string]record{}
	for _, r := range earlier.keeps {
		latest[r.Key] = r
		j.kept[r.Key] = r.Value
	}
	encoded, err := json.Marshal(request)
	if err != nil {
		return nil, nil, err
	}
	head := record{Kind: kindHead, Version: version, Request: encoded}
	keeps := slices.SortedFunc(maps.Values(latest), func(a, b record) int { return cmp.Compare(a.Key, b.Key) })
	var lines []byte
	for _, r := range slices.Concat([]record{head}, keeps, j.spares, j.past) {
		lines, err = j.sum.appendLine(lines, j.seen.shorten(r, sealer), sealer)
		if err != nil {
			return nil, nil, err
		}
	}
	return j, lines, nil
}

// Keep stores a value that must survive a crash, even one in the middle of a step. The last value for a key counts. Unless step is
// "", the value is forgotten if that step succeeds and a resume then does it again.
func (j *Journal) Keep(step, key string, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return j.write(record{Kind: kindKeep, ID: step, Key: key, Value: encoded})
}

// Kept reads what was last kept under key, by this run or one that it resumes.
func (j *Journal) Kept(key string, into any) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return json.Unmarshal(j.kept[key], into) == nil
}

func (j *Journal) write(r record) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if r.Kind == kindKeep {
		j.kept[r.Key] = r.Value
	}
	var line []byte
	if j.err == nil {
		line, j.err = j.sum.appendLine(nil, j.seen.shorten(r, j.sealer), j.sealer)
	}
	if j.err == nil {
		_, j.err = j.file.Write(line)
	}
	return j.err
}

// Sync makes all that was written so far survive a power cut.
func (j *Journal) Sync() error {
	err := j.flush()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.err = cmp.Or(j.err, err)
	return j.err
}

// Close syncs the journal and releases its lock.
func (j *Journal) Close() error { return errors.Join(j.Sync(), j.file.Close()) }

// ErrHeld says that a live process is writing the journal, or is about to resume it.
var ErrHeld = errors.New("the journal is held")

// Hold keeps anyone else from resuming the run in dir, until the result is closed.
func Hold(dir string) (io.Closer, error) {
	file, err := openLocked(filepath.Join(dir, FileName), os.O_RDONLY, filelock.Try)
	if errors.Is(err, filelock.ErrHeld) {
		return nil, ErrHeld
	}
	return file, err
}

// openLocked locks the journal itself rather than the epic, because child processes inherit the epic's lock.
func openLocked(path string, flag int, lock func(*os.File, filelock.Mode) error) (*os.File, error) {
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return nil, err
	}
	if err := lock(file, filelock.Exclusive); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// A Memory is a journal that has no file, for a run that has no epic.
type Memory struct {
	*Journal
	lines memoryFile
}

type memoryFile struct{ *bytes.Buffer }

func (memoryFile) Close() error { return nil }

// NewMemory is [Create] with no file.
func NewMemory(earlier *History) (*Memory, error) {
	j, lines, err := begin("tape", earlier, secret.NewSealer(secret.Masker{}))
	if err != nil {
		return nil, err
	}
	file := memoryFile{bytes.NewBuffer(lines)}
	j.file = file
	j.flush = func() error { return nil }
	return &Memory{j, file}, nil
}

// History reads back all that has been written.
func (m *Memory) History() (*History, error) {
	h := new(History)
	return h, h.read(bufio.NewReader(bytes.NewReader(m.lines.Bytes())))
}
