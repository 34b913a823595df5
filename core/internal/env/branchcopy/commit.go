package branchcopy

import (
	"context"
	"slices"
	"strings"

	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/env/landing"
	"hmz.local/sdk/plugin/failure"
)

// A history says how the copy's own commits stand to the branch, as the copy last had that.
type history struct {
	head   string
	fit    bool // they may go on the branch: none has a path that [withheld] names
	ahead  bool // they include all the branch's commits
	behind bool // the branch includes all of them
}

// touchedScript lists the paths that the commits of $1 change, less the commits that the other arguments reach.
const touchedScript = `
	head=$1; shift
	commits=$(quiet_git rev-list --ignore-missing "$head" --not "$@" --)
	printf '%s\n' "$commits" | quiet_git diff-tree --stdin --root -r -c -z --no-renames --name-only --no-commit-id`

func (c *Copy) readHistory(ctx context.Context, r *git.Repo) (h history, err error) {
	h.head, err = r.LookUp(ctx, "HEAD")
	if h.head == "" || err != nil { // an agent may have begun a branch with no commit
		return h, err
	}
	if h.head == c.state.Synced {
		return history{head: h.head, fit: true, ahead: true, behind: true}, nil
	}
	known := []string{h.head, c.state.Synced, "--remotes"}
	if c.Branch.Base != "" {
		known = append(known, git.BranchRefs+c.Branch.Base)
	}
	var touched strings.Builder
	if err := r.ScriptTo(ctx, &touched, touchedScript, known...); err != nil {
		return h, err
	}
	barred, err := withheld(r, strings.Split(touched.String(), "\x00"))
	if err != nil {
		return h, err
	}
	h.fit = len(barred) == 0
	if h.ahead, err = r.Contains(ctx, h.head, c.state.Synced); err != nil {
		return h, err
	}
	h.behind, err = r.Contains(ctx, c.state.Synced, h.head)
	return h, err
}

// withheld returns those of some paths that are never the run's work: the user's ignored files, and what lies in .hmz.
func withheld(r *git.Repo, names []string) (map[string]bool, error) {
	carried, err := r.CarriedAmong(names)
	barred := map[string]bool{}
	for _, name := range carried {
		barred[name] = true
	}
	for _, name := range names {
		if slices.Contains(strings.Split(name, "/"), git.HmzDir) {
			barred[name] = true
		}
	}
	return barred, err
}

// commitWork returns a commit that has the copy's files and descends from the state's Synced, and
// detaches HEAD there. If the copy's own commits are unfit, it takes their work and leaves them out.
func (c *Copy) commitWork(ctx context.Context, r *git.Repo, message string) (work string, err error) {
	h, err := c.readHistory(ctx, r)
	if err != nil {
		return "", err
	}
	parents := []string{c.state.Synced}
	since := c.state.Synced
	if h.fit {
		since = h.head
	}
	if h.fit && h.ahead {
		parents = []string{h.head}
	} else if h.fit && !h.behind {
		parents = append(parents, h.head)
	}
	tree, err := workTree(ctx, r, since)
	if err != nil {
		return "", err
	}
	unchanged, err := r.LookUp(ctx, parents[0]+"^{tree}")
	if err != nil {
		return "", err
	}
	work = parents[0]
	if tree != unchanged || len(parents) > 1 {
		if work, err = landing.CommitAsUser(ctx, r, c.Signs, tree, message, parents...); err != nil {
			return "", err
		}
	}
	if h.fit && work != h.head {
		c.state.OwnHead = h.head
	}
	if err := r.SyncObjects(ctx, c.state.Synced, work); err != nil {
		return "", err
	}
	return work, setHead(ctx, r, work)
}

// workTree returns the tree of the copy's files. What is withheld stays as it is in the commit since.
// So does each submodule, whose new commit may exist nowhere but in the copy.
func workTree(ctx context.Context, r *git.Repo, since string) (string, error) {
	tree, err := r.OwnFilesTree(ctx)
	if err != nil {
		return "", err
	}
	changes, err := r.AllChanges(ctx, since, tree)
	if err != nil {
		return "", err
	}
	barred, err := withheld(r, git.Paths(changes))
	if err != nil {
		return "", err
	}
	undone := map[string]git.Entry{}
	for _, change := range changes {
		if barred[change.Path] || change.NewMode == git.NestedMode {
			undone[change.Path] = change.Before()
		}
	}
	return r.Amended(ctx, tree, undone)
}

// merge returns a commit that is tip or descends from it, and that has what work has added since
// the state's Synced. If the user has taken commits off the branch, those stay off.
func (c *Copy) merge(ctx context.Context, r *git.Repo, tip, work string) (string, error) {
	synced := c.state.Synced
	if tip == synced {
		return work, nil
	}
	hasWork, err := r.Contains(ctx, tip, work)
	if hasWork || work == synced || err != nil {
		return tip, err
	}
	onlyGrew, err := r.Contains(ctx, tip, synced)
	if err != nil {
		return "", err
	}
	parents := []string{tip}
	if onlyGrew {
		hasTip, err := r.Contains(ctx, work, tip)
		if hasTip || err != nil {
			return work, err
		}
		parents = append(parents, work)
	}
	tree, conflicts, err := r.MergeTrees(ctx, synced+"^{tree}", tip+"^{tree}", work+"^{tree}")
	if err != nil {
		return "", err
	}
	if len(conflicts) > 0 {
		return "", failure.New(failure.Conflict, "both the run and new commits on %s have changed %s; merge the run's work into that branch yourself",
			c.Branch.Name, git.QuoteNames(slices.Compact(conflicts)))
	}
	return landing.CommitAsUser(ctx, r, c.Signs, tree, "Merge the run's work into "+c.Branch.Name+"\n\n"+landing.EpicTrailer+c.Lineage, parents...)
}
