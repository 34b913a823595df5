package checkpoint

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"hmz.local/core/internal/env/branchcopy"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/workcopy"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/record/epic"
)

// The checkpoints of a run on a branch are of its copy, and serve only to say what it changed.
// To undo such a run is to move its branch back.

// unkeptInGit returns the large folders of the user's git folder that the checkpoint of a copy leaves out.
func (s location) unkeptInGit() (dirs []string) {
	if !s.IsCopy {
		return nil
	}
	for _, name := range []string{"objects", "lfs", "modules"} {
		dirs = append(dirs, filepath.Join(string(s.GitDir), name))
	}
	return dirs
}

// wholeMove returns how far some epics have moved their branch, and whether nobody else moved it in between.
func wholeMove(epics []epic.Summary) (whole epic.BranchMove, alone bool) {
	alone = true
	for _, e := range epics {
		for _, move := range e.BranchMoves {
			if whole.From == "" {
				whole.From = move.From
			} else if move.From != whole.To {
				alone = false
			}
			whole.To = move.To
		}
	}
	return whole, alone
}

func userEnvironment(workspace string) *environment.Environment {
	return &environment.Environment{Machine: machine.Local{}, Dir: workspace, Root: workspace, Vars: os.Environ()}
}

// describeBranch puts the run's branch in the place of what its copy had checked out.
func (h *history) describeBranch(ctx context.Context, c *Changes) {
	first := h.epics[0]
	if first.Began.Branch == nil {
		return
	}
	whole, _ := wholeMove(h.epics)
	c.Branch, c.EndBranch = first.Began.Branch.Name, first.Began.Branch.Name
	c.Base, c.EndCommit = whole.From, whole.To
	if repository, err := branchcopy.Inspect(ctx, userEnvironment(h.workspace)); err == nil {
		c.Undone = repository.IsUndone(ctx, first.Name, whole.To)
	}
}

// undoBranch is [UndoIf] for a run on a branch.
func undoBranch(ctx context.Context, workspace string, of epic.Summary, agree func(Outcome) bool) (Outcome, error) {
	epics := of.Resumes().Epics
	newest := epics[len(epics)-1]
	branch := newest.Began.Branch
	env := userEnvironment(workspace)
	held, err := workcopy.Hold(ctx, env, branch.Root)
	if err != nil {
		return Outcome{}, err
	}
	defer held.Close()
	var done Outcome
	if newest.State == epic.Unfinished {
		done.Caveats = []string{newest.Name + " was killed, so what it had not committed stays in " + branch.Root}
	}
	whole, alone := wholeMove(epics)
	if whole.From == whole.To {
		return done, nil
	}
	if !alone {
		return Outcome{}, fmt.Errorf("others have committed on the branch %s amid the run's work, so nothing was changed; use git revert there", branch.Name)
	}
	repository, err := branchcopy.Inspect(ctx, env)
	if err != nil {
		return Outcome{}, err
	}
	done.Branch = branch.Name
	done.Redone, err = repository.CheckUndo(ctx, branch.Name, whole)
	if err != nil || !agree(done) {
		return done, err
	}
	done.Redone, err = repository.Undo(ctx, branch.Name, epics[0].Name, whole)
	return done, err
}
