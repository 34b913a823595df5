package workcopy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/copies"
	"hmz.local/core/internal/machine/fence"
)

// OriginFile lies in a clone, and names the folder that it was made from.
const OriginFile = ".git/hmz-origin"

// copyTree defines a shell function that shares blocks where cp and the disk can.
const copyTree = `copy() {
	if cp --reflink=auto --version >/dev/null 2>&1; then cp -a --reflink=auto "$@"; else cp -a "$@"; fi
}
`

// gatherGit defines two shell functions, to be run at the top of a copy. gather gives the copy a .git folder of
// its own, made from a worktree's git folder and the common one. forget_work drops the state of one checkout, such
// as its index and any merge.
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

// Clone copies e to root, unless a copy is there already. In a repository it copies the whole worktree, and the
// result lies in the same subfolder as e does.
func Clone(ctx context.Context, e *environment.Environment, root string) (*environment.Environment, error) {
	r, err := git.OpenOrPlain(ctx, e, git.Open)
	if err != nil {
		return nil, e.Cannot("clone", err)
	}
	if !e.Exists(root) {
		err = cloneTo(ctx, r, root)
	} else if !e.Exists(copies.SideOf(e.Store, root)) {
		err = adopt(ctx, e.At(root, true), shownTop(r))
	}
	if err != nil {
		return nil, e.Cannot("clone", err)
	}
	return e.In(root, path.Join(root, r.Prefix)), nil
}

// shownTop returns the top of the repository as agents see it.
func shownTop(r *git.Repo) string { return r.Env.At(r.Dir, false).Shown() }

// adopt records that the finished copy e stands for the folder original.
func adopt(ctx context.Context, e *environment.Environment, original string) error {
	r, err := git.OpenOrPlain(ctx, e, git.Open)
	if err != nil {
		return err
	}
	found, err := takeInventory(ctx, r, "")
	if err != nil {
		return err
	}
	order := newOrder(r, found, e.Dir)
	order.Source = original
	order.Filled = true
	_, err = e.Machine.FillCopy(ctx, order)
	return err
}

// cloneTo makes a copy under another name and then renames it, so that half of one is never used.
func cloneTo(ctx context.Context, r *git.Repo, root string) error {
	e := r.Env
	if strings.HasPrefix(root, strings.TrimSuffix(r.Dir, "/")+"/") {
		return fmt.Errorf("the copy would lie inside it, at %s; set HUMANIZE_HOME to a folder outside %s", root, r.Dir)
	}
	part := fmt.Sprintf("%s.part.%d", root, os.Getpid())
	err := copyTo(ctx, r, root, part)
	if err == nil && r.GitDir != "" {
		err = detach(ctx, e.At(part, true), e)
	}
	if err == nil {
		err = e.Shell(ctx, `
			[ -z "$3" ] || { rm -rf "$1/$4"; printf %s "$5" >"$1/$4"; }
			mv "$1" "$2"`, part, root, r.GitDir, OriginFile, e.Dir)
	}
	if err != nil {
		_ = Empty(context.WithoutCancel(ctx), e, root) // the first error is the one to tell
	}
	return err
}

// copyTo copies r's files and git folder to part, which will be renamed to root.
func copyTo(ctx context.Context, r *git.Repo, root, part string) error {
	e := r.Env
	release, err := r.Lock(ctx, git.Reading)
	if err != nil {
		return err
	}
	defer release()
	found, err := takeInventory(ctx, r, "")
	if err != nil {
		return err
	}
	if err := e.Shell(ctx, environment.PurgeFunction+`purge "$1".part.*; mkdir "$2"`, root, part); err != nil {
		return err
	}
	order := newOrder(r, found, root)
	order.Into = part
	order.Whole = true
	order.Private = append(order.Private, ".git/worktrees")
	// The submodules of a linked worktree keep their git folders outside it.
	var outside []submodule
	for _, sub := range found.submodules {
		if !fence.Within(sub.source.CommonDir, r.Dir) {
			outside = append(outside, sub)
			order.Git.Repositories = append(order.Git.Repositories, sub.name)
		}
	}
	if _, err := e.Machine.FillCopy(ctx, order); err != nil || r.GitDir == "" {
		return err
	}
	// cp fails on a file that vanishes under it, as an agent's index.lock may.
	for range 3 {
		err = e.Shell(ctx, copyTree+gatherGit+`cd "$3"; gather "$1" "$2"`, r.GitDir, r.CommonDir, part)
		if environment.ExitStatus(err) == 0 {
			break
		}
		_ = e.Purge(ctx, path.Join(part, ".git")) // if this fails, so does the next try
	}
	if err != nil {
		return err
	}
	_, err = embed(ctx, r, outside, part, false)
	return err
}

// detach drops the settings that tie a new copy to its source, and marks
// where the copy began.
func detach(ctx context.Context, e, source *environment.Environment) error {
	// git runs outside the copy, since inside it would obey the settings that are to go.
	if err := git.Outside(e).Script(ctx, dropWorktreeSettings, e.Dir); err != nil {
		return err
	}
	if !source.Derived { // in a copy, a large file that is not ignored yet is an agent's work
		if err := ignoreLarge(ctx, e); err != nil {
			return err
		}
	}
	// The index has the inodes of the source's files. Until it is refreshed, each git command reads every file.
	if err := git.In(e).Run(ctx, "update-index", "-q", "--unmerged", "--refresh"); err != nil {
		return err
	}
	return markBase(ctx, e)
}

