package run

import (
	"cmp"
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

func findResumable(request Request) (epic.Summary, error) {
	if request.Resume.Epic != "" {
		found, err := epic.Find(request.Workspace, request.Resume.Epic)
		if err == nil && found.Imported {
			err = fmt.Errorf("%s was imported, to look at; resume it where it ran", found.Name)
		} else if err == nil && !journal.Exists(found.Dir) {
			err = fmt.Errorf("%s has no journal, so it cannot be resumed; start the run anew", found.Name)
		}
		return found, err
	}
	all, err := epic.All(request.Workspace)
	if err != nil {
		return epic.Summary{}, err
	}
	for s := range all {
		if !request.couldResume(s) {
			continue
		}
		if s.Began.Folder != paths.Identity(request.Workspace) { // another folder may have taken this path
			moved, err := findMoved(request)
			if err == nil && moved.Name > s.Name {
				return moved, nil
			}
		}
		return s, nil
	}
	return findMoved(request)
}

// couldResume reports whether s has a journal, and is of the request's flow if that names one.
func (request Request) couldResume(s epic.Summary) bool {
	module, name, _ := strings.Cut(s.Began.Ref, ":")
	named := request.Flow == "" || request.Flow == s.Began.Flow || request.Flow == s.Began.Ref || request.Flow == module && module == name
	return named && journal.Exists(s.Dir)
}

// findMoved returns the newest run that the workspace had under another name.
func findMoved(request Request) (epic.Summary, error) {
	all, err := epic.All("")
	if err != nil {
		return epic.Summary{}, err
	}
	advice := ""
	pickedUp := map[string]bool{}
	for s := range all {
		pickedUp[s.Began.PickedUp] = true
		switch {
		case !request.couldResume(s):
		case s.MovedTo(request.Workspace):
			return s, nil
		case advice == "" && !pickedUp[s.Name] && s.State != string(event.HowDone) && s.WorkspaceIsGone():
			advice = "\n" + s.HowToMove(request.Workspace)
		}
	}
	return epic.Summary{}, errors.New("nothing to resume: no such run is recorded here; `hmz epic list` shows them" + advice)
}

// claim holds a run against every other resume, and returns it as it is now. It
// waits for the processes of a run that was just killed.
func claim(ctx context.Context, s epic.Summary) (_ io.Closer, _ epic.Summary, err error) {
	const patience, poll = 10 * time.Second, 10 * time.Millisecond
	live := fmt.Errorf("%s is still running, so it cannot be picked up; stop it, or name another with --resume=EPIC", s.Name)
	held, err := journal.Hold(s.Dir)
	switch {
	case !journal.Exists(s.Dir): // hmz gc had the lock first
		if err == nil {
			held.Close()
		}
		return nil, s, fmt.Errorf("%s has just been removed, so it cannot be resumed; start the run anew", s.Name)
	case errors.Is(err, journal.ErrHeld):
		return nil, s, live
	case err != nil:
		return nil, s, err
	}
	for deadline := time.Now().Add(patience); s.State == epic.Running && err == nil; {
		if err = sleep(ctx, poll); time.Now().After(deadline) {
			err = live
		} else if err == nil {
			s, err = epic.Find(s.Began.Workspace, s.Name)
		}
	}
	if err = cmp.Or(err, checkLatest(s)); err != nil {
		held.Close()
		return nil, s, err
	}
	return held, s, nil
}

// checkLatest refuses a run whose conversations and clones another has taken over.
func checkLatest(s epic.Summary) error {
	all, err := epic.All("") // the other may be in a workspace that has moved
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
