package environment

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"hmz.local/core/internal/machine/copies"
	"hmz.local/sdk/plugin/failure"
)

// A Worktree is a detached git worktree to make.
type Worktree struct {
	Ref  string
	Dir  string   // absolute, or from the environment; "" is a new folder in the store
	Copy []string // what to take along from the environment, if it has it and Ref does not
	Bare bool     // it takes no other ignored file
	// SparesRefs keeps agents from changing the branches, the tags and the stash that it shares.
	SparesRefs bool
}

// Worktree returns e's place in a new worktree, and that worktree's root.
func (e *Environment) Worktree(ctx context.Context, wanted Worktree, memo Memo) (derived *Environment, root string, err error) {
	err = e.inRepository(ctx, "make a worktree of", func(r *repository) error {
		commit, err := r.commit(ctx, wanted.Ref)
		if err != nil {
			return err
		}
		var begun []byte
		if memo.Recall(&begun) && len(begun) > 0 {
			root = string(begun)
			err = r.removeWorktree(ctx, root)
		} else if root, err = e.placeWorktree(ctx, wanted); err == nil {
			err = memo.Keep([]byte(root))
		}
		if err != nil {
			return err
		}
		made, err := r.makeWorktree(ctx, wanted, root, commit)
		if err == nil {
			root = made
			derived = e.In(root, path.Join(root, r.prefix))
		}
		if err != nil && r.removeWorktree(context.WithoutCancel(ctx), root) == nil {
			_ = memo.Keep(nil) // the place is free again; the first error is the one to tell
		}
		return err
	})
	return derived, root, err
}

// makeWorktree checks a commit out at root, and furnishes it. It returns root, after links.
func (r *repository) makeWorktree(ctx context.Context, wanted Worktree, root, commit string) (string, error) {
	e := r.env
	names, err := r.wantedNames(wanted.Copy)
	if err != nil {
		return "", err
	}
	root, err = e.makeFolder(ctx, root) // a fence can open only a folder that is there
	if err != nil {
		return "", err
	}
	var found inventory
	var steps errgroup.Group
	steps.Go(func() (err error) {
		found, err = r.inventory(ctx, commit)
		return err
	})
	steps.Go(func() error { return r.on(root).script(ctx, addWorktreeScript, root, commit, baseRef) })
	if err := steps.Wait(); err != nil {
		return "", err
	}
	order := r.order(found, root)
	order.Bare, order.Wanted = wanted.Bare, names
	order.Git.CommonDir, order.Git.SparesRefs = r.commonDir, wanted.SparesRefs
	order.Git.Repositories, err = r.embed(ctx, found.submodules, root, true)
	if err != nil {
		return "", err
	}
	furnished, err := e.Machine.Furnish(ctx, order)
	if err != nil {
		return "", err
	}
	if r.prefix != "" {
		_, err = e.At(root, true).Subdir(r.prefix) // the commit may lack that folder
	}
	if err == nil && furnished.TookUntracked {
		err = e.At(root, true).markBase(ctx)
	}
	return root, err
}

// addWorktreeScript checks out the commit $2 at $1, and keeps its tree at the ref $3.
// It is forced, so that git forgets a worktree whose folder was deleted by hand. An LFS
// file that cannot be had stays a pointer, as it is in the user's checkout.
const addWorktreeScript = `
	export GIT_LFS_SKIP_DOWNLOAD_ERRORS=1
	quiet_git worktree add --quiet --detach --force --force -- "$1" "$2"
	quiet_git -C "$1" update-ref "$3" "$2^{tree}"`

// wantedNames checks what copy= lists, and returns it as from the top of the repository.
func (r *repository) wantedNames(listed []string) (names []string, err error) {
	for _, name := range listed {
		if !filepath.IsLocal(name) {
			return nil, failure.New(failure.Denied, "copy: %q is not a relative path inside the environment", name)
		}
		if _, err := r.env.has(r.env.Dir, path.Clean(name)); err != nil {
			return nil, fmt.Errorf("copy: %w", err)
		}
		names = append(names, path.Join(r.prefix, name))
	}
	return names, nil
}

// on returns g with leave to make or remove the worktree at root.
func (g git) on(root string) git {
	g.needs.Worktree = root
	return g
}

func (e *Environment) placeWorktree(ctx context.Context, wanted Worktree) (string, error) {
	if wanted.Dir == "" {
		name := slug(wanted.Ref, 40)
		if wanted.Ref == "HEAD" {
			name = "head"
		}
		return path.Join(e.folder(Worktrees), name+"-"+randomHex(4)), e.shell(ctx, `umask 077; mkdir -p "$1"`, e.folder(Worktrees))
	}
	if strings.HasPrefix(wanted.Dir, "~") {
		return "", fmt.Errorf("dir = %q: ~ is not expanded; give the whole path", wanted.Dir)
	}
	root := path.Clean(wanted.Dir)
	if !path.IsAbs(root) {
		root = path.Join(e.Dir, root)
	}
	err := e.shell(ctx, `[ ! -e "$1" ] && [ ! -L "$1" ]`, root)
	if statusOf(err) != 0 {
		err = fmt.Errorf("%s is already there; choose another dir, or leave it out", root)
	}
	return root, err
}

// RemoveWorktree deletes a worktree that was made from e, with all its work.
func (e *Environment) RemoveWorktree(ctx context.Context, root string) error {
	if !e.Exists(e.Dir) {
		return e.purge(ctx, root, copies.SideOf(e.Store, root)) // e was a clone, and git's record went with it
	}
	return e.inRepository(ctx, "remove a worktree of", func(r *repository) error { return r.removeWorktree(ctx, root) })
}

func (r *repository) removeWorktree(ctx context.Context, root string) error {
	// git itself refuses one that is half made, or half removed.
	if err := r.env.purge(ctx, root, copies.SideOf(r.env.Store, root)); err != nil {
		return err
	}
	if err := r.on(root).run(ctx, "worktree", "remove", "--force", "--force", "--", root); statusOf(err) == 0 {
		return err
	}
	return nil // git had no record of it
}
