package pullrequest

import (
	"context"
	"errors"
	"fmt"
	"strings"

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
	w.commit, err = w.keep(ctx, repo, runs, tree, end, message)
	w.notes = append(w.notes, fmt.Sprintf("the run had no branch, so its work is now on %s too; your checkout is as it was", w.branch))
	return w, err
}

// keep returns a commit with that tree, and puts the work's branch there. It uses the run's own commits, up to
// end, if they have exactly the run's changes. It only ever moves the branch forward.
func (w work) keep(ctx context.Context, repo *safegit.Repo, runs chain, tree, end, subject string) (commit string, err error) {
	tip, checkedOut, err := repo.Branch(ctx, w.branch)
	if err != nil {
		return "", err
	}
	hasTree := func(commit string) bool {
		found, _ := repo.Tree(ctx, commit)
		return found == tree
	}
	trailer := landing.EpicTrailer + runs[0].Name
	parent := w.start
	if tip != "" {
		message, _ := repo.Message(ctx, tip)
		switch {
		case hasTree(tip):
			return tip, nil
		case checkedOut || !strings.Contains(message, trailer) && !repo.Contains(ctx, end, tip):
			return "", refuse("the local branch %s has commits of yours or is checked out, so hmz leaves it alone; push it yourself, or rename it", w.branch)
		}
		parent = tip
	}
	commit = end
	if !hasTree(end) || !repo.Contains(ctx, end, parent) {
		commit, err = repo.Commit(ctx, tree, parent, subject+"\n\n"+trailer, runs.last().BeganAt)
	}
	if err != nil {
		return "", err
	}
	return commit, repo.SetBranch(ctx, w.branch, commit)
}
