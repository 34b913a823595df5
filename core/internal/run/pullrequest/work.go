package pullrequest

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/env/forge/safegit"
	"hmz.local/core/internal/env/landing"
	"hmz.local/core/internal/run/checkpoint"
)

// work is what a chain of runs has made, as commits on a local branch.
type work struct {
	branch string
	base   string // the branch that the user had checked out, or ""
	start  string // the commit that the first run began at
	commit string
	moved  bool // the branch is not where the last run left it
	notes  []string
}

// findWork finds the branch of the runs. If they had none it makes one.
func findWork(ctx context.Context, repo *safegit.Repo, workspace string, runs chain, secrets secret.Masker) (work, error) {
	last := runs.last()
	branch := last.Began.Branch
	if branch == nil {
		return workFromCheckpoints(ctx, repo, workspace, runs, secrets)
	}
	commit, _, err := repo.Branch(ctx, branch.Name)
	switch {
	case err != nil:
		return work{}, err
	case commit == "":
		return work{}, refuse("the branch %s of %s is gone; if you have renamed it, give it that name again with `git branch %[1]s NEW`", branch.Name, last.Name)
	case last.EndedAt.IsZero():
		return work{}, refuse("%s was killed before it could commit its work; finish it with `hmz exec --resume=%[1]s`", last.Name)
	case commit == branch.Start:
		return work{}, refuse("%s changed nothing, so there is nothing to propose", last.Name)
	}
	return work{branch: branch.Name, base: branch.Base, start: branch.Start, commit: commit, moved: commit != last.BranchTip()}, nil
}

// byHand is the next step for work that hmz cannot make a branch of.
const byHand = "commit and push it yourself (`hmz epic diff` shows it), or run the task again with `hmz exec --pr`"

// workFromCheckpoints makes a branch with what runs changed in the workspace itself, and with nothing that the
// user changed. It leaves the checkout as it is.
func workFromCheckpoints(ctx context.Context, repo *safegit.Repo, workspace string, runs chain, secrets secret.Masker) (w work, err error) {
	name := runs.last().Name
	var patches []string
	var end string
	for i, task := range runs.byTask() {
		done, err := checkpoint.WorkOf(ctx, workspace, task.last())
		if errors.Is(err, checkpoint.ErrNone) {
			return w, refuse("%w, and it ran without --branch, so hmz cannot tell its work from yours; commit and push that yourself", err)
		}
		if err != nil {
			return w, err
		}
		if i == 0 {
			w = work{branch: "hmz/run-" + runs.shortName(), base: done.Branch, start: done.Base}
		}
		if done.Undone {
			return w, refuse("%s has been undone; bring it back with `hmz epic undo %[1]s`", task.last().Name)
		}
		for _, f := range done.Files {
			if f.Omitted && !f.Ignored {
				return w, refuse("%s changed %q, which was too large for a checkpoint; %s", name, f.Path, byHand)
			}
		}
		patches = append(patches, done.Patch)
		w.notes = append(w.notes, done.Caveats...)
		end = done.EndCommit
	}
	if !runs.isWhole() {
		return w, refuse("%s goes on from %s, which has been removed, so a part of the work is unknown; %s", name, earlierName(runs[0]), byHand)
	}
	if !repo.HasCommit(ctx, w.start) {
		return w, refuse("%s did not begin at a commit that the repository has; %s", name, byHand)
	}
	tree, err := repo.Apply(ctx, w.start, patches)
	if err != nil {
		return w, refuse("the work of %s cannot be committed apart from the checkout: %w; %s", name, err, byHand)
	}
	if before, _ := repo.Tree(ctx, w.start); before == tree {
		return w, refuse("%s changed no file that git keeps, so there is nothing to propose", name)
	}
	message := report{runs: runs, secrets: secrets}.subject()
	w.commit, w.moved, err = w.keep(ctx, repo, runs, tree, end, message)
	w.notes = append(w.notes, fmt.Sprintf("the run had no branch, so its work is now on %s too; your checkout is as it was", w.branch))
	return w, err
}

// keep returns a commit with that tree, and puts the work's branch there. It uses the run's own commits, up to
// end, if they have exactly the run's changes. It only ever moves the branch forward. If the user has changed
// what hmz put on the branch, it returns the branch's commit as it is, and says that it has moved.
func (w work) keep(ctx context.Context, repo *safegit.Repo, runs chain, tree, end, subject string) (commit string, moved bool, err error) {
	tip, checkedOut, err := repo.Branch(ctx, w.branch)
	if err != nil {
		return "", false, err
	}
	has := func(commit, tree string) bool {
		found, err := repo.Tree(ctx, commit)
		return err == nil && found == tree
	}
	switch kept := runs.keptTree(); {
	case tip == "":
	case has(tip, tree):
		return tip, false, runs.setKeptTree(tree)
	case kept == tree:
		return tip, true, nil
	case !has(tip, kept):
		return "", false, refuse("the local branch %s has changes of yours, which the newest work of the run would undo; "+
			"commit that work there yourself (`hmz epic diff` shows it), and push the branch", w.branch)
	case checkedOut:
		return "", false, refuse("the local branch %s is checked out, so hmz cannot add to it; switch to another branch", w.branch)
	}
	parent := cmp.Or(tip, w.start)
	commit = end
	if !has(end, tree) || !repo.Contains(ctx, end, parent) {
		commit, err = repo.Commit(ctx, tree, parent, subject+"\n\n"+landing.EpicTrailer+runs[0].Name, runs.last().BeganAt)
	}
	if err == nil {
		err = repo.SetBranch(ctx, w.branch, commit)
	}
	if err != nil {
		return "", false, err
	}
	return commit, false, runs.setKeptTree(tree)
}
