package environment

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"strings"
	"time"

	"hmz.local/sdk/plugin/failure"
)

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
	Refusal string // words for whoever did the work
	Hook    string // the one that refused, if any
}

// A committer makes one commit.
type committer struct {
	Draft
	original, copy *repository
	looseHooks     string // the original's folder of hooks, from its top, if the base lacks it
}

// Commit makes a commit, on no branch, of the files in a worktree of e. Afterwards that
// worktree's HEAD is the base again, whatever was committed there, with the work unstaged.
func (e *Environment) Commit(ctx context.Context, worktree *Environment, draft Draft) (made Committed, err error) {
	c := &committer{Draft: draft}
	if c.original, err = e.repository(ctx); err != nil {
		return made, e.cannot("land commits in", err)
	}
	if c.copy, err = worktree.repository(ctx); err != nil {
		return made, worktree.cannot("commit the work in", err)
	}
	if !worktree.Derived || worktree.Machine != e.Machine || c.copy.commonDir != c.original.commonDir || c.copy.gitDir == c.original.gitDir {
		return made, worktree.cannot("commit the work in", fmt.Errorf("it is no worktree() of %s", e.Dir))
	}
	made, err = c.run(ctx)
	if draft.Hooks && failure.KindOf(err) == failure.Conflict {
		return Committed{Refusal: err.Error()}, nil
	}
	if failure.KindOf(err) == failure.Denied {
		return made, err
	}
	return made, worktree.cannot("commit the work in", c.copy.blameFullDisk(err))
}

func (c *committer) run(ctx context.Context) (made Committed, err error) {
	if c.Base, err = c.copy.commit(ctx, c.Base); err != nil {
		return made, err
	}
	empty, err := c.copy.lookUp(ctx, c.Base+"^{tree}")
	if err != nil {
		return made, err
	}
	if err := c.findHooks(ctx); err != nil {
		return made, err
	}
	tree, err := c.work(ctx)
	if err != nil || tree == empty {
		return made, err
	}
	message, err := c.withTrailer(ctx)
	if err != nil {
		return made, err
	}
	if c.Hooks {
		supplied, err := c.supplyHooks(ctx)
		if err != nil {
			return made, err
		}
		if supplied {
			defer c.withdrawHooks()
		}
		tree, made, err = c.preCommit(ctx, tree)
		if err == nil && made.Refusal == "" && tree != empty {
			message, made, err = c.messageHooks(ctx, message)
		}
		if err != nil {
			return made, err
		}
		if err := c.copy.unstage(ctx, c.Base); err != nil {
			return made, err
		}
	}
	if made.Refusal != "" || tree == empty {
		return made, nil
	}
	g := c.original.git
	g.asUser, g.input = true, strings.NewReader(message+"\n")
	made.Commit, err = g.line(ctx, "commit-tree", tree, "-p", c.Base)
	return made, err
}

// work returns the tree of the copy's files, less what must not be committed.
func (c *committer) work(ctx context.Context) (string, error) {
	release, err := c.copy.take(ctx, writing)
	if err != nil {
		return "", err
	}
	defer release()
	if err := c.copy.checkNewRepositories(ctx); err != nil {
		return "", err
	}
	tree, err := c.copy.files(ctx, c.Base)
	if err != nil {
		return "", err
	}
	if err := c.original.checkNested(ctx, c.copy, c.Base, tree); err != nil {
		return "", err
	}
	// files() passes over the spared folder, but a change there must not be dropped in silence.
	names, err := c.copy.list(ctx, "ls-files", "-z", "--others", "--modified", "--exclude-standard", "--", spared)
	if err != nil {
		return "", err
	}
	if len(names) > 0 {
		err = c.copy.withIndex(ctx, func(g git) error {
			if err := g.run(ctx, "read-tree", tree); err != nil {
				return err
			}
			if err := g.updateIndex(ctx, names, "--add", "--remove", "--stdin"); err != nil {
				return err
			}
			tree, err = g.line(ctx, "write-tree")
			return err
		})
		if err != nil {
			return "", err
		}
	}
	return c.withhold(ctx, tree)
}

// withhold takes out of tree what is no part of the work: files that the original
// ignores, and what the copy had beside its commit before the work began.
func (c *committer) withhold(ctx context.Context, tree string) (string, error) {
	changes, err := c.copy.allChanges(ctx, c.Base, tree)
	if err != nil {
		return "", err
	}
	before, err := c.copy.allChanges(ctx, c.Base, baseRef)
	if err != nil {
		return "", err
	}
	given := map[string]entry{}
	for _, change := range before {
		given[change.path] = change.after()
	}
	undone := map[string]entry{}
	var added []string
	for _, change := range changes {
		was, wasGiven := given[change.path]
		switch {
		case wasGiven && (change.status == "A" || was == change.after()):
			undone[change.path] = change.before()
		case change.status == "A":
			added = append(added, change.path)
		}
	}
	ignored, err := c.ignoredInOriginal(ctx, added)
	if err != nil {
		return "", err
	}
	maps.Copy(undone, ignored)
	if len(undone) > 0 {
		err = c.copy.withIndex(ctx, func(g git) error {
			tree, err = g.treeWith(ctx, tree, undone)
			return err
		})
		if err != nil {
			return "", err
		}
	}
	if c.Hooks {
		return tree, c.copy.checkSpared(ctx, c.Base, tree)
	}
	return tree, nil
}

// ignoredInOriginal returns an empty entry for each path that is an ignored file of the
// original, now or when the run began. A commit may have changed the rules since.
func (c *committer) ignoredInOriginal(ctx context.Context, paths []string) (map[string]entry, error) {
	dir, err := c.original.env.Machine.OpenDir(c.original.dir)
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
	ignored := map[string]entry{}
	var unsure []string
	for _, name := range paths {
		switch {
		case atStart[name], atStart[name+"/"]:
			ignored[name] = entry{}
		case !isFile(dir, name):
		case liesIn(name, atStart):
			ignored[name] = entry{}
		default:
			unsure = append(unsure, "./"+name)
		}
	}
	if len(unsure) == 0 {
		return ignored, nil
	}
	found, err := c.original.fed(unsure, "\x00").list(ctx, "check-ignore", "-z", "--stdin")
	if err != nil && statusOf(err) != 1 {
		return nil, err
	}
	for _, name := range found {
		ignored[path.Clean(name)] = entry{}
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
	return c.copy.fed([]string{message}, "\n").line(ctx, "interpret-trailers", "--no-divider", "--if-exists=replace", "--if-missing=add", "--trailer", c.Trailer)
}

// stage sets HEAD and the index of a copy that no process is using. A lock there is
// what a killed git left.
func (r *repository) stage(ctx context.Context, head, tree string) error {
	return r.script(ctx, `
		rm -f "$1/index.lock" "$1/HEAD.lock" "$1/ORIG_HEAD.lock" "$1/MERGE_HEAD"
		quiet_git update-ref --no-deref HEAD "$2"
		quiet_git read-tree --reset "$3"`, r.gitDir, head, tree)
}

// unstage leaves new files marked as added, so that git diff shows all of the work.
func (r *repository) unstage(ctx context.Context, head string) error {
	return r.run(ctx, "reset", "--quiet", "--mixed", "--intent-to-add", head, "--")
}
