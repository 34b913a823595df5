package workcopy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/machine/copies"
	"hmz.local/sdk/plugin/failure"
)

// A WorktreeSpec describes a git worktree to make. Its HEAD will be detached.
type WorktreeSpec struct {
	Ref  string
	Dir  string   // absolute, or from the environment; "" is a new folder in the store
	Copy []string // paths to copy from the environment, if it has them and Ref does not
	Bare bool     // copy no ignored file but those in Copy
	// SparesRefs keeps agents from changing the branches, the tags and the stash that it shares.
	SparesRefs bool
}

// Worktree makes a worktree of e's repository. It returns the environment for e's folder in it, and its root.
func Worktree(ctx context.Context, e *environment.Environment, wanted WorktreeSpec, memo environment.Memo) (derived *environment.Environment, root string, err error) {
	err = git.With(ctx, e, "make a worktree of", func(r *git.Repo) error {
		commit, err := r.ResolveCommit(ctx, wanted.Ref)
		if err != nil {
			return err
		}
		var begun []byte
		if memo.Recall(&begun) && len(begun) > 0 {
			root = string(begun)
			err = removeWorktree(ctx, r, root)
		} else {
			root, err = chooseRoot(ctx, e, wanted)
			if err == nil {
				err = memo.Keep([]byte(root))
			}
		}
		if err != nil {
			return err
		}
		made, err := makeWorktree(ctx, r, wanted, root, commit)
		if err == nil {
			root = made
			derived = e.In(root, path.Join(root, r.Prefix))
		}
		if err != nil && removeWorktree(context.WithoutCancel(ctx), r, root) == nil {
			_ = memo.Keep(nil) // nothing is left for a resume to remove; the first error is the one to report
		}
		return err
	})
	return derived, root, err
}

// Remake makes a worktree at wanted.Dir, which lies in the store, of the commit wanted.Ref. It
// first removes what a killed run may have left there.
func Remake(ctx context.Context, e *environment.Environment, wanted WorktreeSpec) error {
	return git.With(ctx, e, "make a worktree of", func(r *git.Repo) error {
		if err := removeWorktree(ctx, r, wanted.Dir); err != nil {
			return err
		}
		_, err := makeWorktree(ctx, r, wanted, wanted.Dir, wanted.Ref)
		if err != nil {
			_ = removeWorktree(context.WithoutCancel(ctx), r, wanted.Dir) // the first error is the one to report
		}
		return err
	})
}

// chooseRoot returns where a new worktree is to lie. It refuses a folder that exists.
func chooseRoot(ctx context.Context, e *environment.Environment, wanted WorktreeSpec) (string, error) {
	if wanted.Dir == "" {
		name := environment.Slug(wanted.Ref, 40)
		if wanted.Ref == "HEAD" {
			name = "head"
		}
		folder := e.StoreFolder(environment.Worktrees)
		return path.Join(folder, name+"-"+environment.RandomHex(4)), makePrivate(ctx, e, folder)
	}
	if strings.HasPrefix(wanted.Dir, "~") {
		return "", fmt.Errorf("dir = %q: ~ is not expanded; give the whole path", wanted.Dir)
	}
	root := path.Clean(wanted.Dir)
	if !path.IsAbs(root) {
		root = path.Join(e.Dir, root)
	}
	err := e.Shell(ctx, `[ ! -e "$1" ] && [ ! -L "$1" ]`, root)
	if environment.ExitStatus(err) != 0 {
		err = fmt.Errorf("%s is already there; choose another dir, or leave it out", root)
	}
	return root, err
}

// makeWorktree checks a commit out at root, and copies the ignored files in. It returns root with links resolved.
func makeWorktree(ctx context.Context, r *git.Repo, wanted WorktreeSpec, root, commit string) (string, error) {
	e := r.Env
	names, err := wantedNames(r, wanted.Copy)
	if err != nil {
		return "", err
	}
	root, err = makeFolder(ctx, e, root) // a fence can open only a folder that is there
	if err != nil {
		return "", err
	}
	var found inventory
	var steps errgroup.Group
	steps.Go(func() (err error) {
		found, err = takeInventory(ctx, r, commit)
		return err
	})
	steps.Go(func() error { return r.ForWorktree(root).Script(ctx, addWorktreeScript, root, commit, git.BaseRef) })
	if err := steps.Wait(); err != nil {
		return "", err
	}
	order := newOrder(r, found, root)
	order.Bare = wanted.Bare
	order.Wanted = names
	order.Git.CommonDir = r.CommonDir
	order.Git.SparesRefs = wanted.SparesRefs
	order.Git.Repositories, err = embed(ctx, r, found.submodules, root, true)
	if err != nil {
		return "", err
	}
	filled, err := e.Machine.FillCopy(ctx, order)
	if err != nil {
		return "", err
	}
	if r.Prefix != "" {
		_, err = e.At(root, true).Subdir(r.Prefix) // the commit may lack that folder
	}
	if err == nil && filled.TookUntracked {
		err = markBase(ctx, e.At(root, true))
	}
	return root, err
}

