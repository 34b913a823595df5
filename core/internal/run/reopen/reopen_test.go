package reopen

import (
	"path/filepath"
	"slices"
	"testing"

	"hmz.local/core/internal/config/settings"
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

func TestTheCLIInheritsNoForgesToken(t *testing.T) {
	user := &settings.Settings{}
	user.Scopes.ForgeTokens = []string{"WORK_FORGE"}
	environ := []string{"GH_TOKEN=a", "EDITOR=vi", "GITLAB_TOKEN=b", "WORK_FORGE=c"}
	around := surroundings(user, environ)
	if !slices.Equal(around.Inherited, []string{"EDITOR=vi"}) || !slices.Contains(around.Known, "WORK_FORGE=c") {
		t.Errorf("got %+v", around)
	}
}
