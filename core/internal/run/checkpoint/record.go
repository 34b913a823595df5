package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/fsutil/atomicfile"
)

const recordSuffix = ".jsonl"

// The events of a record.
const (
	started  = "start"
	ended    = "end"
	undoing  = "undo"
	redoing  = "redo"
	finished = "done" // the undo or redo before it
)

// An entry is one line of an epic's record.
type entry struct {
	Event  string    `json:"event"`
	Site   site      `json:"site,omitzero"`    // of a start
	Before *snapshot `json:"before,omitempty"` // of a start, an undo and a redo
	After  *snapshot `json:"after,omitempty"`  // of an end, an undo and a redo
	// Secrets are those that the run knew of at its start.
	Secrets []fingerprint `json:"secrets,omitempty"`
	// Late marks an end that was taken some time after the run was killed.
	Late bool `json:"late,omitempty"`
	// ChangedFolders, in an end, are the folders that the start left out and the run changed, as paths of the trees.
	ChangedFolders []effect.Bytes `json:"changed_folders,omitempty"`
	// Temporary is the name under which an undo or a redo writes each file.
	Temporary string `json:"temporary,omitempty"`
}

// A span is one stretch of changes: a run, a resume, an undo or a redo.
type span struct {
	entry
	epic string
	open bool // a run without an end, or an undo or redo that was cut off
}

func recordPath(dir, epic string) string { return filepath.Join(dir, epic+recordSuffix) }

// readRecord returns an epic's spans, the run's own first. It skips a torn line.
func readRecord(dir, epic string) (spans []*span, err error) {
	text, err := os.ReadFile(recordPath(dir, epic))
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(text) {
		var e entry
		switch {
		case json.Unmarshal(line, &e) != nil:
		case e.Event == started && len(spans) == 0 && e.Before != nil:
			spans = append(spans, &span{e, epic, true})
		case len(spans) == 0:
		case e.Event == ended && e.After != nil:
			spans[0].After = e.After
			spans[0].Late = e.Late
			spans[0].ChangedFolders = e.ChangedFolders
			spans[0].open = false
		case (e.Event == undoing || e.Event == redoing) && e.Before != nil && e.After != nil:
			spans = append(spans, &span{e, epic, true})
		case e.Event == finished && len(spans) > 1:
			spans[len(spans)-1].open = false
		}
	}
	if len(spans) == 0 {
		return nil, fmt.Errorf("%s has no start: %w", recordPath(dir, epic), os.ErrNotExist)
	}
	return spans, nil
}

// write adds a line to an epic's record, and syncs it with the names of the new packs.
func (s *store) write(epic string, e entry) error {
	line, err := json.Marshal(e)
	if err != nil {
		return err
	}
	record, err := os.OpenFile(recordPath(s.dir, epic), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// The first line end closes a line that a full disk has torn.
	if _, err = fmt.Fprintf(record, "\n%s\n", line); err == nil {
		err = atomicfile.Sync(record)
	}
	if err == nil {
		err = atomicfile.Sync(s.folder)
	}
	return errors.Join(err, record.Close())
}

// changedFolders returns the omitted folders that some runs changed, as a person would name them, sorted.
func changedFolders(runs ...*span) (names []string) {
	for _, run := range runs {
		for _, name := range run.ChangedFolders {
			names = append(names, run.Site.shown(string(name))+"/")
		}
	}
	return sortedSet(names)
}
