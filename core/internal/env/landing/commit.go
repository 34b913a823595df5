package landing

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/sdk/plugin/failure"
)

// EpicTrailer ends each commit's message, with the first epic of a chain of resumes.
const EpicTrailer = "Hmz-Epic: "

// A Draft asks for a commit of the work in a worktree.
type Draft struct {
	Base    string // its parent
	Message string
	Trailer string
	// Hooks runs the project's hooks, and refuses work that could not land.
	Hooks   bool
	Timeout time.Duration // of each run of the hooks; 0 is none
	Ignored []string      // as [Branch.Ignored]
}

// Committed is the answer to a [Draft]. With no commit and no refusal, nothing has changed.
type Committed struct {
	Commit  string
	Refusal string // why there is no commit, worded for the agent that did the work
	Hook    string // the hook that refused, if any
}

// A committer makes one commit.
type committer struct {
	Draft
	original, copy *git.Repo
	looseHooks     string // the original's folder of hooks, relative to its top, if that folder is not committed
	hasHooks       bool   // git may find a hook to run in the copy
	baseTree       string
}

// Commit makes a commit, on no branch, of the files in a worktree of e. Afterwards that
// worktree's HEAD is the base again, whatever was committed there, with the work unstaged.
func Commit(ctx context.Context, e *environment.Environment, worktree *environment.Environment, draft Draft) (made Committed, err error) {
	c := &committer{Draft: draft}
	if c.original, err = git.Open(ctx, e); err != nil {
		return made, e.Cannot("land commits in", err)
	}
	if c.copy, err = git.Open(ctx, worktree); err != nil {
		return made, worktree.Cannot("commit the work in", err)
	}
	if !worktree.Derived || worktree.Machine != e.Machine || c.copy.CommonDir != c.original.CommonDir || c.copy.GitDir == c.original.GitDir {
		return made, worktree.Cannot("commit the work in", fmt.Errorf("it is no worktree() of %s", e.Dir))
	}
	made, err = c.run(ctx)
	if draft.Hooks && failure.KindOf(err) == failure.Conflict {
		return Committed{Refusal: err.Error()}, nil
	}
	if failure.KindOf(err) == failure.Denied {
		return made, err
	}
	return made, worktree.Cannot("commit the work in", c.copy.BlameFullDisk(err))
}

func (c *committer) run(ctx context.Context) (made Committed, err error) {
	base, err := c.copy.ReadCommit(ctx, c.Base)
	if err != nil {
		return made, err
	}
	c.Base, c.baseTree = base.ID, base.Tree
	if err := c.findHooks(ctx); err != nil {
		return made, err
	}
	tree, err := c.work(ctx)
	if err != nil || tree == c.baseTree {
		return made, err
	}
	message, err := c.withTrailer(ctx)
	if err != nil {
		return made, err
	}
	if c.Hooks {
		tree, message, made, err = c.passHooks(ctx, tree, message)
		if err != nil {
			return made, err
		}
		if err := unstage(ctx, c.copy, c.Base); err != nil {
			return made, err
		}
	}
	if made.Refusal != "" || tree == c.baseTree {
		return made, nil
	}
	g := c.original.Runner
	g.AsUser = true
	g.Input = strings.NewReader(message + "\n")
	if made.Commit, err = g.Line(ctx, "commit-tree", tree, "-p", c.Base); err != nil {
		return made, err
	}
	c.original.NoteCommit(git.Commit{ID: made.Commit, Tree: tree, Parent: c.Base})
	return made, nil
}

// work returns the tree of the copy's files, less what must not be committed.
func (c *committer) work(ctx context.Context) (string, error) {
	release, err := c.copy.LockOwn(ctx)
	if err != nil {
		return "", err
	}
	defer release()
	tree, err := c.copy.FilesTree(ctx, c.Base)
	if err != nil {
		return "", c.copy.BlameNested(ctx, err)
	}
	if err := c.checkRepositories(ctx, tree); err != nil {
		return "", err
	}
	// FilesTree passes over .hmz. Add any change there, so that it is refused and not silently dropped.
	names, err := c.copy.List(ctx, "ls-files", "-z", "--others", "--modified", "--exclude-standard", "--", git.HmzDir)
	if err != nil {
		return "", err
	}
	if len(names) > 0 {
		if err := c.copy.CheckNewRepositories(ctx); err != nil {
			return "", err
		}
		err = c.copy.WithIndex(ctx, func(g git.Runner) error {
			if err := g.Run(ctx, "read-tree", tree); err != nil {
				return err
			}
			if err := g.UpdateIndex(ctx, names, "--add", "--remove", "--stdin"); err != nil {
				return err
			}
			tree, err = g.Line(ctx, "write-tree")
			return err
		})
		if err != nil {
			return "", err
		}
	}
	return c.withhold(ctx, tree)
}

