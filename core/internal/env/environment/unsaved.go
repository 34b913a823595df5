package environment

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// A remainder is what a clone, a worktree or a scratch folder has, and the folder that it was
// made from has not. Its paths are from the top of the copy.
type remainder struct {
	files     []string
	deleted   []string
	histories []history
}

// A history is the part of a remainder that one repository holds.
type history struct {
	r      *repository
	name   string   // of a nested repository, or "."
	tips   []string // commits that exist nowhere else
	known  []string // commits that do
	staged string   // a path of which the index has a version that no file has, or ""
}

// Unsaved says what work would be lost with the clone or worktree at e.Dir, or
// returns "". nested are the repositories inside it, from there.
func (e *Environment) Unsaved(ctx context.Context, nested []string) (string, error) {
	r, err := e.audited(ctx)
	if isPlain(err) || err == nil && r.dir != e.Dir {
		return "it has no repository that could tell its work from copied files", nil
	} else if err != nil {
		return "", err
	}
	if locked, _ := e.has(r.gitDir, "locked"); locked {
		return "it is locked by `git worktree lock`", nil
	}
	left, err := r.remainder(ctx, r.origin(ctx), nested)
	return left.describe(), err
}

// UnsavedFiles is [Environment.Unsaved] for a scratch folder.
func (e *Environment) UnsavedFiles(ctx context.Context) (string, error) {
	left, err := (&repository{git: e.git()}).remainder(ctx, nil, nil)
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
	h, what := left.histories[0], "it has commits that exist nowhere else"
	if len(h.tips) == 0 {
		what = fmt.Sprintf("the change to %q is only in its index", h.staged)
	}
	if h.name != "." {
		what = fmt.Sprintf("in %q, %s", h.name, what)
	}
	return what
}

// remainder compares the copy r with origin, which may be nil. Either may be a plain folder,
// with no git folder. nested names repositories inside r, beside those that git lists.
func (r *repository) remainder(ctx context.Context, origin *repository, nested []string) (left remainder, err error) {
	c, err := compare(r, origin)
	if err != nil {
		return left, err
	}
	defer c.close()
	if r.gitDir == "" {
		err = c.addFolder(".")
		c.others = slices.DeleteFunc(c.others, func(name string) bool { return name == ".git" }) // a worktree's pointer
	} else {
		left.histories, err = r.inspectAll(ctx, c, origin, nested)
	}
	if err != nil {
		return left, err
	}
	left.files, left.deleted, err = c.differences(ctx)
	return left, err
}

