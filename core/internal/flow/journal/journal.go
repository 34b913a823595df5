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
	"sync"

	"github.com/google/renameio/v2"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/fsutil/filelock"
	"hmz.local/core/internal/fsutil/hardlink"
)

// A Journal is the file of a live run. It is safe for concurrent use. After one
// write has failed, every later one does.
type Journal struct {
	past      list              // the steps to replay
	spares    map[string]record // by ID, without their results
	endReplay func()            // closes the file that is being replayed
	flush     func() error
	release   func() error
	sealer    *secret.Sealer

	mu   sync.Mutex // guards the rest
	file io.Writer
	sum  chain
	kept map[string]json.RawMessage
	seen latestAnswers
	err  error
}

// Create makes the journal in an epic's folder, and keeps it locked until Close. The journal starts with request and with all of
// earlier, the history to resume. That is nil for a new run, and must otherwise have been unsealed.
func Create(dir string, request any, earlier *History, sealer *secret.Sealer) (*Journal, error) {
	path := filepath.Join(dir, FileName)
	j := newJournal(earlier, sealer)
	var err error
	if earlier == nil {
		err = j.beginNew(path, request)
	} else {
		err = j.beginResume(path, request, earlier)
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
	j.release = file.Close
	return j, nil
}

// newJournal returns a journal that has no file yet.
func newJournal(earlier *History, sealer *secret.Sealer) *Journal {
	earlier = cmp.Or(earlier, newHistory())
	j := &Journal{
		past: earlier.steps, spares: map[string]record{}, endReplay: func() {},
		sealer: sealer, kept: maps.Clone(earlier.kept), seen: latestAnswers{},
	}
	for _, r := range withoutResults(earlier.spares) {
		j.spares[r.ID] = r
	}
	return j
}

// beginNew does not sync the file, since the first step's sync covers it.
func (j *Journal) beginNew(path string, request any) error {
	var lines bytes.Buffer
	if _, err := j.begin(&lines, request, newHistory()); err != nil {
		return err
	}
	return os.WriteFile(path, lines.Bytes(), 0o600)
}

// beginResume gives the file its name last, since a history that is half written would look complete.
func (j *Journal) beginResume(path string, request any, earlier *History) error {
	dir := filepath.Dir(path)
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // the first error is the one to tell
	lines := bufio.NewWriter(file)
	links, err := j.begin(lines, request, earlier)
	if err != nil {
		return err
	}
	if err := lines.Flush(); err != nil {
		return err
	}
	if len(links) > 0 {
		if err := hardlink.Into(filepath.Join(dir, earlierFolder), links); err != nil {
			return err
		}
		if err := hardlink.Sync(filepath.Join(dir, earlierFolder)); err != nil {
			return err
		}
	}
	return file.CloseAtomicallyReplace()
}

// begin writes the lines that the journal starts with. It returns the files that they need, by their names in [earlierFolder].
func (j *Journal) begin(to io.Writer, request any, earlier *History) (links map[string]string, err error) {
	encoded, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	j.file = to
	j.append(record{Kind: kindHead, Version: version, Request: encoded}, j.sealer)
	linker := newLinker(j.sealer.Masker)
	j.inherit(earlier.keeps, linker)
	for _, r := range earlier.added {
		j.append(r, j.sealer)
	}
	j.inherit(earlier.spares, linker)
	j.inherit(earlier.steps, linker)
	return linker.files, cmp.Or(j.err, earlier.reader.err)
}

// inherit writes the records of an earlier run, or the lines that stand for them.
func (j *Journal) inherit(records list, linker *linker) {
	for _, p := range records.parts {
		lines, err := linker.link(p)
		if err != nil {
			j.err = cmp.Or(j.err, err)
			return
		}
		if lines != nil {
			j.append(record{Kind: kindEarlier, Lines: lines}, new(secret.Sealer)) // a mask over a name or an offset would hide the file
			continue
		}
		for r := range records.reader.records(p) {
			j.append(r, j.sealer)
		}
	}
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
	j.append(r, j.sealer)
	return j.err
}

// append writes a line, unless an earlier write has failed. The caller holds j.mu, or is the only one to have j.
func (j *Journal) append(r record, sealer *secret.Sealer) {
	var line []byte
	if j.err == nil {
		line, j.err = j.sum.encode(j.seen.shorten(r, sealer), sealer)
	}
	if j.err == nil {
		_, j.err = j.file.Write(line)
	}
}

// Sync makes all that was written so far survive a power cut.
func (j *Journal) Sync() error {
	err := j.flush()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.err = cmp.Or(j.err, err)
	return j.err
}

// Close syncs the journal and releases its lock. The flow must have ended.
func (j *Journal) Close() error {
	j.endReplay()
	return errors.Join(j.Sync(), j.release())
}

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
	lines bytes.Buffer
}

// NewMemory is [Create] with no file. earlier must come from another Memory.
func NewMemory(earlier *History) (*Memory, error) {
	m := &Memory{Journal: newJournal(earlier, secret.NewSealer(secret.Masker{}))}
	m.flush = func() error { return nil }
	m.release = m.flush
	_, err := m.begin(&m.lines, "tape", cmp.Or(earlier, newHistory()))
	return m, err
}

// History reads back all that has been written.
func (m *Memory) History() (*History, error) { return read(&source{data: m.lines.Bytes()}) }
