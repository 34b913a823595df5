package git

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/machine"
)

// An Entry is what a tree or an index has at a path. The zero entry is nothing.
type Entry struct{ Mode, ID string }

func newEntry(mode, id string) Entry {
	if mode == "000000" {
		return Entry{}
	}
	return Entry{mode, id}
}

// Exists reports whether there is anything at the path.
func (e Entry) Exists() bool { return e != Entry{} }

// IsRegular reports whether it is a file, and no link or submodule.
func (e Entry) IsRegular() bool { return strings.HasPrefix(e.Mode, "100") }

// AsFile returns the zero Entry for a submodule, whose files no tree of this repository holds, and otherwise e.
func (e Entry) AsFile() Entry {
	if e.Mode == NestedMode {
		return Entry{}
	}
	return e
}

// An IndexEntry is an entry with the marks that an index gives it.
type IndexEntry struct {
	Entry
	Skipped  bool // by --skip-worktree, as outside a sparse checkout
	Assumed  bool // by --assume-unchanged
	Unmerged bool
}

// IndexEntries returns the entries of g's index, by path.
func (g Runner) IndexEntries(ctx context.Context) (map[string]IndexEntry, error) {
	lines, err := g.List(ctx, "ls-files", "-z", "--stage", "-v")
	entries := make(map[string]IndexEntry, len(lines))
	for _, line := range lines {
		facts, name, _ := strings.Cut(line, "\t")
		fields := strings.Fields(facts) // a tag, the mode, the id and the stage
		if len(fields) != 4 {
			continue
		}
		tag := fields[0]
		entries[name] = IndexEntry{
			Entry:    Entry{fields[1], fields[2]},
			Skipped:  strings.EqualFold(tag, "S"),
			Assumed:  tag == strings.ToLower(tag),
			Unmerged: fields[3] != "0",
		}
	}
	return entries, err
}

// SetEntries writes entries to g's index. A zero Entry removes its path.
func (g Runner) SetEntries(ctx context.Context, entries map[string]Entry) error {
	var removed, added []string
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if e := entries[name]; e.Exists() {
			added = append(added, e.Mode+" "+e.ID+"\t"+name)
		} else {
			removed = append(removed, name)
		}
	}
	if err := g.UpdateIndex(ctx, removed, "--force-remove", "--stdin"); err != nil {
		return err
	}
	return g.UpdateIndex(ctx, added, "--index-info")
}

// UpdateIndex feeds lines to git update-index, if there are any.
func (g Runner) UpdateIndex(ctx context.Context, lines []string, options ...string) error {
	if len(lines) == 0 {
		return nil
	}
	return g.WithInput(lines, "\x00").Run(ctx, append([]string{"update-index", "-z"}, options...)...)
}

// TreeWith returns tree, which may be "", with some entries replaced. It overwrites g's index.
func (g Runner) TreeWith(ctx context.Context, tree string, entries map[string]Entry) (string, error) {
	if tree == "" {
		tree = "--empty"
	}
	if err := g.Run(ctx, "read-tree", tree); err != nil {
		return "", err
	}
	if err := g.SetEntries(ctx, entries); err != nil {
		return "", err
	}
	return g.Line(ctx, "write-tree")
}

// OnDisk returns the entries that some paths of dir would get if they were added to tree.
// It reads each file, whatever the real index says of it, and overwrites g's index. options
// are for git update-index.
func (g Runner) OnDisk(ctx context.Context, dir fs.ReadLinkFS, tree string, paths []string, options ...string) (map[string]Entry, error) {
	present := slices.DeleteFunc(slices.Clone(paths), func(name string) bool { return !environment.IsFile(dir, name) })
	found := map[string]Entry{}
	if len(present) == 0 {
		return found, nil
	}
	if err := g.Run(ctx, "read-tree", tree); err != nil {
		return nil, err
	}
	if err := g.UpdateIndex(ctx, present, append(options, "--add", "--replace", "--stdin")...); err != nil {
		return nil, err
	}
	entries, err := g.IndexEntries(ctx)
	for _, name := range present {
		found[name] = entries[name].Entry
	}
	return found, err
}

// Marks are the paths of an index whose files git does not look at.
type Marks struct {
	Skipped []string // by --skip-worktree, or by a sparse checkout
	Assumed []string // by --assume-unchanged
}

// ReadMarks returns the marks of g's index.
func (g Runner) ReadMarks(ctx context.Context) (Marks, error) {
	files, err := g.listFiles(ctx, false)
	return files.Marks, err
}

// A listing is what git knows of a worktree's paths without reading a file.
type listing struct {
	Marks
	indexed, untracked []string
}

