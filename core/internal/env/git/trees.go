package git

import (
	"archive/tar"
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"maps"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/copies"
	"hmz.local/sdk/plugin/failure"
)

// NestedMode is the mode that git gives a submodule, or any repository inside another.
const NestedMode = "160000"

// A Change is one path that differs between two trees.
type Change struct {
	Path, OldMode, OldID string
	NewMode, NewID       string
	Status               string // A, D, M or T
}

// Before returns what the first tree has at the path.
func (c Change) Before() Entry { return newEntry(c.OldMode, c.OldID) }

// After returns what the second tree has at the path.
func (c Change) After() Entry { return newEntry(c.NewMode, c.NewID) }

// FilesTree returns a tree of the files as they are on disk, less what git ignores. A file that the tree since has
// is included even if it is ignored now, or a new line in .gitignore would look like a deletion. since may be "".
// It leaves out those paths in others that neither the index nor since has.
func (r *Repo) FilesTree(ctx context.Context, since string, others ...string) (tree string, err error) {
	err = r.WithIndex(ctx, func(g Runner) error {
		var indexed map[string]bool
		tree, indexed, err = r.addFiles(ctx, g, others)
		if since == "" || err != nil {
			return err
		}
		changes, err := r.AllChanges(ctx, since, tree)
		if err != nil {
			return err
		}
		// git has taken these for untracked files, so they are added again as the tracked ones of since.
		var entries []string
		for _, c := range changes {
			if c.Before().Exists() && !indexed[c.Path] {
				entries = append(entries, c.OldMode+" "+c.OldID+"\t"+c.Path)
			}
		}
		if len(entries) == 0 {
			return nil
		}
		if err := g.UpdateIndex(ctx, entries, "--index-info"); err != nil {
			return err
		}
		tree, err = r.AddAllButCarried(ctx, g, others...)
		return err
	})
	return tree, err
}

// OwnFilesTree is [Repo.FilesTree] less the repositories that have been made inside r, which git may be unable to add.
func (r *Repo) OwnFilesTree(ctx context.Context) (tree string, err error) {
	nested, err := r.newRepositories(ctx)
	if err != nil {
		return "", err
	}
	err = r.WithIndex(ctx, func(g Runner) error {
		tree, err = r.AddAllButCarried(ctx, g, nested...)
		return err
	})
	return tree, err
}

// ParseChanges reads git's raw diff format: ":mode mode id id status", then a path.
func ParseChanges(items []string) (changes []Change) {
	for pair := range slices.Chunk(items, 2) {
		if fields := strings.Fields(strings.TrimPrefix(pair[0], ":")); len(fields) == 5 && len(pair) == 2 {
			changes = append(changes, Change{Path: pair[1], OldMode: fields[0], OldID: fields[2], NewMode: fields[1], NewID: fields[3], Status: fields[4]})
		}
	}
	return changes
}

// Changes returns the paths that differ between two trees, outside HmzDir.
func (r *Repo) Changes(ctx context.Context, before, after string) ([]Change, error) {
	changes, err := r.AllChanges(ctx, before, after)
	return slices.DeleteFunc(changes, func(c Change) bool { return isUnderHmzDir(c.Path) }), err
}

func isUnderHmzDir(name string) bool { return strings.HasPrefix(name, HmzDir+"/") }

// mostKnownChanges is the longest list of changes that is kept in [known].
const mostKnownChanges = 64

// AllChanges is [Repo.Changes] with HmzDir too.
func (r *Repo) AllChanges(ctx context.Context, before, after string) ([]Change, error) {
	before, after = r.treeIfKnown(before), r.treeIfKnown(after)
	areFixed := isFullID(before) && isFullID(after)
	q := question{r.CommonDir, "changes since " + before, after}
	changes, found := recall[[]Change](q)
	if found || areFixed && before == after {
		return slices.Clone(changes), nil
	}
	// With these options, no setting of the repository's changes the answer.
	items, err := r.List(ctx, "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", before, after, "--")
	changes = ParseChanges(items)
	if areFixed && err == nil && len(changes) <= mostKnownChanges {
		remember(q, slices.Clone(changes))
	}
	return changes, err
}

// ChangesIn returns what each of some commits changed in its parent. They are given by their full IDs.
func (r *Repo) ChangesIn(ctx context.Context, commits []string) ([]Change, error) {
	items, err := r.WithInput(commits, "\n").List(ctx, "diff-tree", "-r", "-z", "--no-renames", "--no-commit-id", "--stdin")
	return ParseChanges(items), err
}

// Amended returns tree with some entries replaced.
func (r *Repo) Amended(ctx context.Context, tree string, entries map[string]Entry) (result string, err error) {
	if len(entries) == 0 {
		return tree, nil
	}
	err = r.WithIndex(ctx, func(g Runner) error {
		result, err = g.TreeWith(ctx, tree, entries)
		return err
	})
	return result, err
}

