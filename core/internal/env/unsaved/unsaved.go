// Package unsaved finds the files and commits that only a copy has, so that hmz gc
// keeps that copy, or a run saves them before it removes the copy.
//
// [Save] keeps a copy's new, changed and ignored files, and a bundle of the commits, stashes and
// staged files that exist nowhere else, even those that only a reflog names. If it cannot, the copy
// stays. It leaves out:
//
//   - a file whose bytes are in a commit that the run has landed, published or kept on a branch;
//   - ignored dependencies, caches and object files, which it knows by name or by a marker file;
//   - a file that came with the copy and was not written there, if the user has a newer version;
//   - empty folders, sockets, pipes, and a clone's git settings;
//   - the LFS content of a bundled commit, unless that version was also an uncommitted file;
//   - an untracked folder that the user may not list. hmz gc keeps a copy that has one.
//
// Work that is picked into another worktree is that worktree's from then on. If it reaches
// no branch from there, it is saved when that one is removed, even with discard.
package unsaved

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/env/transfer"
	"hmz.local/core/internal/env/workcopy"
)

// A remainder is what a clone, a worktree or a scratch folder has, and the folder that it was made from lacks. Its
// paths are from the top of the copy.
type remainder struct {
	files     []string
	deleted   []string
	histories []history
}

// A history is the part of a remainder that one repository holds.
type history struct {
	r      *git.Repo
	name   string   // of a nested repository, or "."
	tips   []string // commits that exist nowhere else
	known  []string // commits that exist elsewhere too, and that a bundle can leave out
	owed   []string // commits that count as the copy's, though no ref names them
	staged string   // a path of which the index has a version that no file has, or ""

	spared map[string]git.Entry // the user's files that a bundle leaves out of its commits
}

// InCopy says what work would be lost with the clone or worktree at e.Dir, or returns "". nested are the
// repositories inside it, relative to it.
func InCopy(ctx context.Context, e *environment.Environment, nested []string) (string, error) {
	r, err := git.OpenInert(ctx, e)
	if git.IsNoRepository(err) || err == nil && r.Dir != e.Dir {
		return "it has no repository that could tell its work from copied files", nil
	}
	if err != nil {
		return "", err
	}
	if locked, _ := e.Has(r.GitDir, "locked"); locked {
		return "it is locked by `git worktree lock`", nil
	}
	left, err := findRemainder(ctx, r, originOf(ctx, r), nested, Commits{})
	return left.describe(), err
}

// InScratch is [InCopy] for a scratch folder.
func InScratch(ctx context.Context, e *environment.Environment) (string, error) {
	left, err := findRemainder(ctx, git.Plain(e), nil, nil, Commits{})
	if len(left.files) == 0 {
		return "", err
	}
	return fmt.Sprintf("it may have the only copy of %q", left.files[0]), err
}

func (left remainder) describe() string {
	if changed := slices.Concat(left.files, left.deleted); len(changed) > 0 {
		return fmt.Sprintf("the change to %q is neither committed nor applied", changed[0])
	}
	if len(left.histories) == 0 {
		return ""
	}
	h := left.histories[0]
	what := "it has commits that exist nowhere else"
	if len(h.tips) == 0 {
		what = fmt.Sprintf("the change to %q is only in its index", h.staged)
	}
	if h.name != "." {
		what = fmt.Sprintf("in %q, %s", h.name, what)
	}
	return what
}

// findRemainder compares the copy r with origin, which may be nil. Either may be a plain folder,
// with no git folder. nested names repositories inside r, beside those that git lists.
func findRemainder(ctx context.Context, r *git.Repo, origin *git.Repo, nested []string, commits Commits) (left remainder, err error) {
	c, err := compare(r, origin)
	if err != nil {
		return left, err
	}
	defer c.close()
	c.committed = sync.OnceValue(func() map[string][]git.Entry { return versionsIn(ctx, r, commits.Safe) })
	c.owed = c.notInFiles(ctx, r, commits.Owed)
	if r.GitDir == "" {
		err = c.addFolder(".")
		c.others = slices.DeleteFunc(c.others, func(name string) bool { return name == ".git" }) // a worktree's pointer
	} else {
		left.histories, err = inspectAll(ctx, r, c, origin, nested)
	}
	if err != nil {
		return left, err
	}
	left.files, left.deleted, err = c.differences(ctx)
	return left, err
}