// checkRepositories refuses work inside a nested repository. git add has put each of those in tree.
func (c *committer) checkRepositories(ctx context.Context, tree string) error {
	nested, err := c.copy.NestedIn(ctx, tree)
	if len(nested) == 0 {
		return err
	}
	if err := c.copy.CheckNewRepositories(ctx); err != nil {
		return err
	}
	return checkNested(ctx, c.original, c.copy, c.Base, tree)
}

// withhold takes out of tree what is no part of the agent's work: the files that the original ignores, and the
// uncommitted files that the copy began with.
func (c *committer) withhold(ctx context.Context, tree string) (string, error) {
	changes, err := c.copy.AllChanges(ctx, c.Base, tree)
	if err != nil {
		return "", err
	}
	began, err := c.copy.Base(ctx)
	if err != nil {
		return "", err
	}
	before, err := c.copy.AllChanges(ctx, c.Base, began)
	if err != nil {
		return "", err
	}
	given := map[string]git.Entry{}
	for _, change := range before {
		given[change.Path] = change.After()
	}
	undone := map[string]git.Entry{}
	var added []string
	for _, change := range changes {
		was, wasGiven := given[change.Path]
		switch {
		case wasGiven && (change.Status == "A" || was == change.After()):
			undone[change.Path] = change.Before()
		case change.Status == "A":
			added = append(added, change.Path)
		}
	}
	ignored, err := c.ignoredInOriginal(ctx, added)
	if err != nil {
		return "", err
	}
	maps.Copy(undone, ignored)
	if c.Hooks {
		kept := slices.DeleteFunc(git.Paths(changes), func(name string) bool {
			_, isUndone := undone[name]
			return isUndone
		})
		if err := refuseHmzDir(kept); err != nil {
			return "", err
		}
	}
	return c.copy.Amended(ctx, tree, undone)
}

// ignoredInOriginal returns an empty entry for each path that is an ignored file of the
// original, now or when the run began. A commit may have changed the rules since.
func (c *committer) ignoredInOriginal(ctx context.Context, paths []string) (map[string]git.Entry, error) {
	dir, err := c.original.Env.Machine.OpenDir(c.original.Dir)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	atStart := map[string]bool{}
	for _, name := range c.Ignored {
		atStart[name] = true
	}
	if c.looseHooks != "" {
		atStart[c.looseHooks+"/"] = true
	}
	ignored := map[string]git.Entry{}
	var unsure []string
	for _, name := range paths {
		switch {
		case atStart[name], atStart[name+"/"]:
			ignored[name] = git.Entry{}
		case !environment.IsFile(dir, name):
		case liesIn(name, atStart):
			ignored[name] = git.Entry{}
		default:
			unsure = append(unsure, "./"+name)
		}
	}
	if len(unsure) == 0 {
		return ignored, nil
	}
	found, err := c.original.WithInput(unsure, "\x00").List(ctx, "check-ignore", "-z", "--stdin")
	if err != nil && environment.ExitStatus(err) != 1 {
		return nil, err
	}
	for _, name := range found {
		ignored[path.Clean(name)] = git.Entry{}
	}
	return ignored, nil
}

// liesIn reports whether name is under one of the folders, which end in a slash.
func liesIn(name string, folders map[string]bool) bool {
	for name = path.Dir(name); name != "."; name = path.Dir(name) {
		if folders[name+"/"] {
			return true
		}
	}
	return false
}

func (c *committer) withTrailer(ctx context.Context) (string, error) {
	message := strings.TrimSpace(strings.ReplaceAll(c.Message, "\x00", ""))
	if message == "" {
		return "", errors.New("the message is empty")
	}
	return c.copy.WithInput([]string{message}, "\n").Line(ctx, "interpret-trailers", "--no-divider", "--if-exists=replace", "--if-missing=add", "--trailer", c.Trailer)
}

// stage sets HEAD and the index of a copy that no process is using.
func stage(ctx context.Context, r *git.Repo, head, tree string) error {
	if err := r.RemoveLeftovers(ctx, "MERGE_HEAD"); err != nil {
		return err
	}
	if err := r.DetachAt(ctx, head); err != nil {
		return err
	}
	return r.Run(ctx, "read-tree", "--reset", tree)
}

// unstage resets HEAD and the index to head. It leaves new files marked as added, so that git diff shows all of
// the work.
func unstage(ctx context.Context, r *git.Repo, head string) error {
	return r.Run(ctx, "reset", "--quiet", "--mixed", "--intent-to-add", head, "--")
}
