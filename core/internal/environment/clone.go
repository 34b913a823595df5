package environment

import (
	"context"
	"fmt"
	"os"
	"path"
	"strings"
)

// cloneScript copies $1 to $2, on its way to $5. If $1 is a worktree, $3 is its git
// folder and $4 the one that it shares with others; the copy gets a .git of its own.
const cloneScript = purge + copyTree + `
	purge "$5".part.*
	copy "$1/." "$2"
	[ -n "$3" ] || exit 0
	cd "$2"
	if [ -L .git ] || [ ! -d .git ]; then
		rm -f .git
		copy "$4/." .git
		if [ "$3" != "$4" ]; then
			(cd .git && rm -rf index logs/HEAD ./*_HEAD MERGE_* BISECT_* sequencer rebase-* refs/bisect refs/worktree config.worktree info/sparse-checkout)
			copy "$3/." .git
			rm -f .git/commondir .git/gitdir .git/locked
		fi
	fi
	rm -rf .git/worktrees .git/*.lock .git/index.hmz-snapshot.*
	find .git/refs -name '*.lock' -exec rm -f {} +`

// Clone copies e into the held folder at root, unless that is there. In a
// repository it copies the whole worktree, and returns e's place in the copy.
func (e *Environment) Clone(ctx context.Context, root string) (*Environment, error) {
	r, err := e.tree(ctx)
	if err != nil {
		return nil, e.cannot("clone", err)
	}
	if !e.Exists(root) {
		if err := r.clone(ctx, root); err != nil {
			return nil, e.cannot("clone", err)
		}
	}
	return e.At(path.Join(root, r.prefix), true), nil
}

// tree is what a copy of e takes: its repository, or with no git folder, e itself.
func (e *Environment) tree(ctx context.Context) (*repository, error) {
	r, err := e.repository(ctx)
	if isPlain(err) {
		return &repository{git: e.git()}, nil
	}
	return r, err
}

func (r *repository) clone(ctx context.Context, root string) error {
	e := r.env
	if strings.HasPrefix(root, strings.TrimSuffix(r.dir, "/")+"/") {
		return fmt.Errorf("the copy would lie inside it, at %s; set HUMANIZE_HOME to a folder outside %s", root, r.dir)
	}
	part := fmt.Sprintf("%s.part.%d", root, os.Getpid())
	err := r.copyTo(ctx, root, part)
	for _, name := range e.privateIn(r.dir) { // whose parents no agent could make links of
		if err == nil {
			err = e.purge(ctx, path.Join(part, name))
		}
	}
	if err == nil && r.gitDir != "" {
		err = e.At(part, true).detach(ctx)
	}
	if err == nil {
		err = e.shell(ctx, `
			[ -z "$3" ] || { rm -rf "$1/$4"; printf %s "$5" >"$1/$4"; }
			mv "$1" "$2"`, part, root, r.gitDir, originFile, e.Dir)
	}
	if err != nil {
		_ = e.Empty(context.WithoutCancel(ctx), root) // the first error is the one to tell
	}
	return err
}

func (r *repository) copyTo(ctx context.Context, root, part string) error {
	release, err := r.take(ctx, reading)
	if err != nil {
		return err
	}
	defer release()
	// cp fails on a file that vanishes under it, as an agent's index.lock may.
	for range 3 {
		if err = r.env.shell(ctx, cloneScript, r.dir, part, r.gitDir, r.commonDir, root); statusOf(err) == 0 {
			break
		}
	}
	return err
}

// detach drops the settings that tie a new copy to its original, and marks
// where the copy began.
func (e *Environment) detach(ctx context.Context) error {
	outside := e.outside() // inside, git would stumble over those very settings
	for _, file := range []string{"config", "config.worktree"} {
		for _, key := range []string{"core.worktree", "core.bare"} {
			const notSet = 5
			if err := outside.run(ctx, "config", "--file", path.Join(e.Dir, ".git", file), "--unset-all", key); err != nil && statusOf(err) != notSet {
				return err
			}
		}
	}
	return e.markBase(ctx)
}

func (e *Environment) markBase(ctx context.Context) error {
	r, err := e.repository(ctx)
	if err != nil {
		return err
	}
	tree, err := r.files(ctx, "")
	if err != nil {
		return err
	}
	return r.run(ctx, "update-ref", baseRef, tree)
}
