package reopen

import (
	"path/filepath"
	"testing"

	"hmz.local/core/internal/record/epic"
)

func TestAConversationOpensInTheFolderThatItHad(t *testing.T) {
	workspace, worktree := t.TempDir(), t.TempDir()
	run := epic.Summary{Began: epic.Began{Workspace: workspace}}
	for had, want := range map[string]string{"": workspace, workspace: workspace, worktree: worktree, filepath.Join(worktree, "gone"): workspace} {
		dir, note, err := folderOf(run, workspace, epic.Opened{Workdir: had})
		if err != nil || dir != want || (note == "") != (want == workspace) {
			t.Errorf("%q opens in %q with the note %q (%v), want %q", had, dir, note, err, want)
		}
	}
}
