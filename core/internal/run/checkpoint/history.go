package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/record/epic"
)

// ErrNone marks the error for an epic that has no checkpoint.
var ErrNone = errors.New("has no checkpoint")

// A history is the checkpoints of a run and its resumes. It holds the workspace's store until it is closed.
type history struct {
	*store
	workspace string // where the user's is now
	location  location
	epics     []epic.Summary // oldest first
	spans     []*span        // likewise
	caveats   []string
}

// open reads the history of the run that an epic is part of. If the run was killed, it takes the checkpoint of its
// end. workspace is where the run's folder is now.
func open(ctx context.Context, workspace string, of epic.Summary) (_ *history, err error) {
	if of.Imported {
		return nil, fmt.Errorf("%s %w, since it was imported; use it where it ran", of.Name, ErrNone)
	}
	h := &history{workspace: workspace, epics: of.Resumes().Epics, caveats: []string{}}
	dir, err := Dir()
	if err != nil {
		return nil, err
	}
	none := fmt.Errorf("%s %w: hmz gc has freed it, or the run kept none", of.Name, ErrNone)
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, none
	}
	if h.store, err = openStore(ctx, workspace); err != nil {
		return nil, err
	}
	for _, e := range h.epics {
		if err == nil {
			err = h.add(ctx, workspace, e)
		}
	}
	if err == nil && len(h.spans) == 0 {
		err = none
	}
	if err != nil {
		h.close()
		return nil, err
	}
	h.location = h.spans[0].Location.movedTo(workspace)
	if others := outsideEnvs(of.Began); len(others) > 0 {
		h.caveats = append(h.caveats, "a checkpoint has only the workspace, so what the run did in these environments is left out: "+Few(others))
	}
	return h, nil
}

func (h *history) add(ctx context.Context, workspace string, e epic.Summary) error {
	// If the workspace is gone, it may have moved, and its files have not been deleted.
	if _, err := os.Stat(workspace); err == nil && !epic.IsHeld(e.Dir) {
		if err := h.end(ctx, workspace, e.Name, true); err != nil {
			return err
		}
	}
	spans, err := readRecord(h.dir, e.Name)
	if errors.Is(err, fs.ErrNotExist) {
		h.caveats = append(h.caveats, e.Name+" has no checkpoint, so what it changed is left out")
		return nil
	} else if err != nil {
		return err
	}
	if spans[0].Late {
		h.caveats = append(h.caveats, e.Name+" was killed, so all that changed until hmz next looked counts as the run's")
	}
	h.spans = append(h.spans, spans...)
	return nil
}

// outsideEnvs returns the environments of a run that lie outside its workspace.
func outsideEnvs(began epic.Began) []string {
	return slices.DeleteFunc(slices.Clone(began.Envs), func(text string) bool {
		role, where, _ := strings.Cut(text, "=")
		env, err := spec.ParseEnv(role, where)
		return err == nil && env.Backend == spec.Local && fence.Within(env.Workdir, began.Workspace)
	})
}

// runs returns the spans of the run and its resumes that the next undo takes back, or that the last one did.
func (h *history) runs() (runs []*span, undone bool) {
	for _, s := range h.spans {
		switch {
		case s.Event != started:
			undone = s.Event == undoing
		case undone:
			runs = []*span{s}
			undone = false
		default:
			runs = append(runs, s)
		}
	}
	return runs, undone
}