// inspectAll adds to c the files of r and of the repositories inside it. It returns the histories that have
// something of their own.
func inspectAll(ctx context.Context, r *git.Repo, c *comparison, origin *git.Repo, nested []string) (histories []history, err error) {
	seen := map[string]bool{}
	for queue := append([]string{"."}, nested...); len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		if seen[name] {
			continue
		}
		seen[name] = true
		h := history{r: r, name: name}
		theirs := origin
		if name == "." {
			h.owed = c.owed
		} else {
			h.r = nestedIn(ctx, r, name)
			theirs = nestedIn(ctx, origin, name)
		}
		if h.r == nil { // a submodule that is not checked out, or a repository that git cannot read
			if err := c.addFolder(name); err != nil {
				return nil, err
			}
			continue
		}
		if theirs != nil && theirs.GitDir == "" {
			theirs = nil
		}
		inner, err := h.inspect(ctx, c, theirs)
		if err != nil {
			return nil, err
		}
		queue = append(queue, inner...)
		if len(h.tips) > 0 || h.staged != "" {
			histories = append(histories, h)
		}
	}
	return histories, nil
}

// inspect fills in h, adds to c the files that no commit has, and returns the repositories inside h's.
func (h *history) inspect(ctx context.Context, c *comparison, origin *git.Repo) (nested []string, err error) {
	changes, err := h.r.List(ctx, "status", "-z", "--porcelain", "--no-renames", "--untracked-files=all", "--ignore-submodules=all")
	if err != nil {
		return nil, err
	}
	index, err := h.r.IndexEntries(ctx)
	if err != nil {
		return nil, err
	}
	var staged, unsure []string
	for _, change := range changes {
		inIndex, onDisk, name := change[0], change[1], change[3:]
		if strings.HasSuffix(name, "/") {
			nested = append(nested, path.Join(h.name, name))
			continue
		}
		c.changed = append(c.changed, path.Join(h.name, name))
		if inIndex != '?' {
			unsure = append(unsure, path.Join(h.name, name))
		}
		if inIndex != ' ' && inIndex != '?' && onDisk != ' ' && !index[name].Unmerged {
			staged = append(staged, name)
		}
	}
	for name, e := range index {
		if e.Mode == git.NestedMode {
			nested = append(nested, path.Join(h.name, name))
		} else if e.Skipped || e.Assumed {
			c.others = append(c.others, path.Join(h.name, name))
			unsure = append(unsure, path.Join(h.name, name))
		}
	}
	// git lists no repository that lies in the place of a tracked file.
	hidden, err := c.repositoriesAmong(unsure)
	if err != nil {
		return nil, err
	}
	ignored, err := h.addIgnored(ctx, c)
	if err != nil {
		return nil, err
	}
	if h.staged, err = firstNotStaged(ctx, origin, staged, index); err != nil {
		return nil, err
	}
	return slices.Sorted(slices.Values(slices.Concat(nested, hidden, ignored))), h.findCommits(ctx, c, origin)
}

// addIgnored adds to c the ignored files, and the files that hmz saved when it replaced them. It returns the
// ignored repositories.
func (h *history) addIgnored(ctx context.Context, c *comparison) (nested []string, err error) {
	args := []string{"ls-files", "-z", "--others"}
	for _, pattern := range remadeNames {
		args = append(args, "--exclude="+pattern) // so that git does not look inside
	}
	names, err := h.r.List(ctx, args...)
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		names[i] = strings.TrimPrefix(h.name+"/"+name, "./")
	}
	if names, err = c.withoutRemade(names); err != nil {
		return nil, err
	}
	for _, name := range names {
		if folder, isRepository := strings.CutSuffix(name, "/"); isRepository {
			nested = append(nested, folder)
		} else {
			c.others = append(c.others, name)
		}
	}
	if h.r.CommonDir != path.Join(h.r.Dir, ".git") {
		return nested, nil
	}
	return nested, c.addFolder(path.Join(h.name, ".git", transfer.ReplacedFolder))
}

// firstNotStaged returns the first of some paths whose entry in r's index differs from that in index, or "". r may
// be nil.
func firstNotStaged(ctx context.Context, r *git.Repo, names []string, index map[string]git.IndexEntry) (_ string, err error) {
	var own map[string]git.IndexEntry
	if r != nil && len(names) > 0 {
		own, err = r.IndexEntries(ctx)
	}
	for _, name := range names {
		if own[name].Entry != index[name].Entry {
			return name, err
		}
	}
	return "", err
}

