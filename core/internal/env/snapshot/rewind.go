package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/env/transfer"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

// A rewindPlan is the part of a rewind that is kept in the journal. A rewind that was cut off begins again from
// the files as they are then, so that it also saves what the user has done in between.
type rewindPlan struct {
	Target string `json:"files"` // the commit
	// Before is the tree of the files that the first try found. A later try deletes no other file:
	// it may be one that git ignored under rules which the first try has already rewound.
	Before string `json:"before"`
	Token  string `json:"token,omitempty"` // of the latest transfer
}

// A rewinder carries out one rewind.
type rewinder struct {
	r    *git.Repo
	plan rewindPlan
	tell func(string)

	now, target state
	isSnapshot  bool
	branch      string // that HEAD ends on, or ""
	tip         string // of that branch, before the rewind
}

// Rewind restores a snapshot, or checks out any other commit. It moves no branch but the snapshot's. It first
// saves all that it replaces, and calls tell with how to get that back.
func Rewind(ctx context.Context, e *environment.Environment, ref string, memo environment.Memo, tell func(string)) error {
	return git.With(ctx, e, "rewind", func(r *git.Repo) error {
		w := &rewinder{r: r, tell: tell}
		if err := w.begin(ctx, ref, memo); err != nil {
			return err
		}
		if err := w.chooseBranch(ctx); err != nil {
			return err
		}
		if err := w.spareIgnored(ctx); err != nil {
			return err
		}
		changes, err := r.Changes(ctx, w.now.files, w.target.files)
		if err != nil {
			return err
		}
		if err := r.AwaitLocks(ctx, "index.lock", "HEAD.lock", r.RefLock(cmp.Or(w.branch, "HEAD"))); err != nil {
			return err
		}
		ctx := context.WithoutCancel(ctx) // from here on, an interrupt would leave half a rewind
		if err := w.setAside(ctx, changes); err != nil {
			return err
		}
		if err := w.rewindFiles(ctx, changes); err != nil {
			return err
		}
		w.tellOfNested(changes)
		if err := w.rewindIndex(ctx); err != nil {
			return err
		}
		return w.rewindHead(ctx)
	})
}

// begin reads the target state and the current one, and records the plan in the journal.
func (w *rewinder) begin(ctx context.Context, ref string, memo environment.Memo) (err error) {
	if !memo.Recall(&w.plan) {
		w.plan.Target, err = w.r.ResolveCommit(ctx, ref)
	} else if w.plan.Token != "" {
		err = w.newTransfer("", "").Clean(ctx)
	}
	if err != nil {
		return err
	}
	if w.target, w.isSnapshot, err = stateAt(ctx, w.r, w.plan.Target); err != nil {
		return err
	}
	if w.now, err = currentState(ctx, w.r); err != nil {
		return err
	}
	if err := w.r.SyncObjects(ctx, w.headTree(), w.now.files); err != nil {
		return err
	}
	w.plan.Before = cmp.Or(w.plan.Before, w.now.files)
	w.plan.Token = environment.RandomHex(6)
	return memo.Keep(w.plan)
}

func (w *rewinder) headTree() string {
	if w.now.head == "" {
		return ""
	}
	return w.now.head + "^{tree}"
}

func (w *rewinder) newTransfer(from, to string) *transfer.Transfer {
	plan := &transfer.Plan{Token: w.plan.Token, From: from, To: to}
	return &transfer.Transfer{Repo: w.r, Plan: plan, Modes: w.target.modes, Tell: w.tell, Save: func() error { return nil }}
}

// chooseBranch picks the branch that HEAD ends on. That is the snapshot's branch, if this worktree may check it
// out, or else the current branch, if it is at the target already. Otherwise HEAD ends detached.
func (w *rewinder) chooseBranch(ctx context.Context) (err error) {
	wanted := w.target.branch
	sameCheckout := w.target.checkout == w.now.checkout
	switch {
	case wanted != "" && (wanted == w.now.branch || sameCheckout && !w.isTaken(ctx, wanted)):
		w.branch = wanted
	case w.now.head == w.target.head && (wanted != "" || !sameCheckout):
		w.branch = w.now.branch
	case w.target.head == "":
		return failure.New(failure.Conflict, "the snapshot is from before the first commit, and its branch is not this worktree's; nothing was changed, so rewind where it was taken")
	}
	if w.branch != "" {
		w.tip, err = w.r.LookUp(ctx, w.branch)
	}
	return err
}

// isTaken reports whether another worktree has the branch, or may have.
func (w *rewinder) isTaken(ctx context.Context, branch string) bool {
	const rebasesScript = `cat "$1"/rebase-*/head-name 2>/dev/null | grep -qxF -e "$2"`
	if w.r.Shell(ctx, rebasesScript, w.r.GitDir, branch) == nil {
		return false // this worktree is rebasing it, and the rewind abandons that
	}
	other, err := w.r.CheckoutOf(ctx, branch)
	return other != nil || err != nil
}

