package epic

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"al.essio.dev/pkg/shellescape"

	"hmz.local/core/internal/config/paths"
)

// MovedTo reports whether the folder that s ran in is now workspace. That is so if the
// folder was renamed, or if its old path is a link to workspace.
func (s Summary) MovedTo(workspace string) bool {
	if s.Imported || s.ranIn(workspace) {
		return false
	}
	if s.Began.Folder != "" && s.Began.Folder == paths.Identity(workspace) {
		return true
	}
	target, err := filepath.EvalSymlinks(s.Began.Workspace)
	return err == nil && target == workspace
}

// WorkspaceIsGone reports whether nothing is left at the path that s ran in.
func (s Summary) WorkspaceIsGone() bool {
	_, err := os.Stat(s.Began.Workspace)
	return errors.Is(err, fs.ErrNotExist)
}

// HowToMove tells a user who is in workspace how to resume s there, after its own
// workspace has gone.
func (s Summary) HowToMove(workspace string) string {
	old := s.Began.Workspace
	link := shellescape.QuoteCommand([]string{"ln", "-sfn", workspace, old})
	if _, err := os.Stat(filepath.Dir(old)); err != nil {
		link = shellescape.QuoteCommand([]string{"mkdir", "-p", filepath.Dir(old)}) + " && " + link
	}
	return fmt.Sprintf("%s ran in %s, which is gone, and hmz cannot tell whether it was moved to %s. "+
		"If it was, say so with a link, which you may remove afterwards:\n  %s && hmz exec --resume=%s\n"+
		"If it was moved elsewhere, run `hmz exec --resume=%[5]s` there",
		s.Name, old, workspace, link, s.Name)
}

// EarlierDir returns the folder of the epic that s picked up, or "".
func (s Summary) EarlierDir() string {
	if s.Began.PickedUp == "" {
		return ""
	}
	parent := filepath.Dir(s.Dir)
	if s.Began.MovedFrom != "" && !s.Imported {
		parent = filepath.Join(filepath.Dir(parent), paths.Key(s.Began.MovedFrom))
	}
	return filepath.Join(parent, filepath.Base(s.Began.PickedUp))
}
