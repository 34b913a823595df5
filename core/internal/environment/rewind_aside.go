package environment

import (
	"archive/tar"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"hmz.local/core/internal/bundle"
	"hmz.local/core/internal/machine"
)

// asideFolder, in a git folder, holds the files that a rewind replaced and that no snapshot can give back.
const asideFolder = "hmz-rewound"

// setAside keeps all that the rewind is about to replace, and clears the way for its files.
func (w *rewinder) setAside(ctx context.Context, changes []change) error {
	dir, err := w.r.env.Machine.OpenDir(w.r.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	obstacles, err := w.obstacles(ctx, dir, changes)
	if err != nil {
		return err
	}
	if err := w.keepSnapshot(ctx, len(changes) > 0); err != nil {
		return err
	}
	converted, err := w.converted(ctx, dir, changes)
	if err != nil {
		return err
	}
	if err := w.keepFiles(ctx, slices.Concat(obstacles, converted)); err != nil {
		return err
	}
	for _, name := range obstacles {
		if err := w.transfer("", "").git().shell(ctx, `rm -rf "./$1"`, name); err != nil {
			return err
		}
	}
	return nil
}

// obstacles returns what lies where the target has a file, and is not in the current state:
// an ignored file, or one of a nested repository. Only a snapshot may take its place, since
// such a file was part of the work when that was taken.
func (w *rewinder) obstacles(ctx context.Context, dir machine.Dir, changes []change) ([]string, error) {
	var added []string
	deleted := map[string]bool{}
	for _, c := range changes {
		before, after := c.before().asFile(), c.after().asFile()
		if before.exists() && !after.exists() {
			deleted[c.path] = true
		}
		if after.exists() && !before.exists() {
			added = append(added, c.path)
		}
	}
	var disk map[string]entry
	err := w.r.withIndex(ctx, func(g git) (err error) {
		disk, err = g.onDisk(ctx, dir, w.target.files, added, "--info-only") // a secret must not become an object
		return err
	})
	if err != nil {
		return nil, err
	}
	obstacles := map[string]bool{}
	for _, c := range changes {
		if c.before().asFile().exists() || !c.after().asFile().exists() || disk[c.path] == c.after() {
			continue
		}
		found := inTheWay(dir, c.path, deleted)
		if found != "" && !w.isSnapshot {
			return nil, w.r.noRoom(c.path, found)
		}
		if found != "" {
			obstacles[min(found, c.path)] = true // the outer of the two
		}
	}
	return slices.Sorted(maps.Keys(obstacles)), nil
}

// keepSnapshot makes a snapshot of the current state, unless the rewind leaves that as it is.
func (w *rewinder) keepSnapshot(ctx context.Context, changesFiles bool) error {
	also, err := w.droppedCommits(ctx)
	if err != nil {
		return err
	}
	if !changesFiles && len(also) == 0 && w.now.index == w.target.index && w.now.head == w.target.head {
		return nil
	}
	ref := rewoundRefs + w.stamp
	if err := w.r.keepState(ctx, ref, w.now, also...); err != nil {
		return err
	}
	text := fmt.Sprintf("rewind keeps what it replaces in %s at %s; `git restore --overlay --source=%[2]s PATH` brings files back", w.r.dir, ref)
	if w.now.branch == "" && w.now.head != w.target.head {
		text += fmt.Sprintf(", and `git branch NAME %.12s` the commits of the detached HEAD", w.now.head)
	}
	if w.tip != "" && w.tip != w.target.head {
		text += fmt.Sprintf(", and `git branch NAME %.12s` the commits of %s", w.tip, shortBranch(w.branch))
	}
	w.tell(text)
	return nil
}

// droppedCommits returns those beside HEAD's that nothing may name after the rewind.
func (w *rewinder) droppedCommits(ctx context.Context) ([]string, error) {
	names := []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REBASE_HEAD"}
	if w.tip != "" && w.tip != w.target.head {
		names = append(names, w.tip)
	}
	listed, err := w.r.line(ctx, slices.Concat([]string{"rev-list", "--no-walk", "--ignore-missing"}, names, []string{"--"})...)
	if err == nil && w.tip != "" && w.target.head == "" { // the branch is deleted, and its reflog with it
		var logged string
		logged, err = w.r.line(ctx, "rev-list", "--walk-reflogs", w.branch, "--")
		listed += "\n" + logged
	}
	commits := slices.Compact(slices.Sorted(strings.FieldsSeq(listed)))
	return slices.DeleteFunc(commits, func(id string) bool { return id == w.now.head }), err
}

// converted returns the files to be replaced whose bytes git does not store as they are.
// A filter may drop something for good, as one that strips a notebook's outputs does.
func (w *rewinder) converted(ctx context.Context, dir machine.Dir, changes []change) (names []string, err error) {
	stored := map[string]string{}
	for _, c := range changes {
		if c.before().isRegular() {
			stored[c.path] = c.oldID
		}
	}
	files, err := filesAmong(dir, slices.Collect(maps.Keys(stored)))
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(files, func(_ string, file bundle.Entry) bool { return file.Type != tar.TypeReg })
	present := slices.Sorted(maps.Keys(files))
	ids, err := w.r.hashFiles(ctx, present, "--no-filters")
	for i, id := range ids {
		if id != stored[present[i]] {
			names = append(names, present[i])
		}
	}
	return names, err
}

// hashFiles returns the id that each file would have as an object.
func (r *repository) hashFiles(ctx context.Context, names []string, options ...string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quoteForGit(name)
	}
	ids, err := r.fed(quoted, "\n").line(ctx, slices.Concat([]string{"hash-object"}, options, []string{"--stdin-paths"})...)
	return strings.Fields(ids), err
}

// quoteForGit puts any path on one line, for a command of git's that has no -z.
func quoteForGit(name string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace(name) + `"`
}

// keepFiles copies files and folders, as they are, to a private folder. They stay out of git's
// objects, which a push could take along.
func (w *rewinder) keepFiles(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	folder := path.Join(w.r.commonDir, asideFolder, w.stamp)
	// In git's fence, so that a file which the fence hides is not laid open.
	const copyScript = `
		umask 077; mkdir -p "$1"
		xargs -0 sh -ec 'for name; do mkdir -p "$0/${name%/*}"; cp -Rp -P "$name" "$0/${name%/*}/"; done' "$1"`
	var listed []string
	for _, name := range names {
		listed = append(listed, "./"+name)
	}
	if err := w.r.fed(listed, "\x00").shell(ctx, copyScript, folder); err != nil {
		return err
	}
	if err := syncTree(w.r.env.Machine, w.r.commonDir, path.Join(asideFolder, w.stamp)); err != nil {
		return err
	}
	w.tell(fmt.Sprintf("rewind replaces %s, which git ignores or does not store exactly; copy what you need back from %s", some(names), folder))
	return nil
}