// ignoredLaterScript lists the paths of the tree $2 that git would ignore under the .gitignore
// files of the tree $3, which are on its input. It works in the new folder $1.
const ignoredLaterScript = `
	export GIT_INDEX_FILE="$1/index" GIT_DIR="$4" GIT_WORK_TREE="$1/files"
	trap 'rm -rf "$1"' EXIT
	mkdir -p "$1/files"
	cd "$1/files"
	quiet_git read-tree "$3"
	quiet_git checkout-index -z --stdin
	quiet_git read-tree "$2"
	quiet_git ls-files -z --cached --ignored --exclude-standard`

// spareIgnored keeps the rewind from deleting files that the target ignores, by taking them out of the current
// state. For example, .env must not be deleted because its line in .gitignore was missing for a while.
func (w *rewinder) spareIgnored(ctx context.Context) error {
	changes, err := w.r.Changes(ctx, w.now.files, w.target.files)
	if err != nil {
		return err
	}
	changes = slices.DeleteFunc(changes, func(c git.Change) bool { return c.Status != "D" })
	if len(changes) == 0 {
		return nil
	}
	kept, err := w.ignoredLater(ctx)
	if err != nil {
		return err
	}
	since, err := w.r.Changes(ctx, w.plan.Before, w.now.files)
	if err != nil {
		return err
	}
	for _, c := range since {
		kept[c.Path] = kept[c.Path] || c.Status == "A"
	}
	spared := map[string]git.Entry{}
	for _, c := range changes {
		if kept[c.Path] && path.Base(c.Path) != ".gitignore" {
			spared[c.Path] = git.Entry{}
		}
	}
	w.now.files, err = w.r.Amended(ctx, w.now.files, spared)
	return err
}

// ignoredLater returns the current files that the target's .gitignore files would ignore.
func (w *rewinder) ignoredLater(ctx context.Context) (map[string]bool, error) {
	names, err := w.r.List(ctx, "ls-tree", "-r", "-z", "--name-only", w.target.files)
	if err != nil {
		return nil, err
	}
	rules := slices.DeleteFunc(names, func(name string) bool { return path.Base(name) != ".gitignore" })
	folder := path.Join(w.r.GitDir, "index.hmz-"+w.plan.Token+".rules") // Transfer.Clean removes such names
	var listed strings.Builder
	if err := w.r.WithInput(rules, "\x00").ScriptTo(ctx, &listed, ignoredLaterScript, folder, w.now.files, w.target.files, w.r.GitDir); err != nil {
		return nil, err
	}
	ignored := map[string]bool{}
	for name := range strings.SplitSeq(listed.String(), "\x00") {
		ignored[name] = true
	}
	return ignored, nil
}

// rewindFiles brings the files to the target, but writes none that a sparse checkout leaves out.
func (w *rewinder) rewindFiles(ctx context.Context, changes []git.Change) error {
	if len(changes) == 0 {
		return nil
	}
	present, err := w.r.FilesAmong(git.Paths(changes))
	if err != nil {
		return err
	}
	absent := map[string]git.Entry{}
	for _, c := range changes {
		if _, isThere := present[c.Path]; !isThere && c.Before().AsFile().Exists() {
			absent[c.Path] = c.After()
		}
	}
	from, err := w.r.Amended(ctx, w.now.files, absent)
	if err != nil {
		return err
	}
	return w.newTransfer(from, w.target.files).Finish(ctx, transfer.Pass{})
}

// tellOfNested names the nested repositories that differ from the target. A rewind does not touch their files or
// commits.
func (w *rewinder) tellOfNested(changes []git.Change) {
	var names []string
	for _, c := range changes {
		if c.OldMode == git.NestedMode && !c.After().AsFile().Exists() {
			names = append(names, w.r.Relative(c.Path))
		}
	}
	if len(names) > 0 {
		w.tell(fmt.Sprintf("rewind leaves the nested repositories %s as they are; use git inside them to take them back", git.QuoteNames(names)))
	}
}

// quitScript abandons any merge, cherry-pick, am or rebase that is under way. git moves an automatic stash of
// those to the list of stashes.
const quitScript = `
	quiet_git merge --quit
	quiet_git cherry-pick --quit
	if [ -e "$1/rebase-apply/applying" ]; then quiet_git am --quit
	elif [ -d "$1/rebase-apply" ] || [ -d "$1/rebase-merge" ]; then quiet_git rebase --quit
	fi`

func (w *rewinder) rewindIndex(ctx context.Context) error {
	marked, err := w.r.ReadMarks(ctx)
	if err != nil {
		return err
	}
	// With -i, git does not refuse a file that it was told not to watch, and that has changed.
	if err := w.r.Run(ctx, "-c", "core.fsync=index", "read-tree", "--reset", "-i", w.target.index); err != nil {
		return err
	}
	if err := w.r.SetMarks(ctx, marked); err != nil {
		return err
	}
	return w.r.Script(ctx, quitScript, w.r.GitDir)
}

