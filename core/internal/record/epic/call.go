package epic

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"hmz.local/core/internal/record/event"
)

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
