package epic

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path/filepath"
	"strings"

	"hmz.local/sdk/plugin/failure"
)

// All yields a workspace's epics, or every workspace's for "", newest first.
// It reads each only when asked, and passes over one that cannot be read.
func All(workspace string) (iter.Seq[Summary], error) {
	dirs, err := folders(workspace)
	if err != nil {
		return nil, err
	}
	return func(yield func(Summary) bool) {
		for dir := range dirs {
			if s, err := Open(dir); err == nil && s.ranIn(workspace) && !yield(s) {
				return
			}
		}
	}, nil
}

// Live returns those of [All] that are running, and reads no other.
func Live(workspace string) (live []Summary, err error) {
	dirs, err := folders(workspace)
	if err != nil {
		return nil, err
	}
	for dir := range dirs {
		if !IsHeld(dir) {
			continue
		}
		if s, err := Open(dir); err == nil && s.State == Running && s.ranIn(workspace) {
			live = append(live, s)
		}
	}
	return live, nil
}

// Find returns the epic of workspace that name picks out: by its whole name,
// by a prefix of it, or by the hex digits at its end. An empty name is the
// newest. The error for no match is a [failure.NotFound].
func Find(workspace, name string) (Summary, error) {
	dirs, err := folders(workspace)
	if err != nil {
		return Summary{}, err
	}
	var found []Summary
	var damage error
	for dir := range dirs {
		if !matches(filepath.Base(dir), name) {
			continue
		}
		s, err := Open(dir)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			damage = err
		case !s.ranIn(workspace):
		case name == "" || name == s.Name:
			return s, nil
		default:
			found = append(found, s)
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return Summary{}, fmt.Errorf("%q fits %d epics, such as %s and %s; give more of the name",
			name, len(found), found[0].Name, found[1].Name)
	case damage != nil:
		return Summary{}, damage
	}
	return findElsewhere(workspace, name)
}

func matches(epic, typed string) bool {
	epic, typed = strings.ToLower(epic), strings.ToLower(typed)
	return strings.HasPrefix(epic, typed) || strings.HasSuffix(epic, "-"+typed)
}

// findElsewhere returns an epic of the folder that has become workspace, or says why there is none.
func findElsewhere(workspace, name string) (Summary, error) {
	if name == "" {
		return Summary{}, failure.New(failure.NotFound, "no run is recorded here yet; start one with `hmz exec`")
	}
	if workspace != "" {
		s, err := Find("", name)
		switch {
		case err != nil:
		case s.MovedTo(workspace):
			return s, nil
		case s.WorkspaceIsGone() && !s.Imported:
			return Summary{}, failure.New(failure.NotFound, "that epic belongs to another workspace: %s", s.HowToMove(workspace))
		default:
			return Summary{}, failure.New(failure.NotFound, "epic %s belongs to another workspace; run this in %q", s.Name, s.Began.Workspace)
		}
	}
	return Summary{}, failure.New(failure.NotFound, "no epic is named %q; `hmz epic list` shows the names", name)
}

// ranIn tells apart workspaces that share a key. The conversion replaces
// invalid UTF-8 just as writing the record did.
func (s Summary) ranIn(workspace string) bool {
	return workspace == "" || s.Began.Workspace == string([]rune(workspace))
}
