package git

import (
	"archive/tar"
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/copies"
	"hmz.local/sdk/plugin/failure"
)

// NestedMode is what git gives a submodule, or any repository inside another.
const NestedMode = "160000"

// FilesTree returns the tree of the files as they are, less what git ignores. What
// the tree since has counts even if it is ignored now, or a new line in
// .gitignore would pass for a deletion. since may be "".
func (r *Repo) FilesTree(ctx context.Context, since string) (tree string, err error) {
	err = r.WithIndex(ctx, func(g Runner) error {
		if since != "" {
			missing, err := g.List(ctx, "diff-index", "-z", "--cached", "--no-renames", "--diff-filter=D", since, "--")
			if err != nil {
				return err
			}
			var entries []string
			for _, gone := range parseChanges(missing) {
				entries = append(entries, gone.OldMode+" "+gone.OldID+"\t"+gone.Path)
			}
			if len(entries) > 0 {
				if err := g.WithInput(entries, "\x00").Run(ctx, "update-index", "-z", "--index-info"); err != nil {
					return err
				}
			}
		}
		tree, err = r.AddAllButCarried(ctx, g)
		return err
	})
	return tree, err
}

// A Change is one path that differs between two trees.
type Change struct {
	Path, OldMode, OldID string
	NewMode, NewID       string
	Status               string // A, D, M or T
}

// parseChanges reads git's raw diff format: ":mode mode id id status", then a path.
func parseChanges(items []string) (changes []Change) {
	for pair := range slices.Chunk(items, 2) {
		if fields := strings.Fields(strings.TrimPrefix(pair[0], ":")); len(fields) == 5 && len(pair) == 2 {
			changes = append(changes, Change{Path: pair[1], OldMode: fields[0], OldID: fields[2], NewMode: fields[1], NewID: fields[3], Status: fields[4]})
		}
	}
	return changes
}

func (r *Repo) Changes(ctx context.Context, before, after string) ([]Change, error) {
	items, err := r.List(ctx, "diff-tree", "-r", "-z", "--no-renames", before, after, "--", NotSpared)
	return parseChanges(items), err
}

func (c Change) Before() Entry { return newEntry(c.OldMode, c.OldID) }

func (c Change) After() Entry { return newEntry(c.NewMode, c.NewID) }

// AllChanges is changes with those in the spared folder too.
func (r *Repo) AllChanges(ctx context.Context, before, after string) ([]Change, error) {
	items, err := r.List(ctx, "diff-tree", "-r", "-z", "--no-renames", before, after, "--")
	return parseChanges(items), err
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

// Span returns what a diff compares: since or the base, and the files as they are.
func (r *Repo) Span(ctx context.Context, since string) (before, after string, err error) {
	if since == "" {
		before, err = r.Base(ctx)
	} else {
		before, err = r.ResolveCommit(ctx, since)
	}
	if err != nil {
		return "", "", err
	}
	after, err = r.FilesTree(ctx, before)
	return before, after, r.BlameNested(ctx, err)
}

// AddAllButCarried is [git.addAll] less the ignored files that came along with a copy. They
// are the user's, such as .env, whatever an agent has done to .gitignore or to the index.
func (r *Repo) AddAllButCarried(ctx context.Context, g Runner) (tree string, err error) {
	if err := g.watchAll(ctx); err != nil {
		return "", err
	}
	record, carried, err := r.Env.CopyRecord()
	if err != nil {
		return "", err
	}
	if len(carried) == 0 || record.Root != r.Dir {
		return g.addAll(ctx)
	}
	names, err := g.List(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", NotSpared)
	if err != nil {
		return "", err
	}
	held := r.heldBack(record, carried, names)
	if len(held) == 0 {
		return g.addAll(ctx)
	}
	if r.Env.Site != nil {
		r.Env.Site.Tell(machine.Notice{Text: fmt.Sprintf("%q is one of your ignored files, so no change or commit of a copy takes it; add it yourself if it is to be tracked", carried.Covering(held[0]))})
	}
	if err := g.WithInput(held, "\x00").Run(ctx, "update-index", "-z", "--force-remove", "--stdin"); err != nil {
		return "", err
	}
	// git add would read each of those files, and put it among the repository's objects.
	if err := g.Run(ctx, "add", "--update", "--sparse", "--", NotSpared); err != nil {
		return "", err
	}
	untracked, err := g.List(ctx, "ls-files", "-z", "--others", "--exclude-standard", "--", NotSpared)
	if err != nil {
		return "", err
	}
	isHeld := copies.NamesOf(held)
	untracked = slices.DeleteFunc(untracked, func(name string) bool { return isHeld[path.Clean(name)] })
	for i, name := range untracked {
		untracked[i] = strings.TrimSuffix(name, "/") // as git lists a nested repository
	}
	if err := g.WithInput(untracked, "\x00").Run(ctx, "update-index", "-z", "--add", "--replace", "--stdin"); err != nil {
		return "", err
	}
	return g.Line(ctx, "write-tree")
}

// heldBack returns the names that came along. A file that is new in such a folder is the agent's work.
func (r *Repo) heldBack(record *copies.Record, carried copies.Names, names []string) (held []string) {
	var original machine.Dir
	for _, name := range names {
		name = path.Clean(name)
		folder := carried.Covering(name)
		if folder == "" {
			continue
		}
		if original == nil && folder != name {
			// Where the original cannot be asked, all that lies in the folder stays behind.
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

// BlameNested replaces git's complaint about a repository that has no commit with the cause.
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
	untracked, err := r.List(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	for _, name := range untracked {
		if strings.HasSuffix(name, "/") {
			return failure.New(failure.Conflict, "%q is a nested repository, whose files git cannot add to this one; remove %q, or have git ignore the folder",
				r.Relative(name), r.Relative(name+".git"))
		}
	}
	return err
}

// FilesAmong is [filesAmong] in g's folder.
func (g Runner) FilesAmong(names []string) (map[string]bundle.Entry, error) {
	dir, err := g.Env.Machine.OpenDir(g.Dir)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return environment.FilesAmong(dir, names)
}

// UnusualModes returns the permissions, such as 0600, of those files that git would write with others.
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