// inspectAll gives c the files of r and of the repositories inside it, and returns their histories.
func (r *repository) inspectAll(ctx context.Context, c *comparison, origin *repository, nested []string) (histories []history, err error) {
	seen := map[string]bool{}
	for queue := append([]string{"."}, nested...); len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		if seen[name] {
			continue
		}
		seen[name] = true
		h, theirs := history{r: r, name: name}, origin
		if name != "." {
			h.r, theirs = r.inside(ctx, name), origin.inside(ctx, name)
		}
		if h.r == nil { // a submodule that is not checked out, or a repository that git cannot read
			if err := c.addFolder(name); err != nil {
				return nil, err
			}
			continue
		}
		if theirs != nil && theirs.gitDir == "" {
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

// inspect fills in h, gives c the files that no commit has, and returns the repositories inside.
func (h *history) inspect(ctx context.Context, c *comparison, origin *repository) (nested []string, err error) {
	changes, err := h.r.list(ctx, "status", "-z", "--porcelain", "--no-renames", "--untracked-files=all", "--ignore-submodules=all")
	if err != nil {
		return nil, err
	}
	index, err := h.r.indexEntries(ctx)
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
		if inIndex != ' ' && inIndex != '?' && onDisk != ' ' && !index[name].unmerged {
			staged = append(staged, name)
		}
	}
	for name, e := range index {
		if e.mode == nestedMode {
			nested = append(nested, path.Join(h.name, name))
		} else if e.skipped || e.assumed {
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
	if h.staged, err = origin.firstNotStaged(ctx, staged, index); err != nil {
		return nil, err
	}
	return slices.Sorted(slices.Values(slices.Concat(nested, hidden, ignored))), h.findCommits(ctx, origin)
}

// addIgnored gives c the ignored files and those that hmz has replaced. It returns the ignored repositories.
func (h *history) addIgnored(ctx context.Context, c *comparison) (nested []string, err error) {
	args := []string{"ls-files", "-z", "--others"}
	for _, pattern := range remadeNames {
		args = append(args, "--exclude="+pattern) // so that git does not look inside
	}
	names, err := h.r.list(ctx, args...)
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
	if h.r.commonDir != path.Join(h.r.dir, ".git") {
		return nested, nil
	}
	return nested, c.addFolder(path.Join(h.name, ".git", replacedFolder))
}

// firstNotStaged returns the first of some paths that r, which may be nil, has not staged as index has.
func (r *repository) firstNotStaged(ctx context.Context, names []string, index map[string]indexEntry) (_ string, err error) {
	var own map[string]indexEntry
	if r != nil && len(names) > 0 {
		own, err = r.indexEntries(ctx)
	}
	for _, name := range names {
		if own[name].entry != index[name].entry {
			return name, err
		}
	}
	return "", err
}

// findCommits sorts the commits that the refs and reflogs name by whether they outlast the copy.
func (h *history) findCommits(ctx context.Context, origin *repository) error {
	ownRefs, ownLog := []string{"--exclude=refs/remotes/*", "--all", "--reflog"}, everyStash
	heldRefs := append([]string{"--reflog", "HEAD"}, sharedRefs...)
	if h.r.gitDir != h.r.commonDir { // its repository outlasts it, wherever that lies
		origin = h.r
		ownRefs, ownLog = []string{"HEAD", "--glob=refs/worktree/*", "--glob=refs/bisect/*"}, "HEAD"
		heldRefs = append([]string{"main-worktree/HEAD"}, sharedRefs...)
	}
	own, err := h.r.tips(ctx, ownLog, ownRefs...)
	if origin == nil || len(own) == 0 || err != nil {
		h.tips = own
		return err
	}
	held, err := origin.tips(ctx, everyStash, heldRefs...)
	if err != nil {
		return err
	}
	isSaved, err := origin.reaches(ctx, held, own)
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
	return err
}

// everyStash is a glob, which may match nothing.
const everyStash = "--glob=refs/stas[h]"

// tips returns the commits that refs name, and those in the reflog of logged.
func (r *repository) tips(ctx context.Context, logged string, refs ...string) ([]string, error) {
	const tipsScript = `
		logged=$1; shift
		quiet_git rev-list --ignore-missing --walk-reflogs "$logged" --
		quiet_git rev-list --ignore-missing --no-walk "$@" --`
	var listed strings.Builder
	err := r.scriptTo(ctx, &listed, tipsScript, append([]string{logged}, refs...)...)
	return slices.Compact(slices.Sorted(strings.FieldsSeq(listed.String()))), err
}

// reaches returns those of some commits that are among held, or in their history. r need not have them.
func (r *repository) reaches(ctx context.Context, held, commits []string) (map[string]bool, error) {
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
	answers, err := r.fed(slices.Collect(maps.Keys(asked)), "\n").line(ctx, "cat-file", "--batch-check=%(objectname)")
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
	alone, err := r.fed(append(walked, excluding(held)...), "\n").line(ctx, "rev-list", "--stdin", "--")
	for id := range strings.FieldsSeq(alone) {
		delete(reached, id)
	}
	return reached, err
}

// excluding spells commits as rev-list takes those whose history it is to leave out.
func excluding(commits []string) (args []string) {
	for _, id := range commits {
		args = append(args, "^"+id)
	}
	return args
}
