package epic

import (
	"bytes"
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

	"golang.org/x/sync/errgroup"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/filelock"
	"hmz.local/core/internal/fsutil/fulldisk"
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
	if fulldisk.Is(err) {
		step = "free some space there"
	} else if errors.Is(err, syscall.EFBIG) {
		step = "raise the limit on file size (ulimit -f)"
	}
	return failure.New(failure.Storage, "cannot record the run: %v; %s, or set HUMANIZE_HOME to another folder", err, step)
}

// End records the Ended event in both files, syncs them and lets go of the
// epic, whatever fails. If the whole ending does not fit on the disk, a short
// one without the value is recorded, and the error is still returned.
func (w *Writer) End(ended event.Event) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended {
		return errors.New("the epic has already ended")
	}
	w.ended = true
	if ended.Ending == nil {
		ended.Ending = &event.Ending{How: event.HowFailed, Reason: "the run gave no ending"}
	}
	if ended.At.IsZero() {
		ended.At = time.Now()
	}
	// Free the reserved space only now. Had it been freed at the first failed write,
	// whatever filled the disk could have taken it too.
	_ = os.Remove(filepath.Join(w.dir, reserveFile))
	// Every step is tried, even after one has failed.
	usageErr := w.appendUsage(ended)
	recordErr := orShortened(ended, w.appendEnded)
	eventErr := orShortened(ended, func(e event.Event) error { return w.encoder.Write([]event.Event{e}) })
	syncErr := w.sync()
	closeErr := w.close()
	return StorageError(cmp.Or(usageErr, recordErr, eventErr, syncErr, closeErr))
}

func (w *Writer) appendUsage(ended event.Event) error {
	usage := Totals{Seconds: cmp.Or(ended.Seconds, max(0, ended.At.Sub(w.began).Round(time.Millisecond).Seconds()))}
	if ended.Usage != nil {
		usage.Cost = ended.Usage.Cost
		usage.OutputTokens = ended.Usage.Output
		usage.Shares = ended.Usage.Shares
	}
	return w.append(struct {
		header
		Totals
	}{newHeader("usage", ended.At), usage})
}

func (w *Writer) appendEnded(ended event.Event) error {
	end := ended.Ending
	return w.append(struct {
		header
		ending
	}{newHeader("ended", ended.At), ending{end.How, end.Reason, end.Kind, end.Value}})
}

// orShortened writes ended or, failing that, a form that fits in the reserve.
func orShortened(ended event.Event, write func(event.Event) error) error {
	err := write(ended)
	if err != nil {
		end := *ended.Ending
		end.Reason = fmt.Sprintf("%.500s", end.Reason)
		end.Trace = ""
		end.Value = nil
		ended.Text = fmt.Sprintf("%.500s", ended.Text)
		ended.Ending = &end
		_ = write(ended) // the first error says more
	}
	return err
}

// sync flushes everything at once, so that the file system can commit it
// together.
func (w *Writer) sync() error {
	var group errgroup.Group
	group.Go(w.record.file.Sync)
	group.Go(w.events.file.Sync)
	for _, path := range []string{w.dir, filepath.Dir(w.dir)} {
		group.Go(func() error {
			dir, err := os.Open(path)
			if err != nil {
				return err
			}
			_ = dir.Sync() // some file systems cannot sync a folder
			return dir.Close()
		})
	}
	return group.Wait()
}

// A Call is the record of one call of a sub-flow: a file beside epic.jsonl. The
// nil Call stands for the run's own flow.
type Call struct {
	under      *Call
	flow, file string
}

func (c *Call) fileName() string {
	if c == nil {
		return recordFile
	}
	return c.file
}

type callLine struct {
	header
	Flow string  `json:"flow"`
	Task *string `json:"task,omitempty"`
	File string  `json:"epic"`
}

// Called begins the record of a call, and names it in its caller's.
func (w *Writer) Called(under *Call, flow, task string) (*Call, error) {
	c := &Call{under: under, flow: flow, file: fmt.Sprintf("epic.%.200s_%s.jsonl", unsafeInName().ReplaceAllString(flow, "-"), randomSuffix())}
	began := struct {
		header
		Flow      string `json:"flow"`
		Task      string `json:"task"`
		Workspace string `json:"workspace"`
		Resumable bool   `json:"resumable"`
		Under     string `json:"under"`
	}{newHeader("began", time.Now()), flow, task, w.workspace, true, under.fileName()}
	return c, errors.Join(w.appendTo(c, began), w.appendTo(under, callLine{newHeader("called", time.Now()), flow, &task, c.file}))
}

// Returned ends the record of a call, however the call ended.
func (w *Writer) Returned(c *Call, how event.How, reason string) error {
	ended := struct {
		header
		ending
	}{newHeader("ended", time.Now()), ending{How: how, Reason: reason}}
	return errors.Join(w.appendTo(c, ended), w.appendTo(c.under, callLine{newHeader("returned", time.Now()), c.flow, nil, c.file}))
}

// appendTo adds a line to a call's file. It opens the file each time, because a run may have thousands of calls under way.
func (w *Writer) appendTo(c *Call, record any) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if c == nil {
		return StorageError(w.append(record))
	}
	line, err := encodeLines(record)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(w.dir, c.file), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		_, err = file.Write(line)
		err = errors.Join(err, file.Close())
	}
	return StorageError(err)
}

// A lineFile is a file that grows by whole lines only.
type lineFile struct {
	file *os.File
	size int64 // of its whole lines
	open int64 // the bytes after them, of a line that comes in several writes
}

// Write appends lines. Of a write that fails part way, as on a full disk, it
// keeps the lines that arrived whole.
func (f *lineFile) Write(lines []byte) (int, error) {
	n, err := f.file.Write(lines)
	whole := bytes.LastIndexByte(lines[:n], '\n') + 1
	if whole > 0 {
		f.size += f.open + int64(whole)
		f.open = 0
	}
	f.open += int64(n - whole)
	if err != nil {
		n = whole
		f.open = 0
		_, seekErr := f.file.Seek(f.size, io.SeekStart)
		err = errors.Join(err, seekErr, f.file.Truncate(f.size))
	}
	return n, err
}

func createFile(dir, name string) (*os.File, error) {
	return os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

// IsHeld reports whether any process of the run in dir is alive. It tries a shared
// lock, so that two callers that check at once do not mistake each other for the run.
func IsHeld(dir string) bool {
	file, err := os.Open(filepath.Join(dir, heldFile))
	if err != nil {
		return false
	}
	defer file.Close()
	return errors.Is(filelock.Try(file, filelock.Shared), filelock.ErrHeld)
}