// Span returns the two sides of a diff: the commit since, or for "" the base tree, and the tree of the files as
// they are. others is as for [Repo.FilesTree].
func (r *Repo) Span(ctx context.Context, since string, others ...string) (before, after string, err error) {
	if since == "" {
		before, err = r.Base(ctx)
	} else {
		before, err = r.ResolveCommit(ctx, since)
	}
	if err != nil {
		return "", "", err
	}
	after, err = r.FilesTree(ctx, before, others...)
	return before, after, r.BlameNested(ctx, err)
}

// AddAllButCarried adds the files to g's index and returns its tree. In a copy it leaves out the ignored files
// that were copied from the original, such as .env. Those stay the user's, whatever an agent has done to
// .gitignore or to the index. It also leaves out the untracked paths in others.
func (r *Repo) AddAllButCarried(ctx context.Context, g Runner, others ...string) (tree string, err error) {
	tree, _, err = r.addFiles(ctx, g, others)
	return tree, err
}

// addFiles is [Repo.AddAllButCarried], and also returns the paths that the index had before.
func (r *Repo) addFiles(ctx context.Context, g Runner, others []string) (tree string, indexed map[string]bool, err error) {
	record, carried, err := r.Env.CopyRecord()
	if err != nil {
		return "", nil, err
	}
	hasCarried := len(carried) > 0 && record.Root == r.Dir
	files, err := g.listFiles(ctx, hasCarried)
	if err != nil {
		return "", nil, err
	}
	if err := g.watchAll(ctx, files.Marks); err != nil {
		return "", nil, err
	}
	var held []string
	if hasCarried {
		held = r.heldBack(record, carried, slices.DeleteFunc(slices.Concat(files.indexed, files.untracked), isUnderHmzDir))
	}
	if len(held) > 0 && r.Env.Fencer != nil {
		r.Env.Fencer.Tell(machine.Notice{Text: fmt.Sprintf("%q is one of your ignored files, so no change or commit of a copy takes it; add it yourself if it is to be tracked", carried.Covering(held[0]))})
	}
	tree, err = g.addAllBut(ctx, held, others)
	indexed = make(map[string]bool, len(files.indexed))
	for _, name := range files.indexed {
		indexed[name] = true
	}
	return tree, indexed, err
}

// addAllBut adds the files to g's index, and returns its tree. It takes the paths in held out of the index, and
// adds none of those or of others.
func (g Runner) addAllBut(ctx context.Context, held, others []string) (tree string, err error) {
	if len(held)+len(others) == 0 {
		return g.addAll(ctx)
	}
	if err := g.UpdateIndex(ctx, held, "--force-remove", "--stdin"); err != nil {
		return "", err
	}
	// git add --all would read each held file and store it as an object, so the others are added in two steps.
	if err := g.Run(ctx, "add", "--update", "--sparse", "--", OutsideHmzDir); err != nil {
		return "", err
	}
	untracked, err := g.List(ctx, "ls-files", "-z", "--others", "--exclude-standard", "--", OutsideHmzDir)
	if err != nil {
		return "", err
	}
	isHeld := copies.NamesOf(slices.Concat(held, others))
	untracked = slices.DeleteFunc(untracked, func(name string) bool { return isHeld[path.Clean(name)] })
	for i, name := range untracked {
		untracked[i] = strings.TrimSuffix(name, "/") // as git lists a nested repository
	}
	if err := g.UpdateIndex(ctx, untracked, "--add", "--replace", "--stdin"); err != nil {
		return "", err
	}
	return g.Line(ctx, "write-tree")
}

// CarriedAmong returns those of some paths that a copy took along as the user's ignored files.
func (r *Repo) CarriedAmong(names []string) ([]string, error) {
	record, carried, err := r.Env.CopyRecord()
	if len(carried) == 0 || record.Root != r.Dir {
		return nil, err
	}
	return r.heldBack(record, carried, names), err
}

// heldBack returns those of some paths that were copied from the original as ignored files. A file that is new in
// a copied folder is the agent's work, and is not among them.
func (r *Repo) heldBack(record *copies.Record, carried copies.Names, names []string) (held []string) {
	var original machine.Dir
	for _, name := range names {
		name = path.Clean(name)
		folder := carried.Covering(name)
		if folder == "" {
			continue
		}
		if original == nil && folder != name {
			// If the original cannot be opened, everything in the folder is held back.
			if dir, err := r.Env.Machine.OpenDir(record.Original); err == nil {
				original = dir
				defer dir.Close()
			}
		}
		if folder == name || original == nil || !isNewIn(original, folder, name) {
			held = append(held, name)
		}
	}
	return held
}

// isNewIn reports whether original has the folder, but not that file in it.
func isNewIn(original machine.Dir, folder, name string) bool {
	_, noFolder := original.Lstat(folder)
	_, noFile := original.Lstat(name)
	return noFolder == nil && noFile != nil
}

// BlameNested improves the error of a failed git add. git fails obscurely on a nested repository that has no
// commit, so if there is one, this names it.
func (r *Repo) BlameNested(ctx context.Context, err error) error {
	if environment.ExitStatus(err) == 0 {
		return err
	}
	if nested := r.CheckNewRepositories(ctx); failure.KindOf(nested) == failure.Conflict {
		return nested
	}
	return err
}

