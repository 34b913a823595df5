package checkpoint

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"bytes"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/fsutil/filelock"
	"hmz.local/core/internal/machine/fence"
)

const latestSuffix = ".latest"

// Dir returns the folder of all checkpoints, which may not exist.
func Dir() (string, error) {
	home, err := paths.Home()
	return filepath.Join(home, "checkpoints"), err
}

// A store is the folder of checkpoints, locked for one workspace. Until it is closed, hmz gc frees nothing, and no
// other hmz takes a checkpoint of that workspace or undoes a run there.
type store struct {
	*trees
	folder     *os.File
	latestFile *os.File
	latest     latest
	skipped    []string // hmz's own folders, which a workspace may hold
}

// latest is a cache of what the store knows of a workspace. Losing it only makes the next checkpoint slower.
type latest struct {
	Snapshot *savedTree `json:"snapshot"` // the last checkpoint; a file whose stamp is as in that is not read again
	// InCopy is the last checkpoint of a run on a branch. It is apart, so that it does not displace the workspace's own.
	InCopy *savedTree `json:"in_copy,omitempty"`
	Open   []string   `json:"open"` // the folders of the epics that have a start and no end
}

func openStore(ctx context.Context, workspace string) (_ *store, err error) {
	dir, err := Dir()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s := &store{trees: openTrees(dir)}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	machine, _ := paths.Machine() // without it there is nothing to skip
	s.skipped = []string{fence.Resolved(filepath.Dir(dir)), fence.Resolved(dir), fence.Resolved(machine), "/proc", "/sys", "/dev"}
	if s.folder, err = os.Open(dir); err != nil {
		return nil, err
	}
	if err := lock(ctx, s.folder, filelock.Shared); err != nil {
		return nil, err
	}
	digest := sha256.Sum256([]byte(workspace))
	s.latestFile, err = os.OpenFile(filepath.Join(dir, fmt.Sprintf("%x%s", digest[:8], latestSuffix)), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := lock(ctx, s.latestFile, filelock.Exclusive); err != nil {
		return nil, err
	}
	text, _ := io.ReadAll(s.latestFile)
	if json.Unmarshal(text, &s.latest) != nil || !s.hasPacksOf(s.latest.Snapshot) {
		s.latest.Snapshot = nil
	}
	if !s.hasPacksOf(s.latest.InCopy) {
		s.latest.InCopy = nil
	}
	return s, nil
}

// lock waits for a file's lock. If ctx ends first, it returns the cause.
func lock(ctx context.Context, file *os.File, mode filelock.Mode) error {
	err := filelock.Wait(ctx, file, mode)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (s *store) hasPacksOf(kept *savedTree) bool {
	return kept != nil && !slices.ContainsFunc(kept.Packs, func(id packID) bool {
		_, err := os.Stat(id.in(s.dir))
		return err != nil
	})
}

func (s *store) close() {
	s.folders.close()
	s.latestFile.Close()
	s.folder.Close()
}

// remember writes s.latest over its file. It cannot rename a new file into place, since the lock is on this one. A
// torn write is no valid JSON, and is ignored when read.
func (s *store) remember() {
	text, _ := json.Marshal(s.latest) // it cannot fail for this type
	_, _ = s.latestFile.WriteAt(text, 0)
	_ = s.latestFile.Truncate(int64(len(text)))
}

// take takes a checkpoint, and returns it with its tree. It leaves out the files called skipName. It keeps the
// paths that the wanted trees have even if they are over the usual limits.
func (s *store) take(ctx context.Context, where location, skipName string, wanted ...*node) (*savedTree, *node, error) {
	last := &s.latest.Snapshot
	if where.IsCopy {
		last = &s.latest.InCopy
	}
	var former *node
	if *last != nil {
		former = (*last).root()
	}
	scanning := &scanner{trees: &trees{dir: s.dir, folders: s.folders}, ctx: ctx, skipped: slices.Concat([]string{string(where.GitDir)}, where.unkeptInGit(), s.skipped), skipName: skipName}
	root, release, err := scanning.scan(where, former, wanted)
	defer release()
	if err != nil {
		return nil, nil, err
	}
	taken, err := scanning.save(ctx, root)
	if scanning.fault != nil && former != nil { // the last checkpoint is damaged, so take this one from scratch
		*last = nil
		return s.take(ctx, where, skipName, wanted...)
	}
	if err != nil {
		return nil, nil, err
	}
	*last = taken
	s.remember()
	return taken, root, nil
}

const recordSuffix = ".jsonl"

// The events of a record.
const (
	started  = "start"
	ended    = "end"
	undoing  = "undo"
	redoing  = "redo"
	finished = "done" // ends the undo or redo on the line before
)

// An entry is one line of an epic's record.
type entry struct {
	Event    string     `json:"event"`
	Location location   `json:"site,omitzero"`    // of a start
	Before   *savedTree `json:"before,omitempty"` // of a start, an undo and a redo
	After    *savedTree `json:"after,omitempty"`  // of an end, an undo and a redo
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

// write adds a line to an epic's record and syncs it. It also syncs the store's folder, which has the names of the
// new packs.
func (s *store) write(epic string, e entry) error {
	line, err := json.Marshal(e)
	if err != nil {
		return err
	}
	record, err := os.OpenFile(recordPath(s.dir, epic), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// The leading newline ends any line that a full disk has cut short.
	_, err = fmt.Fprintf(record, "\n%s\n", line)
	if err == nil {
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
			names = append(names, run.Location.shown(string(name))+"/")
		}
	}
	return sortedSet(names)
}
