package checkpoint

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"hmz.local/core/internal/record/epic"
)

// Changes are what a run and its resumes did to the workspace.
type Changes struct {
	Branch string `json:"branch"` // as the run started; "" outside git, and on a detached HEAD
	Base   string `json:"base"`   // the commit that was checked out then, or ""
	// EndBranch and EndCommit are the same at the run's end.
	EndBranch string `json:"end_branch"`
	EndCommit string `json:"end_commit"`
	Undone    bool   `json:"undone"`
	Files     []File `json:"files"`
	// Caveats say where the checkpoints may not match what the run did.
	Caveats []string `json:"caveats"`

	// before and after differ by the run's changes alone. end is the workspace as the run left it.
	before, after, end *node
}

// A File is one that a run changed.
type File struct {
	Path   string `json:"path"`   // from the workspace; a folder that was too large to keep ends in a slash
	Status string `json:"status"` // added, deleted or modified
	// Ignored says that git ignores it, and Omitted that a checkpoint lacks its content. Neither is in the patch.
	Ignored bool `json:"ignored"`
	Omitted bool `json:"omitted"`
	// Lines is nil except in a [Diff].
	*Lines

	before, after *node
}

// ChangesOf returns the changes of the run that an epic is part of, or of a live run those so far. It leaves out
// what the user did between the run and a resume. workspace is where the run's folder is now.
func ChangesOf(ctx context.Context, workspace string, of epic.Summary) (*Changes, error) {
	h, err := open(ctx, workspace, of)
	if err != nil {
		return nil, err
	}
	defer h.close()
	return h.changes(ctx)
}

func (h *history) changes(ctx context.Context) (c *Changes, err error) {
	runs, undone := h.runs()
	last := runs[len(runs)-1]
	c = &Changes{Undone: undone, Files: []File{}, Caveats: h.caveats}
	if c.end, err = h.endOf(ctx, last); err != nil {
		return nil, err
	}
	c.before = last.Before.root()
	c.after = c.end
	mixed := map[string]bool{}
	for _, run := range slices.Backward(runs[:len(runs)-1]) {
		if run.open {
			continue // its processes have outlived the start of its resume
		}
		if err := h.addEarlier(ctx, c, run, mixed); err != nil {
			return nil, err
		}
	}
	c.Branch, c.Base = h.checkedOut(runs[0].Before.root())
	c.EndBranch, c.EndCommit = h.checkedOut(c.after)
	h.describeBranch(ctx, c)
	before, after := h.viewer(h.location, c.before), h.viewer(h.location, c.end)
	var shared []string
	h.compare(workName, h.at(c.before, workName), h.at(c.after, workName), func(name string, was, now *node) {
		if inGit(name) || (was == nil || was.is(pipe)) && (now == nil || now.is(pipe)) {
			return
		}
		f := File{Path: h.location.named(name, now), Status: "modified", Omitted: was.omitted() || now.omitted(), before: was, after: now}
		if was == nil {
			f.Status = "added"
		} else if now == nil {
			f.Path = h.location.named(name, was)
			f.Status = "deleted"
		}
		if mixed[name] && now != nil {
			shared = append(shared, f.Path)
		}
		name = h.location.shown(name)
		f.Ignored = (was == nil || before.at(name).hidden()) && (now == nil || after.at(name).hidden())
		c.Files = append(c.Files, f)
	})
	if len(shared) > 0 {
		c.Caveats = append(c.Caveats, "these files have both the run's changes and yours from before a resume, which hmz cannot separate: "+Few(shared))
	}
	for _, name := range changedFolders(runs...) {
		if !slices.ContainsFunc(c.Files, func(f File) bool { return f.Path == name }) { // a resume may have deleted it
			c.Files = append(c.Files, File{Path: name, Status: "modified", Ignored: before.at(path.Clean(name)).hidden(), Omitted: true})
		}
	}
	slices.SortStableFunc(c.Files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	if h.fault != nil {
		return nil, h.fault
	}
	return c, nil
}

// addEarlier extends c by the run that came before it. The user's edits between the two go on both sides of c, or
// on neither if they build on that run's work. It notes in mixed the paths for which both ways fail.
func (h *history) addEarlier(ctx context.Context, c *Changes, run *span, mixed map[string]bool) (err error) {
	m := &merger{trees: h.trees, ctx: ctx, location: h.location, forcing: true}
	edited := c.before
	if c.before, err = m.run(run.After.root(), edited, run.Before.root()); err != nil || len(m.forced) == 0 {
		return err
	}
	unedited := edited
	for _, t := range m.forced {
		if !h.at(c.after, t.path).omitted() {
			unedited = h.with(unedited, t.path, t.base)
		}
	}
	m.forced = nil
	if c.after, err = m.run(edited, c.after, unedited); err != nil {
		return err
	}
	for _, t := range m.forced {
		c.after = h.with(c.after, t.path, t.ours)
		mixed[t.path] = true
	}
	return nil
}

// endOf returns the tree of a run's end. For a live run it scans the workspace, and notes the changed folders in run.
func (h *history) endOf(ctx context.Context, run *span) (*node, error) {
	if !run.open {
		return run.After.root(), nil
	}
	if _, err := os.Stat(string(h.location.Workspace)); err != nil {
		return nil, fmt.Errorf("%s has no end, and its workspace is gone; run this where that folder is now", run.epic)
	}
	_, now, err := h.take(ctx, h.location, "", run.Before.root())
	if err != nil {
		return nil, err
	}
	run.ChangedFolders = h.changedOmittedFolders(ctx, h.location, run, now)
	return now, nil
}

func (h *history) checkedOut(root *node) (branch, commit string) {
	found := h.refsOf(h.at(root, h.location.repository()), string(h.location.Worktree))
	if found.branch() == "refs/heads/.invalid" { // the refs are in a reftable
		return "", ""
	}
	return strings.TrimPrefix(found.branch(), "refs/heads/"), found.head()
}

// inGit reports whether a path of a location's tree is in a git folder.
func inGit(name string) bool {
	steps := strings.Split(name, "/")
	return steps[0] == gitName || slices.Contains(steps, ".git")
}

// compare calls visit for each path at which two trees differ, and passes nil for a side that is a folder. It
// skips a folder that either tree omits and both have.
func (f *trees) compare(name string, a, b *node, visit func(name string, a, b *node)) {
	if f.same(a, b) {
		return
	}
	if a.isAnyFolder() && b.isAnyFolder() && (a.omitted() || b.omitted()) {
		return // the content of one side is unknown
	}
	leaf := func(n *node) *node {
		if n.is(folder) {
			return nil
		}
		return n
	}
	if leaf(a) != nil || leaf(b) != nil {
		visit(name, leaf(a), leaf(b))
	}
	for _, child := range f.names(a, b) {
		f.compare(path.Join(name, child), f.at(a, child), f.at(b, child), visit)
	}
}