// listFiles lists g's index, and if asked the untracked files that git does not ignore.
func (g Runner) listFiles(ctx context.Context, withUntracked bool) (files listing, err error) {
	args := []string{"ls-files", "-z", "-v", "--cached"}
	if withUntracked {
		args = append(args, "--others", "--exclude-standard")
	}
	lines, err := g.List(ctx, args...)
	for _, line := range lines {
		tag, name, _ := strings.Cut(line, " ")
		if tag == "?" {
			files.untracked = append(files.untracked, name)
			continue
		}
		files.indexed = append(files.indexed, name)
		if tag == "S" || tag == "s" {
			files.Skipped = append(files.Skipped, name)
		}
		if tag == "h" || tag == "s" {
			files.Assumed = append(files.Assumed, name)
		}
	}
	return files, err
}

// SetMarks sets the marks in g's index, on those of their paths that it has.
func (g Runner) SetMarks(ctx context.Context, m Marks) error {
	if len(m.Skipped)+len(m.Assumed) == 0 {
		return nil
	}
	entries, err := g.IndexEntries(ctx)
	if err != nil {
		return err
	}
	isGone := func(name string) bool { return !entries[name].Exists() }
	if err := g.UpdateIndex(ctx, slices.DeleteFunc(m.Skipped, isGone), "--skip-worktree", "--stdin"); err != nil {
		return err
	}
	return g.UpdateIndex(ctx, slices.DeleteFunc(m.Assumed, isGone), "--assume-unchanged", "--stdin")
}

// watchAll takes the marks off a copy of the index, so that git add sees every edit. A skipped
// file that is not on disk keeps its mark, or a sparse checkout would pass for deletions.
func (g Runner) watchAll(ctx context.Context, m Marks) error {
	if len(m.Skipped)+len(m.Assumed) == 0 {
		return nil
	}
	entries, err := g.IndexEntries(ctx)
	if err != nil {
		return err
	}
	present, err := g.FilesAmong(m.Skipped)
	if err != nil {
		return err
	}
	watched := map[string]Entry{}
	for _, name := range slices.Concat(m.Skipped, m.Assumed) {
		if _, isThere := present[name]; isThere || !entries[name].Skipped {
			watched[name] = entries[name].Entry
		}
	}
	// Writing an entry again also drops its cached size and time, which git has not kept up to date.
	return g.SetEntries(ctx, watched)
}

// addAll adds all the files to g's index, and returns its tree.
func (g Runner) addAll(ctx context.Context) (tree string, err error) {
	var output strings.Builder
	err = g.ScriptTo(ctx, &output, `quiet_git add --all --sparse -- "$1"; quiet_git write-tree`, OutsideHmzDir)
	return strings.TrimSpace(output.String()), err
}

// WithIndex calls work with a Runner that has a temporary copy of the index. The copy keeps the modification time,
// by which git tells which of its entries it can trust.
func (r *Repo) WithIndex(ctx context.Context, work func(Runner) error) error {
	g := r.Runner
	g.Index = r.ScratchIndex(os.Getpid())
	defer func() {
		for _, name := range []string{g.Index, g.Index + ".lock"} {
			_ = machine.RemoveAll(r.Env.Machine, name) // a later run removes what stays
		}
	}()
	if r.linkIndex(path.Base(g.Index)) {
		return work(g)
	}
	if err := r.Shell(ctx, `
		rm -f "$2" "$2.lock"
		for old in "$1".hmz-snapshot.*; do
			[ ! -e "$old" ] || find "$old" -ctime +0 -exec rm -f {} + || true # left by a killed run
		done
		[ ! -e "$1" ] || cp -p "$1" "$2"`, r.GitDir+"/index", g.Index); err != nil {
		return err
	}
	return work(g)
}

// linkIndex gives the index a second name, which is as good as a copy: git never writes into an index, but renames
// a new one over it. It reports false on another machine, on a disk without hard links, and if there are
// leftovers to clear away.
func (r *Repo) linkIndex(name string) bool {
	if !r.Env.Machine.IsLocal() {
		return false
	}
	dir, err := os.OpenRoot(r.GitDir)
	if err != nil {
		return false
	}
	defer dir.Close()
	leftovers, _ := fs.Glob(dir.FS(), "index.hmz-snapshot.*") // the pattern is sound
	if len(leftovers) > 0 || dir.Link("index", name) != nil {
		return false
	}
	info, err := dir.Lstat(name)
	return err == nil && info.Mode().IsRegular() // git would write through a symbolic link
}

// ScratchIndex is where the hmz with that process id keeps its copy of the index.
func (r *Repo) ScratchIndex(process int) string {
	return fmt.Sprintf("%s/index.hmz-snapshot.%d", r.GitDir, process)
}