// rewindHead moves HEAD and its branch to the target. It fails if the branch has moved since its tip was saved.
func (w *rewinder) rewindHead(ctx context.Context) (err error) {
	const reason = "hmz rewind"
	switch {
	case w.branch == "":
		err = w.r.Run(ctx, "update-ref", "--no-deref", "-m", reason, "HEAD", w.target.head)
	case w.tip == w.target.head:
	case w.target.head == "":
		err = w.r.Run(ctx, "update-ref", "-d", w.branch, w.tip)
	default:
		err = w.r.MoveRef(ctx, reason, w.branch, w.target.head, w.tip)
	}
	if err == nil && w.branch != "" && w.branch != w.now.branch {
		err = w.r.Run(ctx, "symbolic-ref", "-m", reason, "HEAD", w.branch)
	}
	if err != nil {
		return err
	}
	if w.now.branch != "" && w.now.branch != w.branch {
		where := fmt.Sprintf("detached at %.12s", w.target.head)
		if w.branch != "" {
			where = "on " + shortBranch(w.branch) + " again"
		}
		w.tell(fmt.Sprintf("rewind moves no branch but its snapshot's, so %s stays as it was, and %s is %s", shortBranch(w.now.branch), w.r.Dir, where))
	}
	return w.r.SyncState(w.branch)
}

func shortBranch(ref string) string { return strings.TrimPrefix(ref, "refs/heads/") }

// setAside saves all that the rewind is about to replace, and removes the untracked files that are in its way.
func (w *rewinder) setAside(ctx context.Context, changes []git.Change) error {
	dir, err := w.r.Env.Machine.OpenDir(w.r.Dir)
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
	t := w.newTransfer("", "")
	if err := t.KeepReplaced(ctx, obstacles); err != nil {
		return err
	}
	for _, name := range obstacles {
		if err := t.Repo.WritingFiles().Shell(ctx, `rm -rf "./$1"`, name); err != nil {
			return err
		}
	}
	return nil
}

// obstacles returns the ignored files, and those of nested repositories, that lie where the target has a file.
// Only a rewind to a snapshot may replace them, since the path was part of the work when the snapshot was taken.
func (w *rewinder) obstacles(ctx context.Context, dir machine.Dir, changes []git.Change) ([]string, error) {
	var added []string
	deleted := map[string]bool{}
	for _, c := range changes {
		before, after := c.Before().AsFile(), c.After().AsFile()
		if before.Exists() && !after.Exists() {
			deleted[c.Path] = true
		}
		if after.Exists() && !before.Exists() {
			added = append(added, c.Path)
		}
	}
	var disk map[string]git.Entry
	err := w.r.WithIndex(ctx, func(g git.Runner) (err error) {
		disk, err = g.OnDisk(ctx, dir, w.target.files, added, "--info-only") // a secret must not become an object
		return err
	})
	if err != nil {
		return nil, err
	}
	obstacles := map[string]bool{}
	for _, c := range changes {
		if c.Before().AsFile().Exists() || !c.After().AsFile().Exists() || disk[c.Path] == c.After() {
			continue
		}
		found := transfer.InTheWay(dir, c.Path, deleted)
		if found != "" && !w.isSnapshot {
			return nil, transfer.NoRoomError(w.r, c.Path, found)
		}
		if found != "" {
			obstacles[min(found, c.Path)] = true // the outer of the two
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
	ref := rewoundRefs + environment.NewStamp()
	if err := keepState(ctx, w.r, ref, w.now, also...); err != nil {
		return err
	}
	text := fmt.Sprintf("rewind keeps what it replaces in %s at %s; `git restore --overlay --source=%[2]s PATH` brings files back", w.r.Dir, ref)
	if w.now.branch == "" && w.now.head != w.target.head {
		text += fmt.Sprintf(", and `git branch NAME %.12s` the commits of the detached HEAD", w.now.head)
	}
	if w.tip != "" && w.tip != w.target.head {
		text += fmt.Sprintf(", and `git branch NAME %.12s` the commits of %s", w.tip, shortBranch(w.branch))
	}
	w.tell(text)
	return nil
}

// droppedCommits returns the commits, other than HEAD, that may be on no ref after the rewind.
func (w *rewinder) droppedCommits(ctx context.Context) ([]string, error) {
	names := []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REBASE_HEAD"}
	if w.tip != "" && w.tip != w.target.head {
		names = append(names, w.tip)
	}
	listed, err := w.r.Line(ctx, slices.Concat([]string{"rev-list", "--no-walk", "--ignore-missing"}, names, []string{"--"})...)
	if err == nil && w.tip != "" && w.target.head == "" { // the branch is deleted, and its reflog with it
		var logged string
		logged, err = w.r.Line(ctx, "rev-list", "--walk-reflogs", w.branch, "--")
		listed += "\n" + logged
	}
	commits := slices.Compact(slices.Sorted(strings.FieldsSeq(listed)))
	return slices.DeleteFunc(commits, func(id string) bool { return id == w.now.head }), err
}
