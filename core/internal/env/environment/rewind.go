package environment

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"hmz.local/sdk/plugin/failure"
)

// A rewindPlan is what outlives a crash. A rewind that was cut off begins again from the
// files as they are then, so that it also sets aside what the user has done in between.
type rewindPlan struct {
	Target string `json:"files"` // the commit
	// Before are the files that the first try found. No try deletes any other, since
	// the rules by which git ignored those may have been rewound already.
	Before string `json:"before"`
	Token  string `json:"token,omitempty"` // of the latest transfer
}

// A rewinder carries out one rewind.
type rewinder struct {
	r    *repository
	plan rewindPlan
	tell func(string)

	now, target state
	isSnapshot  bool
	branch      string // that HEAD ends on, or ""
	tip         string // of that branch, before the rewind
}

// Rewind restores a snapshot, or checks out any other commit. It moves no branch but the
// snapshot's. It first sets aside all that it replaces, and tells how to get that back.
func (e *Environment) Rewind(ctx context.Context, ref string, memo Memo, tell func(string)) error {
	return e.inRepository(ctx, "rewind", func(r *repository) error {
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
		changes, err := r.changes(ctx, w.now.files, w.target.files)
		if err != nil {
			return err
		}
		if err := r.awaitLocks(ctx, "index.lock", "HEAD.lock", r.refLock(cmp.Or(w.branch, "HEAD"))); err != nil {
			return err
		}
		ctx := context.WithoutCancel(ctx) // half a rewind is of no use to anyone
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

// begin reads both states, and journals the plan.
func (w *rewinder) begin(ctx context.Context, ref string, memo Memo) (err error) {
	if !memo.Recall(&w.plan) {
		w.plan.Target, err = w.r.commit(ctx, ref)
	} else if w.plan.Token != "" {
		err = w.transfer("", "").tidy(ctx)
	}
	if err != nil {
		return err
	}
	if w.target, w.isSnapshot, err = w.r.stateAt(ctx, w.plan.Target); err != nil {
		return err
	}
	if w.now, err = w.r.currentState(ctx); err != nil {
		return err
	}
	if err := w.r.syncObjects(ctx, w.headTree(), w.now.files); err != nil {
		return err
	}
	w.plan.Before, w.plan.Token = cmp.Or(w.plan.Before, w.now.files), randomHex(6)
	return memo.Keep(w.plan)
}

func (w *rewinder) headTree() string {
	if w.now.head == "" {
		return ""
	}
	return w.now.head + "^{tree}"
}

func (w *rewinder) transfer(from, to string) *transfer {
	plan := &transferPlan{Token: w.plan.Token, From: from, To: to}
	return &transfer{r: w.r, plan: plan, modes: w.target.modes, tell: w.tell, save: func() error { return nil }}
}

// chooseBranch leaves HEAD detached, unless the snapshot's branch is this worktree's to take
// or the current branch is at the target already.
func (w *rewinder) chooseBranch(ctx context.Context) (err error) {
	wanted, sameCheckout := w.target.branch, w.target.checkout == w.now.checkout
	switch {
	case wanted != "" && (wanted == w.now.branch || sameCheckout && !w.isTaken(ctx, wanted)):
		w.branch = wanted
	case w.now.head == w.target.head && (wanted != "" || !sameCheckout):
		w.branch = w.now.branch
	case w.target.head == "":
		return failure.New(failure.Conflict, "the snapshot is from before the first commit, and its branch is not this worktree's; nothing was changed, so rewind where it was taken")
	}
	if w.branch != "" {
		w.tip, err = w.r.lookUp(ctx, w.branch)
	}
	return err
}

// isTaken reports whether another worktree has the branch, or may have.
func (w *rewinder) isTaken(ctx context.Context, branch string) bool {
	const rebasesScript = `cat "$1"/rebase-*/head-name 2>/dev/null | grep -qxF -e "$2"`
	if w.r.shell(ctx, rebasesScript, w.r.gitDir, branch) == nil {
		return false // this worktree is rebasing it, and the rewind abandons that
	}
	other, err := w.r.checkoutOf(ctx, branch)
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

// spareIgnored takes out of the current state the files that are not to be deleted: .env must
// not go because its line in .gitignore went missing for a while.
func (w *rewinder) spareIgnored(ctx context.Context) error {
	changes, err := w.r.changes(ctx, w.now.files, w.target.files)
	if err != nil {
		return err
	}
	changes = slices.DeleteFunc(changes, func(c change) bool { return c.status != "D" })
	if len(changes) == 0 {
		return nil
	}
	kept, err := w.ignoredLater(ctx)
	if err != nil {
		return err
	}
	since, err := w.r.changes(ctx, w.plan.Before, w.now.files)
	if err != nil {
		return err
	}
	for _, c := range since {
		kept[c.path] = kept[c.path] || c.status == "A"
	}
	spared := map[string]entry{}
	for _, c := range changes {
		if kept[c.path] && path.Base(c.path) != ".gitignore" {
			spared[c.path] = entry{}
		}
	}
	w.now.files, err = w.r.amended(ctx, w.now.files, spared)
	return err
}

func (w *rewinder) ignoredLater(ctx context.Context) (map[string]bool, error) {
	names, err := w.r.list(ctx, "ls-tree", "-r", "-z", "--name-only", w.target.files)
	if err != nil {
		return nil, err
	}
	rules := slices.DeleteFunc(names, func(name string) bool { return path.Base(name) != ".gitignore" })
	folder := path.Join(w.r.gitDir, "index.hmz-"+w.plan.Token+".rules") // a name that a transfer tidies away
	var listed strings.Builder
	if err := w.r.fed(rules, "\x00").scriptTo(ctx, &listed, ignoredLaterScript, folder, w.now.files, w.target.files, w.r.gitDir); err != nil {
		return nil, err
	}
	ignored := map[string]bool{}
	for name := range strings.SplitSeq(listed.String(), "\x00") {
		ignored[name] = true
	}
	return ignored, nil
}

// amended returns tree with some entries replaced.
func (r *repository) amended(ctx context.Context, tree string, entries map[string]entry) (result string, err error) {
	if len(entries) == 0 {
		return tree, nil
	}
	err = r.withIndex(ctx, func(g git) error {
		result, err = g.treeWith(ctx, tree, entries)
		return err
	})
	return result, err
}

// rewindFiles writes no file that a sparse checkout leaves out.
func (w *rewinder) rewindFiles(ctx context.Context, changes []change) error {
	if len(changes) == 0 {
		return nil
	}
	var names []string
	for _, c := range changes {
		names = append(names, c.path)
	}
	present, err := w.r.present(names)
	if err != nil {
		return err
	}
	absent := map[string]entry{}
	for _, c := range changes {
		if _, isThere := present[c.path]; !isThere && c.before().asFile().exists() {
			absent[c.path] = c.after()
		}
	}
	from, err := w.r.amended(ctx, w.now.files, absent)
	if err != nil {
		return err
	}
	return w.transfer(from, w.target.files).carryOut(ctx, pass{})
}

// tellOfNested names the repositories inside that are not as the target has them. Their files and commits are their own.
func (w *rewinder) tellOfNested(changes []change) {
	var names []string
	for _, c := range changes {
		if c.oldMode == nestedMode && !c.after().asFile().exists() {
			names = append(names, w.r.relative(c.path))
		}
	}
	if len(names) > 0 {
		w.tell(fmt.Sprintf("rewind leaves the nested repositories %s as they are; use git inside them to take them back", some(names)))
	}
}

// quitScript abandons what git was in the middle of. A stash that it had made goes to the list of stashes.
const quitScript = `
	quiet_git merge --quit
	quiet_git cherry-pick --quit
	if [ -e "$1/rebase-apply/applying" ]; then quiet_git am --quit
	elif [ -d "$1/rebase-apply" ] || [ -d "$1/rebase-merge" ]; then quiet_git rebase --quit
	fi`

func (w *rewinder) rewindIndex(ctx context.Context) error {
	marked, err := w.r.marks(ctx)
	if err != nil {
		return err
	}
	// With -i, git does not refuse a file that it was told not to watch, and that has changed.
	if err := w.r.run(ctx, "-c", "core.fsync=index", "read-tree", "--reset", "-i", w.target.index); err != nil {
		return err
	}
	if err := w.r.mark(ctx, marked); err != nil {
		return err
	}
	return w.r.script(ctx, quitScript, w.r.gitDir)
}

// rewindHead moves the branch only from the commit that was set aside.
func (w *rewinder) rewindHead(ctx context.Context) (err error) {
	const reason = "hmz rewind"
	switch {
	case w.branch == "":
		err = w.r.run(ctx, "update-ref", "--no-deref", "-m", reason, "HEAD", w.target.head)
	case w.tip == w.target.head:
	case w.target.head == "":
		err = w.r.run(ctx, "update-ref", "-d", w.branch, w.tip)
	default:
		err = w.r.moveRef(ctx, reason, w.branch, w.target.head, w.tip)
	}
	if err == nil && w.branch != "" && w.branch != w.now.branch {
		err = w.r.run(ctx, "symbolic-ref", "-m", reason, "HEAD", w.branch)
	}
	if err != nil {
		return err
	}
	if w.now.branch != "" && w.now.branch != w.branch {
		where := fmt.Sprintf("detached at %.12s", w.target.head)
		if w.branch != "" {
			where = "on " + shortBranch(w.branch) + " again"
		}
		w.tell(fmt.Sprintf("rewind moves no branch but its snapshot's, so %s stays as it was, and %s is %s", shortBranch(w.now.branch), w.r.dir, where))
	}
	return w.r.syncState(w.branch)
}

func shortBranch(ref string) string { return strings.TrimPrefix(ref, "refs/heads/") }
