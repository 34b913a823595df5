package environment

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
)

// files returns the tree of the files as they are, less what git ignores. What
// the tree since has counts even if it is ignored now, or a new line in
// .gitignore would pass for a deletion. since may be "".
func (r *repository) files(ctx context.Context, since string) (tree string, err error) {
	err = r.withIndex(ctx, func(g git) error {
		if since != "" {
			missing, err := g.list(ctx, "diff-index", "-z", "--cached", "--no-renames", "--diff-filter=D", since, "--")
			if err != nil {
				return err
			}
			var entries []string
			for _, gone := range parseChanges(missing) {
				entries = append(entries, gone.oldMode+" "+gone.oldID+"\t"+gone.path)
			}
			if len(entries) > 0 {
				if err := g.fed(entries, "\x00").run(ctx, "update-index", "-z", "--index-info"); err != nil {
					return err
				}
			}
		}
		tree, err = r.addAllButCarried(ctx, g)
		return err
	})
	return tree, err
}

func (g git) addAll(ctx context.Context) (tree string, err error) {
	if err := g.run(ctx, "add", "--all", "--sparse", "--", notSpared); err != nil {
		return "", err
	}
	return g.line(ctx, "write-tree")
}

// A change is one path that differs between two trees.
type change struct {
	path, oldMode, oldID string
	newMode, newID       string
	status               string // A, D, M or T
}

// parseChanges reads git's raw diff format: ":mode mode id id status", then a path.
func parseChanges(items []string) (changes []change) {
	for pair := range slices.Chunk(items, 2) {
		if fields := strings.Fields(strings.TrimPrefix(pair[0], ":")); len(fields) == 5 && len(pair) == 2 {
			changes = append(changes, change{path: pair[1], oldMode: fields[0], oldID: fields[2], newMode: fields[1], newID: fields[3], status: fields[4]})
		}
	}
	return changes
}

func (r *repository) changes(ctx context.Context, before, after string) ([]change, error) {
	items, err := r.list(ctx, "diff-tree", "-r", "-z", "--no-renames", before, after, "--", notSpared)
	return parseChanges(items), err
}

// sparing returns tree with the spared folder as it is in the tree other.
func (r *repository) sparing(ctx context.Context, tree, other string) (string, error) {
	entries, err := r.list(ctx, "ls-tree", "-z", tree)
	if err != nil {
		return "", err
	}
	kept, err := r.list(ctx, "ls-tree", "-z", other, "--", spared)
	if err != nil {
		return "", err
	}
	entries = slices.DeleteFunc(entries, func(entry string) bool {
		_, name, _ := strings.Cut(entry, "\t")
		return name == spared
	})
	return r.fed(append(entries, kept...), "\x00").line(ctx, "mktree", "-z", "--missing")
}

// restore takes paths from how they are in the tree before to how they are in
// after, whatever is on disk, and touches no other file. So it can be repeated.
func (r *repository) restore(ctx context.Context, before, after string, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	// A path covers all below it, and git fails on a/b once a file a has replaced it.
	named := map[string]bool{}
	for _, name := range paths {
		named[name] = true
	}
	paths = slices.DeleteFunc(slices.Clone(paths), func(name string) bool {
		for name = path.Dir(name); name != "." && !named[name]; {
			name = path.Dir(name)
		}
		return name != "."
	})
	return r.withIndex(ctx, func(g git) error {
		if err := g.run(ctx, "read-tree", before); err != nil {
			return err
		}
		g.needs.Files = true
		return g.fed(paths, "\x00").run(ctx, "--literal-pathspecs", "restore", "--quiet", "--worktree", "--source="+after,
			"--pathspec-from-file=-", "--pathspec-file-nul")
	})
}

// withIndex calls work with a copy of the index. The copy keeps the time, by
// which git tells which of its entries it can trust.
func (r *repository) withIndex(ctx context.Context, work func(git) error) error {
	g := r.git
	g.index = r.scratchIndex(os.Getpid())
	defer func() { _ = r.shell(context.WithoutCancel(ctx), `rm -f "$1" "$1.lock"`, g.index) }()
	if err := r.shell(ctx, `
		rm -f "$2" "$2.lock"
		for old in "$1".hmz-snapshot.*; do
			[ ! -e "$old" ] || find "$old" -ctime +0 -exec rm -f {} + || true # left by a killed run
		done
		[ ! -e "$1" ] || cp -p "$1" "$2"`, r.gitDir+"/index", g.index); err != nil {
		return err
	}
	return work(g)
}

// scratchIndex is where the hmz with that process id keeps its copy of the index.
func (r *repository) scratchIndex(process int) string {
	return fmt.Sprintf("%s/index.hmz-snapshot.%d", r.gitDir, process)
}
