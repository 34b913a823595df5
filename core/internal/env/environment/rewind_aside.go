package environment

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"hmz.local/core/internal/machine"
)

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
	t := w.transfer("", "")
	if err := t.keepReplaced(ctx, obstacles); err != nil {
		return err
	}
	for _, name := range obstacles {
		if err := t.git().shell(ctx, `rm -rf "./$1"`, name); err != nil {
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
	ref := rewoundRefs + newStamp()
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