// patternEscaper makes a path match only itself in a file of ignore rules.
var patternEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, ` `, `\ `)

// ignoreLarge makes git ignore the user's large untracked files in a new clone. They are there to be read, but no
// tree takes them, and so no apply can replace or delete the user's.
func ignoreLarge(ctx context.Context, e *environment.Environment) error {
	const rulesFile = ".git/info/exclude"
	r, err := git.Open(ctx, e)
	if err != nil {
		return err
	}
	names, err := r.LargeUntracked(ctx)
	names = slices.DeleteFunc(names, func(name string) bool { return strings.ContainsAny(name, "\r\n") }) // no rule can name it
	if len(names) == 0 || err != nil {
		return err
	}
	dir, err := e.Machine.OpenDir(e.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	_, err = dir.Lstat(rulesFile)
	var rules string
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case environment.IsFile(dir, rulesFile) && git.IsRegular(dir, rulesFile):
		if rules, err = environment.ReadRegular(dir, rulesFile); err != nil {
			return err
		}
	default:
		return nil // a link may lead to a file of the project's, so git stores the large files after all
	}
	for _, name := range names {
		rules += "\n/" + patternEscaper.Replace(name)
	}
	if e.Fencer != nil {
		e.Fencer.Tell(machine.Notice{Text: fmt.Sprintf("clones have %s, but git ignores such large untracked files there, so no change to them is applied; use git add on any that is to be worked on", git.QuoteNames(names))})
	}
	return dir.WriteFile(rulesFile, []byte(rules+"\n"))
}

// dropWorktreeSettings unsets the settings that would send the repository in $1 to another folder's files. git
// exits with 5 for a key that is not set.
const dropWorktreeSettings = `
	for file in "$1/.git/config" "$1/.git/config.worktree"; do
		[ -f "$file" ] || continue
		for key in core.worktree core.bare; do
			quiet_git -C / config --file "$file" --unset-all "$key" || [ $? = 5 ]
		done
	done
`

// markBase records the files of a new copy as the tree that its changes are counted from.
func markBase(ctx context.Context, e *environment.Environment) error {
	r, err := git.Open(ctx, e)
	if err != nil {
		return err
	}
	r.Uncompressed = r.GitDir == r.CommonDir // a clone's objects go with it
	tree, err := r.FilesTree(ctx, "")
	if err != nil {
		return err
	}
	return r.SetBase(ctx, tree)
}

// Instance copies source to e's machine, as a clone with that id. Files at the paths in keep stay behind. It
// returns the environment for source's folder in the copy, and the copy's root.
func Instance(ctx context.Context, e *environment.Environment, source *environment.Environment, id string, keep []string) (_ *environment.Environment, root string, err error) {
	sparing := *source
	sparing.Hidden = func() []string { return slices.Concat(source.Private(), keep) }
	r, err := git.OpenOrPlain(ctx, &sparing, git.Open)
	if err != nil {
		return nil, "", source.Cannot("copy", err)
	}
	root = InstancePath(e, id)
	err = e.Shell(ctx, environment.PurgeFunction+`umask 077; purge "$1" "$2"; mkdir -p "$1"`, root, copies.SideOf(e.Store, root))
	if err == nil {
		err = sendTo(ctx, r, e.At(root, true), id)
	}
	if err == nil && r.GitDir != "" {
		err = detach(ctx, e.At(root, true), source)
	}
	if err == nil {
		err = adopt(ctx, e.At(root, true), shownTop(r))
	}
	return e.In(root, path.Join(root, r.Prefix)), root, source.Cannot("copy", err)
}

// sendTo copies r, with its git folder, to target's folder on another machine.
func sendTo(ctx context.Context, r *git.Repo, target *environment.Environment, id string) error {
	e := r.Env
	from := r.Dir
	if fence.Within(e.Store, from) {
		return fmt.Errorf("it holds hmz's home, and so your keys; work in a folder below %s", from)
	}
	if r.GitDir != "" && r.CommonDir != path.Join(r.Dir, ".git") { // the git folder lies elsewhere, so send a clone, which has its own
		from = e.StorePath(environment.Clones, id+"-outbound")
		defer func() { _ = Empty(context.WithoutCancel(ctx), e, from) }() // the next try empties it first
		if err := e.Shell(ctx, environment.PurgeFunction+`umask 077; mkdir -p "${1%/*}"; purge "$1"`, from); err != nil {
			return err
		}
		if err := cloneTo(ctx, r, from); err != nil {
			return err
		}
	}
	release, err := r.Lock(ctx, git.Reading)
	if err != nil {
		return err
	}
	defer release()
	skipped := append(e.PrivateIn(r.Dir), ".git/worktrees", ".git/index.lock")
	_, err = e.At(from, true).CopyTo(ctx, target, bundle.Choice{Names: []string{"."}, Skip: skipped, AnyLink: true})
	return err
}

// InstancePath returns where the instance with that id lies.
func InstancePath(e *environment.Environment, id string) string {
	return path.Join(e.Store, environment.Instances, environment.FolderName(id))
}
