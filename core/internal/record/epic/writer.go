package epic

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"time"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/filelock"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin/failure"
)

// reserveSize is the space that a run holds back for its last lines.
const reserveSize = 32 << 10

// A Writer records one run. It is an [event.Sink], and safe for concurrent
// use. An error in writing is a [failure.Storage].
type Writer struct {
	dir, workspace string
	began          time.Time
	held           *os.File

	mu      sync.Mutex // guards the rest
	record  lineFile
	events  lineFile
	encoder *event.Encoder // onto events
	spend   io.WriteCloser // nil until something is booked
	ended   bool
}

// Create makes the named epic and records its beginning. The run is listed as
// running until [Writer.End]. On an error, no epic is left.
func Create(name string, began Began) (*Writer, error) {
	if name != filepath.Base(name) || !filepath.IsLocal(name) {
		return nil, fmt.Errorf("%q cannot name an epic", name)
	}
	epics, err := root()
	if err != nil {
		return nil, err
	}
	w := &Writer{dir: filepath.Join(epics, paths.Key(began.Workspace), name), workspace: began.Workspace, began: time.Now()}
	w.encoder = event.NewEncoder(&w.events, name, event.Full)
	line, err := beganLine(began, w.began)
	if err != nil {
		return nil, fmt.Errorf("cannot record the run: %w", err)
	}
	if err := os.MkdirAll(filepath.Dir(w.dir), 0o777); err != nil {
		return nil, StorageError(err)
	}
	if err := os.Mkdir(w.dir, 0o700); err != nil { // it will hold prompts and code
		return nil, StorageError(err)
	}
	if err := w.open(line); err != nil {
		w.Discard()
		return nil, StorageError(err)
	}
	return w, nil
}

func beganLine(began Began, at time.Time) ([]byte, error) {
	if began.Agents == nil {
		began.Agents = []FilledRole{}
	}
	if began.Params == nil {
		began.Params = map[string]any{}
	}
	if began.Envs == nil {
		began.Envs = []string{}
	}
	return encodeLines(struct {
		header
		Began
		Spelling int `json:"spelling"`
	}{newHeader("began", at), began, 2})
}

// open creates the epic's files. It creates epic.jsonl last, because that makes the epic visible.
func (w *Writer) open(firstLine []byte) (err error) {
	if w.held, err = createFile(w.dir, heldFile); err != nil {
		return err
	}
	if err := filelock.Take(w.held, filelock.Exclusive); err != nil { // IsHeld may have it for a moment
		return err
	}
	reserve := make([]byte, reserveSize)
	_, _ = rand.Read(reserve) // zeros take no space where files are compressed
	if err := os.WriteFile(filepath.Join(w.dir, reserveFile), reserve, 0o600); err != nil {
		return err
	}
	if w.events.file, err = createFile(w.dir, eventsFile); err != nil {
		return err
	}
	if w.record.file, err = createFile(w.dir, recordFile); err != nil {
		return err
	}
	_, err = w.record.Write(firstLine)
	return err
}

// Discard removes the epic of a run that could not begin.
func (w *Writer) Discard() {
	_ = w.close()
	_ = os.RemoveAll(w.dir)
}

// Dir returns the epic's folder.
func (w *Writer) Dir() string { return w.dir }

// Held returns the locked .held file. A child that inherits it keeps the run
// live, so nobody may unlock it: [Writer.End] closes this copy.
func (w *Writer) Held() *os.File { return w.held }

// Write appends events to events.jsonl.
func (w *Writer) Write(batch []event.Event) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return StorageError(w.encoder.Write(batch))
}

var unsafeInName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^A-Za-z0-9._@-]+`) })

// Opened records a conversation in epic.jsonl, and in the record of its call.
func (w *Writer) Opened(o Opened) error {
	o.Account = cmp.Or(o.Account, "local")
	o.Name = unsafeInName().ReplaceAllString(o.Role+"-"+o.CLI+"@"+o.Account+"-"+o.Session, "-")
	line := struct {
		header
		Opened
	}{newHeader("opened", time.Now()), o}
	err := w.appendTo(nil, line)
	if err == nil && o.In != nil {
		err = w.appendTo(o.In, line)
	}
	return err
}

func (w *Writer) append(record any) error {
	line, err := encodeLines(record)
	if err == nil {
		_, err = w.record.Write(line)
	}
	return err
}

func (w *Writer) close() error {
	if w.spend != nil {
		_ = w.spend.Close() // the closing lines repeat its totals
	}
	return errors.Join(w.record.file.Close(), w.events.file.Close(), w.held.Close())
}

// StorageError says that the run cannot be recorded, and what to do. It returns nil for nil.
func StorageError(err error) error {
	if err == nil {
		return nil
	}
	step := "make that folder writable"
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		step = "free some space there"
	} else if errors.Is(err, syscall.EFBIG) {
		step = "raise the limit on file size (ulimit -f)"
	}
	return failure.New(failure.Storage, "cannot record the run: %v; %s, or set HUMANIZE_HOME to another folder", err, step)
}
