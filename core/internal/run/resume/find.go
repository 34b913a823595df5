package resume

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
)

// A Query says which run to resume.
type Query struct {
	Workspace string
	Epic      string // "" is the workspace's newest run of Flow
	Flow      string // "" is any flow
}

func (q Query) find() (epic.Summary, error) {
	if q.Epic != "" {
		found, err := epic.Find(q.Workspace, q.Epic)
		if err == nil && found.Imported {
			err = fmt.Errorf("%s was imported, to look at; resume it where it ran", found.Name)
		} else if err == nil && !journal.Exists(found.Dir) {
			err = fmt.Errorf("%s has no journal, so it cannot be resumed; start the run anew", found.Name)
		}
		return found, err
	}
	all, err := epic.All(q.Workspace)
	if err != nil {
		return epic.Summary{}, err
	}
	for s := range all {
		if !q.matches(s) {
			continue
		}
		// The run was in another folder at this path, so this folder may have a newer run under its old path.
		if s.Began.Folder != paths.Identity(q.Workspace) {
			moved, err := q.findMoved()
			if err == nil && moved.Name > s.Name {
				return moved, nil
			}
		}
		return s, nil
	}
	return q.findMoved()
}

// matches reports whether s has a journal, and is a run of the query's flow.
func (q Query) matches(s epic.Summary) bool {
	module, name, _ := strings.Cut(s.Began.Ref, ":")
	named := q.Flow == "" || q.Flow == s.Began.Flow || q.Flow == s.Began.Ref || q.Flow == module && module == name
	return named && journal.Exists(s.Dir)
}

// findMoved returns the newest run that the workspace had under another path.
func (q Query) findMoved() (epic.Summary, error) {
	all, err := epic.All("")
	if err != nil {
		return epic.Summary{}, err
	}
	advice := ""
	pickedUp := map[string]bool{}
	for s := range all {
		pickedUp[s.Began.PickedUp] = true
		switch {
		case !q.matches(s):
		case s.MovedTo(q.Workspace):
			return s, nil
		case advice == "" && !pickedUp[s.Name] && s.State != string(event.HowDone) && s.WorkspaceIsGone():
			advice = "\n" + s.HowToMove(q.Workspace)
		}
	}
	return epic.Summary{}, errors.New("nothing to resume: no such run is recorded here; `hmz epic list` shows them" + advice)
}

// lock holds a run against every other resume, and returns its summary as it is now.
func lock(ctx context.Context, s epic.Summary) (io.Closer, epic.Summary, error) {
	held, err := journal.Hold(s.Dir)
	switch {
	case !journal.Exists(s.Dir): // hmz gc had the lock first
		if err == nil {
			held.Close()
		}
		return nil, s, fmt.Errorf("%s has just been removed, so it cannot be resumed; start the run anew", s.Name)
	case errors.Is(err, journal.ErrHeld):
		return nil, s, stillRunning(s)
	case err != nil:
		return nil, s, err
	}
	s, err = awaitEnd(ctx, s)
	if err == nil {
		err = checkLatest(s)
	}
	if err != nil {
		held.Close()
		return nil, s, err
	}
	return held, s, nil
}

func stillRunning(s epic.Summary) error {
	return fmt.Errorf("%s is still running, so it cannot be picked up; stop it, or name another with --resume=EPIC", s.Name)
}

// awaitEnd waits for the last processes of a run that was just killed.
func awaitEnd(ctx context.Context, s epic.Summary) (_ epic.Summary, err error) {
	const patience, poll = 10 * time.Second, 10 * time.Millisecond
	deadline := time.Now().Add(patience)
	for s.State == epic.Running && err == nil {
		time.Sleep(poll)
		if time.Now().After(deadline) {
			return s, stillRunning(s)
		}
		if ctx.Err() != nil {
			return s, context.Cause(ctx)
		}
		s, err = epic.Find(s.Began.Workspace, s.Name)
	}
	return s, err
}

// checkLatest refuses a run whose conversations and clones a later run has taken over.
func checkLatest(s epic.Summary) error {
	all, err := epic.All("") // the later run may be in a workspace that has moved
	if err != nil {
		return err
	}
	for other := range all {
		if other.Name <= s.Name {
			break
		}
		if other.Began.PickedUp == s.Name && journal.Exists(other.Dir) {
			return fmt.Errorf("%s was picked up by %s; resume that one", s.Name, other.Name)
		}
	}
	return nil
}