// findCommits divides the commits that the copy's refs and reflogs name into h.tips, which would be lost with it,
// and h.known.
func (h *history) findCommits(ctx context.Context, c *comparison, origin *git.Repo) error {
	ownRefs, ownLog := []string{"--exclude=refs/remotes/*", "--all", "--reflog"}, everyStash
	heldRefs := append([]string{"--reflog", "HEAD"}, git.SharedRefs...)
	if h.r.GitDir != h.r.CommonDir { // a worktree: its repository stays when it goes
		origin = h.r
		ownRefs, ownLog = []string{"HEAD", "--glob=refs/worktree/*", "--glob=refs/bisect/*"}, "HEAD"
		heldRefs = append([]string{"main-worktree/HEAD"}, git.SharedRefs...)
	}
	own, err := listTips(ctx, h.r, ownLog, ownRefs...)
	own = append(own, h.owed...)
	if origin == nil || len(own) == 0 || err != nil {
		h.tips = own
		return err
	}
	held, err := listTips(ctx, origin, everyStash, heldRefs...)
	if err != nil {
		return err
	}
	isSaved, err := reaches(ctx, origin, held, own)
	for _, id := range own {
		if isSaved[id] {
			h.known = append(h.known, id)
		} else {
			h.tips = append(h.tips, id)
		}
	}
	if origin == h.r {
		h.known = held
	}
	if err != nil || len(h.tips) == 0 || origin == h.r || h.name != "." {
		return err
	}
	return h.spareUsersFiles(ctx, c, origin, held)
}

// everyStash selects refs/stash. It is a glob so that git accepts it when there is no stash.
const everyStash = "--glob=refs/stas[h]"

// listTips returns the commits that refs name, and those in the reflog of logged.
func listTips(ctx context.Context, r *git.Repo, logged string, refs ...string) ([]string, error) {
	const tipsScript = `
		logged=$1; shift
		quiet_git rev-list --ignore-missing --walk-reflogs "$logged" --
		quiet_git rev-list --ignore-missing --no-walk "$@" --`
	var listed strings.Builder
	err := r.ScriptTo(ctx, &listed, tipsScript, append([]string{logged}, refs...)...)
	return slices.Compact(slices.Sorted(strings.FieldsSeq(listed.String()))), err
}

// reaches returns those of some commits that are among held, or in their history. r need not have them.
func reaches(ctx context.Context, r *git.Repo, held, commits []string) (map[string]bool, error) {
	reached, asked := map[string]bool{}, map[string]bool{}
	for _, id := range commits {
		_, reached[id] = slices.BinarySearch(held, id)
		if !reached[id] {
			asked[id] = true
		}
	}
	if len(asked) == 0 {
		return reached, nil
	}
	answers, err := r.WithInput(slices.Collect(maps.Keys(asked)), "\n").Line(ctx, "cat-file", "--batch-check=%(objectname)")
	if err != nil {
		return nil, err
	}
	var walked []string
	for id := range strings.SplitSeq(answers, "\n") {
		if asked[id] { // git adds a word to one that is missing
			reached[id] = true
			walked = append(walked, id)
		}
	}
	if len(walked) == 0 {
		return reached, nil
	}
	alone, err := r.WithInput(append(walked, excluding(held)...), "\n").Line(ctx, "rev-list", "--stdin", "--")
	for id := range strings.FieldsSeq(alone) {
		delete(reached, id)
	}
	return reached, err
}

// excluding returns the arguments that make git rev-list leave out these commits and their history.
func excluding(commits []string) (args []string) {
	for _, id := range commits {
		args = append(args, "^"+id)
	}
	return args
}

// originOf returns the repository that r was made from, or nil if that is gone or unknown.
func originOf(ctx context.Context, r *git.Repo) *git.Repo {
	dir := path.Dir(r.CommonDir)
	if r.GitDir == r.CommonDir {
		// An agent can write the origin file, so check it against the name of the clone's folder in the store, which it cannot.
		dir, _ = r.Env.Read(workcopy.OriginFile)
		if path.Base(path.Dir(path.Dir(r.Dir))) != environment.FamilyName(dir) {
			return nil
		}
	}
	origin, _ := git.OpenInert(ctx, r.Env.Outside(dir))
	if origin == nil || origin.Dir == r.Dir {
		return nil
	}
	return origin
}

// nestedIn returns the nested repository at name, or nil. r may be nil.
func nestedIn(ctx context.Context, r *git.Repo, name string) *git.Repo {
	if r == nil {
		return nil
	}
	inner, _ := git.OpenInert(ctx, r.Env.At(path.Join(r.Dir, name), false))
	if inner == nil || inner.Dir != path.Join(r.Dir, name) {
		return nil
	}
	return inner
}
