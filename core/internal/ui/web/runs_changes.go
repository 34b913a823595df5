package web

import (
	"bytes"
	"errors"
	"io/fs"
	"math"
	"net/http"
	"slices"

	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/checkpoint"
)

// showChanges gives what `hmz epic diff` prints, beside the changes of `hmz epic show --json`.
func (s *Server) showChanges(r *http.Request, of epic.Summary) (any, error) {
	asked := r.URL.Query()
	if asked.Has("item") {
		return changesOfItem(of.Resumes(), asked.Get("item"))
	}
	workspace := of.Began.Workspace
	if of.MovedTo(s.workspace) {
		workspace = s.workspace
	}
	diff, err := checkpoint.DiffOf(r.Context(), workspace, of, asked.Has("stat"))
	if errors.Is(err, checkpoint.ErrNone) {
		return nil, fail(http.StatusNotFound, "%v", err)
	}
	return diff, err
}

// itemPatchLimit is the size from which the patches of an item's later turns are left out.
const itemPatchLimit = 4 << 20

// itemChanges is what one item of work has changed.
type itemChanges struct {
	Item    string `json:"item"`
	Winner  bool   `json:"winner"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	// Net says that the item worked in a copy of its own. Turns then has one entry, with the difference from its start to its end.
	Net   bool        `json:"net"`
	Turns []turnPatch `json:"turns"`
	More  bool        `json:"more"`
}

type turnPatch struct {
	Run string `json:"run"`
	diffSize
	Patch string `json:"patch"`
}

func changesOfItem(run epic.Run, name string) (*itemChanges, error) {
	last := run.Last()
	all, err := board.Read(last.Dir, 0)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(all.Items, func(item board.Item) bool { return item.Name == name })
	if i < 0 {
		return nil, fail(http.StatusNotFound, "%s has no item %.80q; /api/runs/%[1]s/board lists them", last.Name, name)
	}
	c := &itemChanges{Item: name, Winner: all.Items[i].Winner, Turns: []turnPatch{}}
	patch, err := board.Patch(last.Dir, name)
	if errors.Is(err, fs.ErrNotExist) {
		return c, c.addTurns(run)
	}
	c.Net = true
	c.add(last.Name, 0, patch)
	return c, err
}

// addTurns adds the patch of each of the item's turns, in order.
func (c *itemChanges) addTurns(run epic.Run) error {
	size := 0
	for _, s := range run.Epics {
		for e, err := range s.Events() {
			if err != nil || e.Kind != event.Begins || !board.Within(e.Item, c.Item) {
				continue
			}
			patch, err := s.Diff(e.Step)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			if c.More = size >= itemPatchLimit && len(patch) > 0; c.More {
				return nil
			}
			size += len(patch)
			c.add(s.Name, e.Step, patch)
		}
	}
	return nil
}

func (c *itemChanges) add(run string, step int, patch []byte) {
	if len(patch) == 0 {
		return
	}
	size := sizeOf(step, patch)
	c.Added += size.Added
	c.Removed += size.Removed
	c.Turns = append(c.Turns, turnPatch{run, size, string(patch)})
}

type diffSize struct {
	Step    int `json:"step"`
	Files   int `json:"files"`
	Added   int `json:"added"`
	Removed int `json:"removed"`
}

func listDiffs(r *http.Request, s epic.Summary) (any, error) {
	from, err := wholeNumber("from", r.URL.Query().Get("from"), 1, 1, math.MaxInt)
	if err != nil {
		return nil, err
	}
	sizes := []diffSize{}
	for _, step := range s.Diffs() {
		if step < from {
			continue
		}
		patch, err := s.Diff(step)
		if err != nil {
			return nil, err
		}
		sizes = append(sizes, sizeOf(step, patch))
	}
	return sizes, nil
}

func sizeOf(step int, patch []byte) diffSize {
	size, inHunk := diffSize{Step: step}, false
	for line := range bytes.Lines(patch) {
		switch {
		case bytes.HasPrefix(line, []byte("diff --git ")):
			size.Files, inHunk = size.Files+1, false
		case line[0] == '@':
			inHunk = true
		case inHunk && line[0] == '+':
			size.Added++
		case inHunk && line[0] == '-':
			size.Removed++
		}
	}
	return size
}

func showDiff(r *http.Request, s epic.Summary) (any, error) {
	step, err := wholeNumber("the step", r.PathValue("step"), 0, 1, math.MaxInt)
	if err != nil {
		return nil, err
	}
	patch, err := s.Diff(step)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fail(http.StatusNotFound, "step %d has no diff; /api/runs/%s/diffs lists those that have", step, s.Name)
	}
	return map[string]string{"patch": string(patch)}, err
}