// CheckNewRepositories refuses a folder that `git init` or `git clone` has made a repository.
func (r *Repo) CheckNewRepositories(ctx context.Context) error {
	nested, err := r.newRepositories(ctx)
	if len(nested) > 0 {
		return failure.New(failure.Conflict, "%q is a nested repository, whose files git cannot add to this one; remove %q, or have git ignore the folder",
			r.Relative(nested[0]), r.Relative(nested[0]+".git"))
	}
	return err
}

// newRepositories returns the untracked repositories inside r. Each ends in a slash.
func (r *Repo) newRepositories(ctx context.Context) ([]string, error) {
	untracked, err := r.List(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	return slices.DeleteFunc(untracked, func(name string) bool { return !strings.HasSuffix(name, "/") }), err
}

// FilesAmong is [environment.FilesAmong] in g's folder.
func (g Runner) FilesAmong(names []string) (map[string]bundle.Entry, error) {
	dir, err := g.Env.Machine.OpenDir(g.Dir)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return environment.FilesAmong(dir, names)
}

// UnusualModes returns the permissions, such as 0600, that some of the named files have and that a checkout by git
// would not restore.
func (g Runner) UnusualModes(names []string) (map[string]fs.FileMode, error) {
	files, err := g.FilesAmong(names)
	modes := map[string]fs.FileMode{}
	for name, file := range files {
		if file.Type == tar.TypeReg && environment.IsUnusualMode(file.Mode) {
			modes[name] = fs.FileMode(file.Mode)
		}
	}
	return modes, err
}

// HashFiles returns the id that each file would have as an object.
func (r *Repo) HashFiles(ctx context.Context, names []string, options ...string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quoteForGit(name)
	}
	ids, err := r.WithInput(quoted, "\n").Line(ctx, slices.Concat([]string{"hash-object"}, options, []string{"--stdin-paths"})...)
	return strings.Fields(ids), err
}

// quoteForGit puts any path on one line, for a command of git's that has no -z.
func quoteForGit(name string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace(name) + `"`
}

// Paths returns the path of each change.
func Paths(changes []Change) (names []string) {
	for _, c := range changes {
		names = append(names, c.Path)
	}
	return names
}

// mergeScript takes the base, the target and the source. Before git 2.40, merge-tree finds the base only through
// commits. Each side is spelt so that the markers name it.
const mergeScript = `
	base=$(quiet_git commit-tree -m base "$1")
	target=$(quiet_git commit-tree -m target -p "$base" "$2")
	source=$(quiet_git commit-tree -m source -p "$base" "$3")
	quiet_git merge-tree --write-tree -z --name-only --no-messages "$target^{/target}" "$source^{/source}"`

// MergeTrees merges into target what has changed from base to source. The files
// that conflict have markers in the tree that it returns.
func (r *Repo) MergeTrees(ctx context.Context, base, target, source string) (tree string, conflicts []string, err error) {
	var output strings.Builder
	err = r.ScriptTo(ctx, &output, mergeScript, base, target, source)
	result := strings.FieldsFunc(output.String(), func(r rune) bool { return r == 0 })
	switch {
	case environment.ExitStatus(err) == 129:
		return "", nil, failure.New(failure.Unsupported, "merging needs git 2.38 or later")
	case len(result) == 0 || err != nil && environment.ExitStatus(err) != 1:
		return "", nil, fmt.Errorf("git could not merge: %w", err)
	}
	return result[0], result[1:], nil
}

// Sides are the three versions of one path in a merge.
type Sides struct{ Base, Ours, Theirs Entry }

// MergeEntries merges each path on its own, so it follows no rename. A path that
// conflicts is not among those merged. It overwrites the index of scratch.
func (r *Repo) MergeEntries(ctx context.Context, scratch Runner, paths map[string]Sides) (merged map[string]Entry, conflicts []string, err error) {
	merged = map[string]Entry{}
	bases, ours, theirs := map[string]Entry{}, map[string]Entry{}, map[string]Entry{}
	for name, s := range paths {
		switch {
		case s.Ours == s.Base, s.Ours == s.Theirs:
			merged[name] = s.Theirs
		case s.Theirs == s.Base:
			merged[name] = s.Ours
		case s.Base.IsRegular() && s.Ours.IsRegular() && s.Theirs.IsRegular():
			bases[name], ours[name], theirs[name] = s.Base, s.Ours, s.Theirs
		default:
			conflicts = append(conflicts, name)
		}
	}
	if len(ours) == 0 {
		return merged, conflicts, nil
	}
	var trees []string
	for _, entries := range []map[string]Entry{bases, ours, theirs} {
		tree, err := scratch.TreeWith(ctx, "", entries)
		if err != nil {
			return nil, nil, err
		}
		trees = append(trees, tree)
	}
	tree, clashes, err := r.MergeTrees(ctx, trees[0], trees[1], trees[2])
	if err != nil {
		return nil, nil, err
	}
	changes, err := r.AllChanges(ctx, trees[1], tree)
	maps.Copy(merged, ours)
	for _, c := range changes {
		merged[c.Path] = c.After()
	}
	for _, name := range clashes {
		delete(merged, name)
	}
	return merged, append(conflicts, clashes...), err
}
