package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/env/environment"
	"hmz.local/sdk/plugin/failure"
)

// SharedRefs are the arguments for git rev-list that select the refs which outlast any one worktree.
var SharedRefs = []string{"--exclude=refs/worktree/*", "--exclude=refs/bisect/*", "--exclude=refs/rewritten/*", "--glob=refs/*"}

// The prefixes of the refs of branches, and of the snapshots that flows take.
const (
	BranchRefs   = "refs/heads/"
	SnapshotRefs = "refs/hmz/snapshots/"
)

// LookUp returns the object that name stands for, or "" if there is none.
func (r *Repo) LookUp(ctx context.Context, name string) (string, error) {
	id, err := r.Line(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", name)
	if environment.ExitStatus(err) == 1 {
		return "", nil
	}
	return id, err
}

// Base returns the tree that the environment's changes are counted from.
func (r *Repo) Base(ctx context.Context) (string, error) {
	name := "HEAD"
	if r.Env.Derived {
		name = BaseRef
	}
	if tree, err := r.treeOf(ctx, cmp.Or(r.looseID(name), name)); tree != "" || err != nil {
		return tree, err
	}
	return r.Line(ctx, "mktree")
}

// SetBase sets the tree that a copy's changes are counted from.
func (r *Repo) SetBase(ctx context.Context, tree string) error {
	if err := r.UnlockOwnRef(ctx, BaseRef); err != nil {
		return err
	}
	if err := r.Run(ctx, "update-ref", BaseRef, tree); err != nil {
		return err
	}
	if isFullID(tree) {
		remember(question{r.CommonDir, "tree", tree}, tree)
	}
	return nil
}

// CommitTree makes a commit under hmz's own name, and moves no ref. A parent that is "" is left out.
func (r *Repo) CommitTree(ctx context.Context, tree, message string, parents ...string) (string, error) {
	args := []string{"commit-tree", tree}
	for _, parent := range parents {
		if parent != "" {
			args = append(args, "-p", parent)
		}
	}
	return r.WithInput([]string{strings.TrimSuffix(message, "\n")}, "\n").Line(ctx, args...)
}

// Head returns the ref that HEAD points at, or "".
func (r *Repo) Head(ctx context.Context) (string, error) {
	ref, err := r.Line(ctx, "symbolic-ref", "--quiet", "HEAD")
	if environment.ExitStatus(err) == 1 {
		return "", nil
	}
	return ref, err
}

// A Tip is where a branch is now.
type Tip struct {
	Commit string
	IsOwn  bool // the worktree that was asked has the branch checked out
}

// Tip returns the tip of the branch that a run began on. It is an error if that branch has gone.
func (r *Repo) Tip(ctx context.Context, ref string) (tip Tip, err error) {
	if ref == "HEAD" {
		tip.IsOwn = true
		tip.Commit, err = r.LookUp(ctx, ref)
	} else {
		tip, err = r.branchTip(ctx, ref)
	}
	if err == nil && tip.Commit == "" {
		name := strings.TrimPrefix(ref, BranchRefs)
		return tip, failure.New(failure.NotFound, "the branch %s, which the run began on, is gone; make it again with git branch %[1]s", name)
	}
	return tip, err
}

// branchTip returns the zero Tip if there is no such branch.
func (r *Repo) branchTip(ctx context.Context, ref string) (Tip, error) {
	listing, err := r.Line(ctx, "for-each-ref", "--format=%(refname) %(objectname)%(HEAD)", "--", ref)
	for line := range strings.SplitSeq(listing, "\n") { // git also lists the refs that lie under ref
		if rest, found := strings.CutPrefix(line, ref+" "); found {
			return Tip{Commit: strings.TrimRight(rest, "* "), IsOwn: strings.HasSuffix(rest, "*")}, err
		}
	}
	return Tip{}, err
}

// CheckoutOf returns the worktree that has ref checked out, or nil. It prefers r itself.
func (r *Repo) CheckoutOf(ctx context.Context, ref string) (*Repo, error) {
	own, err := r.Head(ctx)
	if err != nil {
		return nil, err
	}
	if own == ref || ref == "HEAD" {
		return r, nil
	}
	dir, err := r.CheckedOutIn(ctx, ref)
	if dir == "" {
		return nil, err
	}
	return r.Sibling(ctx, dir)
}

// CheckedOutIn returns the folder of a worktree that has ref checked out, or "". It refuses a branch that is being rebased.
func (r *Repo) CheckedOutIn(ctx context.Context, ref string) (dir string, err error) {
	dirs, err := r.WorktreesOn(ctx, ref)
	for _, dir := range dirs {
		if r.Env.Exists(dir) {
			return dir, nil
		}
	}
	return "", err
}

// WorktreesOn returns the folders of all worktrees that have ref checked out, even those that are
// gone or that the fence hides. It refuses a branch that is being rebased, as a conflict.
func (r *Repo) WorktreesOn(ctx context.Context, ref string) (dirs []string, err error) {
	if err := r.checkNoRebase(ref); err != nil {
		return nil, err
	}
	lines, err := r.List(ctx, "worktree", "list", "--porcelain", "-z")
	if err != nil {
		return nil, err
	}
	dir := ""
	for _, line := range lines {
		if rest, found := strings.CutPrefix(line, "worktree "); found {
			dir = rest
		}
		if line == "branch "+ref {
			dirs = append(dirs, dir)
		}
	}
	return dirs, nil
}

// Contains reports whether commit is tip, or lies in its history.
func (r *Repo) Contains(ctx context.Context, tip, commit string) (bool, error) {
	err := r.Run(ctx, "merge-base", "--is-ancestor", commit, tip)
	if environment.ExitStatus(err) == 1 {
		return false, nil
	}
	return err == nil, err
}

// Sibling returns another worktree of r's repository.
func (r *Repo) Sibling(ctx context.Context, dir string) (*Repo, error) {
	other, err := Open(ctx, r.Env.Outside(dir))
	if err == nil && (other.CommonDir != r.CommonDir || other.Prefix != "") {
		err = errors.New("it is no worktree of this repository; run git worktree prune")
	}
	if err != nil {
		return nil, fmt.Errorf("the branch is checked out in %s, but %w", dir, err)
	}
	return other, nil
}

// checkNoRebase refuses a branch that some worktree is rebasing. That worktree's HEAD
// is detached, and the end of its rebase would drop a commit that landed meanwhile.
func (r *Repo) checkNoRebase(ref string) error {
	dir, err := r.Env.Machine.OpenDir(r.CommonDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	gitDirs := []string{"."}
	worktrees, _ := fs.ReadDir(dir, "worktrees") // there may be none
	for _, worktree := range worktrees {
		gitDirs = append(gitDirs, path.Join("worktrees", worktree.Name()))
	}
	for _, gitDir := range gitDirs {
		for _, state := range []string{"rebase-merge", "rebase-apply"} {
			name, _ := environment.ReadRegular(dir, path.Join(gitDir, state, "head-name"))
			if strings.TrimSpace(name) == ref {
				return failure.New(failure.Conflict, "a git rebase of %s is in progress; finish it, or run git rebase --abort", strings.TrimPrefix(ref, BranchRefs))
			}
		}
	}
	return nil
}

// lockPatience is how long hmz waits for one of git's locks. An editor's `git status` takes less.
var lockPatience = 5 * time.Second

// AwaitLocks waits until some lock files are gone. A relative name is from the git folder.
func (r *Repo) AwaitLocks(ctx context.Context, names ...string) error {
	deadline := time.Now().Add(lockPatience)
	for _, name := range names {
		if !path.IsAbs(name) {
			name = path.Join(r.GitDir, name)
		}
		for {
			held, _ := r.Env.Has(path.Dir(name), path.Base(name)) // its folder may be missing
			if !held {
				break
			}
			if time.Now().After(deadline) {
				return failure.New(failure.Conflict, "another git process holds %s; wait for it to end, or remove that file if none is running", name)
			}
			select {
			case <-time.After(50 * time.Millisecond):
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	}
	return nil
}

// RefLock returns the file that locks a ref.
func (r *Repo) RefLock(ref string) string {
	if ref == "HEAD" {
		return path.Join(r.GitDir, "HEAD.lock")
	}
	return path.Join(r.CommonDir, ref+".lock")
}

// UnlockRef removes the locks of a git that was killed while it moved ref to commit.
// hmz made that commit, so a lock that holds its id is no other program's. git locks
// HEAD too, with an empty file, if HEAD is on that ref.
func (r *Repo) UnlockRef(ctx context.Context, ref, commit string) error {
	return r.Script(ctx, `
		[ "$(cat "$1" 2>/dev/null)" = "$2" ] || exit 0
		[ "$(quiet_git symbolic-ref --quiet HEAD)" != "$3" ] || [ -s "$4" ] || rm -f "$4"
		rm -f "$1"`, r.RefLock(ref), commit, ref, r.RefLock("HEAD"))
}

// UnlockOwnRef removes the lock on a ref under refs/worktree/hmz. Only hmz writes those,
// one git at a time, so a lock there is what a killed git left.
func (r *Repo) UnlockOwnRef(ctx context.Context, ref string) error {
	return r.RemoveLeftovers(ctx, ref+".lock")
}

// RemoveLeftovers removes some files of the git folder, such as the locks of a killed git. They are seldom
// there, so on this machine it looks first. The removal itself is fenced, since an agent may have made a link on the way.
func (r *Repo) RemoveLeftovers(ctx context.Context, names ...string) error {
	var found []string
	for _, name := range names {
		if !r.Env.Machine.IsLocal() || r.mayHave(name) {
			found = append(found, path.Join(r.GitDir, name))
		}
	}
	if len(found) == 0 {
		return nil
	}
	return r.Shell(ctx, `rm -f "$@"`, found...)
}

// mayHave reports false only if the git folder surely lacks a file.
func (r *Repo) mayHave(name string) bool {
	isThere, err := r.Env.Has(r.GitDir, name)
	return isThere || err != nil
}

// DetachAt detaches the HEAD of a copy that no process is using at a commit, given by its full ID. Any lock there
// was left by a killed git, and it removes those.
func (r *Repo) DetachAt(ctx context.Context, commit string) error {
	if err := r.RemoveLeftovers(ctx, "index.lock", "HEAD.lock", "ORIG_HEAD.lock"); err != nil {
		return err
	}
	if r.looseID("HEAD") == commit {
		return nil
	}
	return r.Run(ctx, "update-ref", "-m", "hmz", "--no-deref", "HEAD", commit)
}

// looseID returns the ID in the file of one of the worktree's own refs. It returns "" if git must be asked, as for
// a symbolic ref, or in a repository that keeps its refs in a table.
func (r *Repo) looseID(ref string) string {
	if !r.Env.Machine.IsLocal() {
		return "" // reading a file there takes more round trips than git does
	}
	dir, err := r.Env.Machine.OpenDir(r.GitDir)
	if err != nil {
		return ""
	}
	defer dir.Close()
	if !IsRegular(dir, ref) {
		return ""
	}
	text, _ := environment.ReadRegular(dir, ref) // it is "" after a failure
	if id := strings.TrimSuffix(text, "\n"); isFullID(id) {
		return id
	}
	return ""
}

// IsRegular reports whether name is a file, and no link.
func IsRegular(dir fs.ReadLinkFS, name string) bool {
	info, err := dir.Lstat(name)
	return err == nil && info.Mode().IsRegular()
}

// SyncObjects flushes to the disk the loose objects that the commits or trees in tops have, and that the commit or
// tree known lacks. known may be "". By default git syncs no object, ref or index, but what the journal calls done
// must outlast a power cut.
func (r *Repo) SyncObjects(ctx context.Context, known string, tops ...string) error {
	if known != "" {
		tops = append(slices.Clip(tops), "^"+known)
	}
	ids, err := r.WithInput(tops, "\n").Line(ctx, "rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--stdin")
	if err != nil {
		return err
	}
	var names []string
	for id := range strings.FieldsSeq(ids) {
		names = append(names, LooseObject(id))
	}
	return r.Env.Sync(r.CommonDir, names...)
}

// LooseObject returns the path of an unpacked object in a git folder.
func LooseObject(id string) string { return path.Join("objects", id[:2], id[2:]) }

// SyncState flushes the index, HEAD and a ref to the disk. ref may be "".
func (r *Repo) SyncState(ref string) error {
	if err := r.Env.Sync(r.GitDir, "index", "HEAD"); err != nil {
		return err
	}
	return r.Env.Sync(r.CommonDir, ref)
}

// MoveRef runs git update-ref, and flushes the result to the disk.
func (r *Repo) MoveRef(ctx context.Context, reason, ref string, newAndOld ...string) error {
	if err := r.Run(ctx, append([]string{"-c", "core.fsync=reference", "update-ref", "-m", reason, ref}, newAndOld...)...); err != nil {
		return err
	}
	return r.SyncState(ref)
}
