package environment

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"hmz.local/sdk/plugin/failure"
)

// A Worktree is a detached git worktree to make.
type Worktree struct {
	Ref  string
	Dir  string   // absolute, or from the environment; "" is a new folder in the store
	Copy []string // what to take along from the environment, if it has it and Ref does not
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
		derived = e.At(path.Join(root, r.prefix), true)
		err = r.addWorktree(ctx, root, commit)
		if err == nil {
			err = e.takeAlong(ctx, wanted.Copy, derived.Dir)
		}
		if err == nil {
			err = e.At(root, true).markBase(ctx)
		}
		if err != nil && r.removeWorktree(context.WithoutCancel(ctx), root) == nil {
			_ = memo.Keep(nil) // the place is free again; the first error is the one to tell
		}
		return err
	})
	return derived, root, err
}

func (r *repository) addWorktree(ctx context.Context, root, commit string) error {
	// A fence can open only a folder that is there.
	if err := r.env.shell(ctx, `mkdir -p "$1"`, root); err != nil {
		return err
	}
	// Forced, so that git forgets a worktree whose folder was deleted by hand.
	return r.on(root).run(ctx, "worktree", "add", "--quiet", "--detach", "--force", "--force", "--", root, commit)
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

// takeAlong copies files into the folder to, through no link that leads out of
// either folder.
func (e *Environment) takeAlong(ctx context.Context, names []string, to string) error {
	if err := e.shell(ctx, `mkdir -p "$1"`, to); err != nil {
		return err
	}
	for _, name := range names {
		if !filepath.IsLocal(name) {
			return failure.New(failure.Denied, "copy: %q is not a relative path inside the environment", name)
		}
		name = path.Clean(name)
		here, errHere := e.has(e.Dir, name)
		there, errThere := e.has(to, name)
		if err := errors.Join(errHere, errThere); err != nil {
			return fmt.Errorf("copy: %w", err)
		}
		if here && !there {
			if err := e.shell(ctx, copyTree+`mkdir -p "${2%/*}"; copy "$1" "$2"`, path.Join(e.Dir, name), path.Join(to, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// RemoveWorktree deletes a worktree that was made from e, with all its work.
func (e *Environment) RemoveWorktree(ctx context.Context, root string) error {
	if !e.Exists(e.Dir) {
		return e.purge(ctx, root) // e was a clone, and git's record went with it
	}
	return e.inRepository(ctx, "remove a worktree of", func(r *repository) error { return r.removeWorktree(ctx, root) })
}

func (r *repository) removeWorktree(ctx context.Context, root string) error {
	// git itself refuses one that is half made, or half removed.
	if err := r.env.purge(ctx, root); err != nil {
		return err
	}
	if err := r.on(root).run(ctx, "worktree", "remove", "--force", "--force", "--", root); statusOf(err) == 0 {
		return err
	}
	return nil // git had no record of it
}
