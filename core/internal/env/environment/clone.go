package environment

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"hmz.local/core/internal/machine/copies"
	"hmz.local/core/internal/machine/fence"
)

// gatherGit defines two shell functions for the top of a copy. gather gives it a .git of its own, from
// a git folder and the one that this shares with others. forget_work drops what one checkout was doing.
const gatherGit = `
forget_work() {
	(cd .git && rm -rf index logs/HEAD ./*_HEAD MERGE_* BISECT_* sequencer rebase-* refs/bisect refs/worktree config.worktree info/sparse-checkout)
}
gather() {
	if [ -L .git ] || [ ! -d .git ]; then
		rm -f .git
		copy "$2/." .git
		if [ "$1" != "$2" ]; then
			forget_work
			copy "$1/." .git
			rm -rf .git/commondir .git/gitdir .git/locked .git/modules
		fi
	fi
	rm -rf .git/worktrees .git/*.lock .git/index.hmz-snapshot.*
	find .git/refs -name '*.lock' -exec rm -f {} +
}
`

// Clone copies e into the held folder at root, unless that is there. In a
// repository it copies the whole worktree, and returns e's place in the copy.
func (e *Environment) Clone(ctx context.Context, root string) (*Environment, error) {
	r, err := e.tree(ctx)
	if err != nil {
		return nil, e.cannot("clone", err)
	}
	if !e.Exists(root) {
		err = r.clone(ctx, root)
	} else if !e.Exists(copies.SideOf(e.Store, root)) {
		err = e.At(root, true).adopt(ctx, r.shownTop())
	}
	if err != nil {
		return nil, e.cannot("clone", err)
	}
	return e.In(root, path.Join(root, r.prefix)), nil
}

// shownTop returns the top of the repository as agents see it.
func (r *repository) shownTop() string { return r.env.At(r.dir, false).Shown() }

// adopt has e, which is a whole copy already, stand for the folder original.
func (e *Environment) adopt(ctx context.Context, original string) error {
	r, err := e.tree(ctx)
	if err != nil {
		return err
	}
	found, err := r.inventory(ctx, "")
	if err != nil {
		return err
	}
	order := r.order(found, e.Dir)
	order.Source, order.Filled = original, true
	_, err = e.Machine.Furnish(ctx, order)
	return err
}

// tree is what a copy of e takes: its repository, or with no git folder, e itself.
func (e *Environment) tree(ctx context.Context) (*repository, error) {
	r, err := e.repository(ctx)
	if isPlain(err) {
		return &repository{git: e.git()}, nil
	}
	return r, err
}

// clone makes the copy under another name, so that half of one is never used.
func (r *repository) clone(ctx context.Context, root string) error {
	e := r.env
	if strings.HasPrefix(root, strings.TrimSuffix(r.dir, "/")+"/") {
		return fmt.Errorf("the copy would lie inside it, at %s; set HUMANIZE_HOME to a folder outside %s", root, r.dir)
	}
	part := fmt.Sprintf("%s.part.%d", root, os.Getpid())
	err := r.copyTo(ctx, root, part)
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
	e := r.env
	release, err := r.take(ctx, reading)
	if err != nil {
		return err
	}
	defer release()
	found, err := r.inventory(ctx, "")
	if err != nil {
		return err
	}
	if err := e.shell(ctx, purge+`purge "$1".part.*; mkdir "$2"`, root, part); err != nil {
		return err
	}
	order := r.order(found, root)
	order.Into, order.Whole = part, true
	order.Private = append(order.Private, ".git/worktrees")
	// The submodules of a linked worktree keep their git folders outside it.
	var outside []submodule
	for _, sub := range found.submodules {
		if !fence.Within(sub.source.commonDir, r.dir) {
			outside = append(outside, sub)
			order.Git.Repositories = append(order.Git.Repositories, sub.name)
		}
	}
	if _, err := e.Machine.Furnish(ctx, order); err != nil || r.gitDir == "" {
		return err
	}
	// cp fails on a file that vanishes under it, as an agent's index.lock may.
	for range 3 {
		err = e.shell(ctx, copyTree+gatherGit+`cd "$3"; gather "$1" "$2"`, r.gitDir, r.commonDir, part)
		if statusOf(err) == 0 {
			break
		}
		_ = e.purge(ctx, path.Join(part, ".git")) // the next try fails on what stays
	}
	if err != nil {
		return err
	}
	_, err = r.embed(ctx, outside, part, false)
	return err
}

// detach drops the settings that tie a new copy to its original, and marks
// where the copy began.
func (e *Environment) detach(ctx context.Context) error {
	// From outside, since inside git would stumble over those very settings.
	if err := e.outside().script(ctx, dropWorktreeSettings, e.Dir); err != nil {
		return err
	}
	// A copied file keeps its size and time, which spares git the reading of it.
	quick := *e
	quick.Vars = append(slices.Clip(e.Vars), `GIT_CONFIG_PARAMETERS='core.checkStat=minimal' 'core.trustCtime=false'`)
	return quick.markBase(ctx)
}

// dropWorktreeSettings has the git folder in $1 take that folder for its files. git exits with 5 for a key that is not set.
const dropWorktreeSettings = `
	for file in "$1/.git/config" "$1/.git/config.worktree"; do
		[ -f "$file" ] || continue
		for key in core.worktree core.bare; do
			quiet_git -C / config --file "$file" --unset-all "$key" || [ $? = 5 ]
		done
	done
`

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
