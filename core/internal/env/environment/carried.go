package environment

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/copies"
)

// addAllButCarried is [git.addAll] less the ignored files that came along with a copy. They
// are the user's, such as .env, whatever an agent has done to .gitignore or to the index.
func (r *repository) addAllButCarried(ctx context.Context, g git) (tree string, err error) {
	if err := g.watchAll(ctx); err != nil {
		return "", err
	}
	record, carried, err := r.env.readCopy()
	if err != nil {
		return "", err
	}
	if len(carried) == 0 || record.Root != r.dir {
		return g.addAll(ctx)
	}
	names, err := g.list(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", notSpared)
	if err != nil {
		return "", err
	}
	held := r.heldBack(record, carried, names)
	if len(held) == 0 {
		return g.addAll(ctx)
	}
	if r.env.Site != nil {
		r.env.Site.Tell(machine.Notice{Text: fmt.Sprintf("%q is one of your ignored files, so no change or commit of a copy takes it; add it yourself if it is to be tracked", carried.Covering(held[0]))})
	}
	if err := g.fed(held, "\x00").run(ctx, "update-index", "-z", "--force-remove", "--stdin"); err != nil {
		return "", err
	}
	// git add would read each of those files, and put it among the repository's objects.
	if err := g.run(ctx, "add", "--update", "--sparse", "--", notSpared); err != nil {
		return "", err
	}
	untracked, err := g.list(ctx, "ls-files", "-z", "--others", "--exclude-standard", "--", notSpared)
	if err != nil {
		return "", err
	}
	isHeld := copies.NamesOf(held)
	untracked = slices.DeleteFunc(untracked, func(name string) bool { return isHeld[path.Clean(name)] })
	for i, name := range untracked {
		untracked[i] = strings.TrimSuffix(name, "/") // as git lists a nested repository
	}
	if err := g.fed(untracked, "\x00").run(ctx, "update-index", "-z", "--add", "--replace", "--stdin"); err != nil {
		return "", err
	}
	return g.line(ctx, "write-tree")
}

// heldBack returns the names that came along. A file that is new in such a folder is the agent's work.
func (r *repository) heldBack(record *copies.Record, carried copies.Names, names []string) (held []string) {
	var original machine.Dir
	for _, name := range names {
		name = path.Clean(name)
		folder := carried.Covering(name)
		if folder == "" {
			continue
		}
		if original == nil && folder != name {
			// Where the original cannot be asked, all that lies in the folder stays behind.
			if dir, err := r.env.Machine.OpenDir(record.Original); err == nil {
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