// makeFolder is [environment.Environment.MakeFolder], which needs no process on this machine.
func makeFolder(ctx context.Context, e *environment.Environment, dir string) (string, error) {
	if !e.Machine.IsLocal() {
		return e.MakeFolder(ctx, dir)
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// addWorktreeScript checks out the commit $2 at $1, and keeps its tree at the ref $3.
// It is forced, so that git forgets a worktree whose folder was deleted by hand. An LFS
// file that cannot be had stays a pointer, as it is in the user's checkout. A large tree is written by several processes.
const addWorktreeScript = `
	export GIT_LFS_SKIP_DOWNLOAD_ERRORS=1
	quiet_git -c checkout.workers=4 -c checkout.thresholdForParallelism=1000 worktree add --quiet --detach --force --force -- "$1" "$2"
	quiet_git -C "$1" update-ref "$3" "$2^{tree}"`

// wantedNames checks the paths of a flow's copy=, and returns them as from the top of the repository.
func wantedNames(r *git.Repo, listed []string) (names []string, err error) {
	for _, name := range listed {
		if !filepath.IsLocal(name) {
			return nil, failure.New(failure.Denied, "copy: %q is not a relative path inside the environment", name)
		}
		if _, err := r.Env.Has(r.Env.Dir, path.Clean(name)); err != nil {
			return nil, fmt.Errorf("copy: %w", err)
		}
		names = append(names, path.Join(r.Prefix, name))
	}
	return names, nil
}

// RemoveWorktree deletes a worktree that was made from e, with all its work.
func RemoveWorktree(ctx context.Context, e *environment.Environment, root string) error {
	release, err := git.LockWorktree(ctx, root) // or a step could take half of its files for the work
	if err != nil {
		return err
	}
	defer release()
	if !e.Exists(e.Dir) {
		return e.Purge(ctx, root, copies.SideOf(e.Store, root)) // e was a clone, and git's record went with it
	}
	const verb = "remove a worktree of"
	if path.Dir(root) != e.StoreFolder(environment.Worktrees) { // it may lie among the files that a landing guards
		return git.With(ctx, e, verb, func(r *git.Repo) error { return removeWorktree(ctx, r, root) })
	}
	// The files go before the repository is locked, since that takes seconds in a large tree.
	if err := e.Purge(ctx, root, copies.SideOf(e.Store, root)); err != nil {
		return e.Cannot(verb, err)
	}
	return git.With(ctx, e, verb, func(r *git.Repo) error { return forgetWorktree(ctx, r, root) })
}

func removeWorktree(ctx context.Context, r *git.Repo, root string) error {
	if err := r.Env.Purge(ctx, root, copies.SideOf(r.Env.Store, root)); err != nil {
		return err
	}
	return forgetWorktree(ctx, r, root)
}

// forgetWorktree removes git's record of a worktree. Its folder must be gone, since git refuses one that is half
// made or half removed.
func forgetWorktree(ctx context.Context, r *git.Repo, root string) error {
	if removeRecord(r, root) {
		return nil
	}
	if err := r.ForWorktree(root).Run(ctx, "worktree", "remove", "--force", "--force", "--", root); environment.ExitStatus(err) == 0 {
		return err
	}
	return nil // git had no record of it
}

// removeRecord deletes git's record of the worktree at root, as git worktree remove does. It reports false if
// the record is not where git usually puts it. Then git must seek it, which takes a new fence.
func removeRecord(r *git.Repo, root string) bool {
	common, err := r.Env.Machine.OpenDir(r.CommonDir)
	if err != nil {
		return false
	}
	defer common.Close()
	record := path.Join("worktrees", path.Base(root))
	if !environment.IsFile(common, record+"/gitdir") { // there is no link on the way
		return false
	}
	pointer, _ := environment.ReadRegular(common, record+"/gitdir") // it is "" after a failure
	return pointer == root+"/.git\n" && common.RemoveAll(record) == nil
}

// RepairWorktrees links those of the worktrees at roots that belong to e's repository
// with it again, after either has moved on this machine. `git worktree repair` would
// do that too, but it also writes wherever the git folder's other records point, and
// an agent may have changed those.
func RepairWorktrees(ctx context.Context, e *environment.Environment, roots []string) error {
	if len(roots) == 0 {
		return nil
	}
	r, err := git.OpenInert(ctx, e)
	if git.IsNoRepository(err) {
		return nil
	}
	if err != nil {
		return err
	}
	common, err := os.OpenRoot(r.CommonDir)
	if err != nil {
		return err
	}
	defer common.Close()
	for _, root := range roots {
		if err := relink(common, root); err != nil && !errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("cannot repair the worktree %s: %w; run `git worktree repair` in %s", root, err, e.Dir)
		}
	}
	return nil
}

// relink rewrites the two files by which a worktree and its git folder name each other.
func relink(common *os.Root, root string) error {
	worktree, err := os.OpenRoot(root)
	if err != nil {
		return err
	}
	defer worktree.Close()
	pointer, err := worktree.ReadFile(".git")
	if err != nil {
		return err
	}
	record := filepath.Join("worktrees", filepath.Base(strings.TrimSpace(string(pointer))))
	recorded, err := common.ReadFile(filepath.Join(record, "gitdir"))
	if err != nil {
		return err
	}
	if filepath.Base(filepath.Dir(string(recorded))) != filepath.Base(root) {
		return nil // it is a worktree of another repository
	}
	if err := worktree.WriteFile(".git", []byte("gitdir: "+filepath.Join(common.Name(), record)+"\n"), 0o666); err != nil {
		return err
	}
	return common.WriteFile(filepath.Join(record, "gitdir"), []byte(filepath.Join(root, ".git")+"\n"), 0o666)
}
