// Package workcopy makes and removes the copies that a flow works in: clones, git worktrees,
// scratch folders, and instances on other machines. docs/reference/tools.md describes them for users.
//
// An ignored file that came along is the user's, so no diff, snapshot or landing takes it, even if the agent empties
// .gitignore or adds it by force. A new file in an ignored folder counts as work once git no longer ignores it.
// A trusted command runs outside the fence, where nothing is mounted. So before one runs in a copy, the copy's
// large folders are really copied and its paths rewritten, as on a machine without namespaces.
package workcopy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"

	"strings"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/copies"
	"hmz.local/sdk/plugin/failure"
)

// Hold locks the clone or scratch folder at root against other runs, until the result is closed. Clone, Scratch,
// Empty, SetAside and Destroy need that lock.
func Hold(ctx context.Context, e *environment.Environment, root string) (io.Closer, error) {
	if err := makePrivate(ctx, e, path.Dir(root)); err != nil {
		return nil, err
	}
	dir, err := e.Machine.OpenDir(path.Dir(root))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	lock, err := dir.Lock(path.Base(root) + ".lock")
	if errors.Is(err, machine.ErrLocked) {
		return nil, failure.New(failure.Contended, "another run is using %s; wait for it to end, or use another id", root)
	}
	return lock, err
}

// makePrivate makes a folder of the store that only the user can enter, unless it is there.
func makePrivate(ctx context.Context, e *environment.Environment, dir string) error {
	if e.Exists(dir) {
		return nil
	}
	return e.Shell(ctx, `umask 077; mkdir -p "$1"`, dir)
}

// Empty deletes the folder at root, and what a killed run left beside it. It renames the folder first, so that a
// half-deleted one is never taken for a whole.
func Empty(ctx context.Context, e *environment.Environment, root string) error {
	return e.Shell(ctx, environment.PurgeFunction+`
		purge "$1".part.*
		[ ! -e "$1" ] || mv "$1" "$2"
		purge "$2" "$3"`, root, fmt.Sprintf("%s.part.gone.%d", root, os.Getpid()), copies.SideOf(e.Store, root))
}

// SetAside renames the folder at root, and returns its new path.
func SetAside(ctx context.Context, e *environment.Environment, root, label string) (string, error) {
	aside := root + ".before-" + label
	return aside, e.Shell(ctx, `mv "$1" "$2"`, root, aside)
}

// Destroy deletes the folder at root, and its lock file.
func Destroy(ctx context.Context, e *environment.Environment, root string) error {
	err := Empty(ctx, e, root)
	if err == nil {
		err = e.Shell(ctx, `rm -f "$1.lock"`, root)
	}
	if err != nil {
		return fmt.Errorf("cannot remove %s: %w", root, err)
	}
	return nil
}

// Scratch makes a scratch folder at root, unless it is there.
func Scratch(ctx context.Context, e *environment.Environment, root string) (*environment.Environment, error) {
	return e.At(root, true), e.Cannot("make a scratch folder for", e.Shell(ctx, `mkdir -p "$1"`, root))
}

// ErrNoCopy refuses an operation that would be unsafe in the user's own folder.
var ErrNoCopy = errors.New("it is no clone() or worktree()")

// Baseline sets the tree that a copy's changes are counted from, and returns it. That is the files as they are
// now, or else to, which an earlier call returned.
func Baseline(ctx context.Context, e *environment.Environment, to string) (tree string, err error) {
	err = git.WithOwn(ctx, e, "set the baseline of", func(r *git.Repo) error {
		if !e.Derived {
			return ErrNoCopy
		}
		var old string
		if to == "" {
			old, tree, err = r.Span(ctx, "")
		} else {
			tree, err = r.LookUp(ctx, to+"^{tree}")
		}
		if err != nil {
			return err
		}
		if tree == "" {
			return fmt.Errorf("%.200q is nothing that baseline() returned", to)
		}
		if tree == old {
			return nil
		}
		return r.SetBase(ctx, tree)
	})
	return tree, err
}

// Restore takes some paths of a copy back to its baseline. It passes over a path that
// has not changed, so it can be repeated.
func Restore(ctx context.Context, e *environment.Environment, paths []string) error {
	return git.WithOwn(ctx, e, "restore files in", func(r *git.Repo) error {
		if !e.Derived {
			return ErrNoCopy
		}
		base, now, err := r.Span(ctx, "")
		if err != nil {
			return err
		}
		changes, err := r.Changes(ctx, now, base)
		if err != nil {
			return err
		}
		wanted := map[string]bool{}
		for _, name := range paths {
			wanted[path.Join(r.Prefix, name)] = true
		}
		changes = slices.DeleteFunc(changes, func(c git.Change) bool { return !wanted[c.Path] })
		return restorePaths(ctx, r, now, base, git.Paths(changes))
	})
}

// restorePaths takes paths from how they are in the tree before to how they are in the tree after, whatever is on
// disk. It touches no other file, so it can be repeated.
func restorePaths(ctx context.Context, r *git.Repo, before, after string, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	// Drop each path that lies under another. git restores it with that one, and would fail on a/b once a file a is back.
	named := map[string]bool{}
	for _, name := range paths {
		named[name] = true
	}
	paths = slices.DeleteFunc(slices.Clone(paths), func(name string) bool {
		for name = path.Dir(name); name != "." && !named[name]; {
			name = path.Dir(name)
		}
		return name != "."
	})
	return r.WithIndex(ctx, func(g git.Runner) error {
		if err := g.Run(ctx, "read-tree", before); err != nil {
			return err
		}
		return g.WritingFiles().WithInput(paths, "\x00").Run(ctx, "--literal-pathspecs", "restore", "--quiet", "--worktree", "--source="+after,
			"--pathspec-from-file=-", "--pathspec-file-nul")
	})
}

// CommittedRef names the commit that [CommitAll] last made in a clone.
const CommittedRef = "refs/worktree/hmz/committed"

// commitAllScript moves HEAD on to the commit $2, with no change to any file, and empties the stash.
const commitAllScript = `
	rm -rf "$1/index.lock" "$1/HEAD.lock" "$1/ORIG_HEAD.lock" "$1/rebase-merge" "$1/rebase-apply" "$1/sequencer"
	[ -z "$2" ] || quiet_git reset --quiet --mixed "$2" --
	[ -z "$2" ] || quiet_git update-ref ` + CommittedRef + ` "$2" || true
	quiet_git update-ref -d refs/stash`

// CommitAll commits all that is uncommitted in a clone, and empties the clone's stash. An agent
// who tidies up with git then cannot take the user's work away. It reports whether it made a commit.
func CommitAll(ctx context.Context, e *environment.Environment, message string) (committed bool, err error) {
	err = git.With(ctx, e, "commit all the files of", func(r *git.Repo) error {
		if !e.Derived || r.CommonDir != path.Join(r.Dir, ".git") {
			return errors.New("it is no clone()")
		}
		head, err := r.LookUp(ctx, "HEAD")
		if err != nil {
			return err
		}
		before, err := r.LookUp(ctx, "HEAD^{tree}")
		if err != nil {
			return err
		}
		tree, err := r.FilesTree(ctx, "")
		if err != nil {
			return err
		}
		var commit string
		committed = tree != before
		if committed {
			if commit, err = r.CommitTree(ctx, tree, message, head); err != nil {
				return err
			}
		}
		return r.WritingFiles().Script(ctx, commitAllScript, r.GitDir, commit)
	})
	return committed, err
}

// packScript writes an archive of those of some paths that exist.
const packScript = `
	for name; do
		shift
		if [ -e "$name" ] || [ -L "$name" ]; then set -- "$@" "$name"; fi
	done
	exec tar -cf - -T /dev/null "$@"`

// unpackScript replaces some paths with the archive on its input. It ignores a failure of rm, since a folder that
// is a mount point can only be emptied.
const unpackScript = `rm -rf "$@" 2>/dev/null; tar -xof -`

// Borrow replaces some files and folders of a copy with those of source, ignored or not.
// One that source lacks is removed.
func Borrow(ctx context.Context, e *environment.Environment, source *environment.Environment, paths []string) error {
	if !e.Derived {
		return e.Cannot("bring files into", ErrNoCopy)
	}
	const atOnce = 200 // well within any limit on a command's length
	for chunk := range slices.Chunk(paths, atOnce) {
		var names []string
		for _, name := range chunk {
			inside := strings.HasPrefix(path.Join(e.Dir, name), e.Root+"/")
			if path.IsAbs(name) || !inside {
				return e.Cannot("bring files into", errors.New(git.QuoteNames([]string{name})+" is not a relative path inside it"))
			}
			names = append(names, strings.TrimPrefix(path.Join(e.Dir, name), e.Root+"/"))
		}
		if err := receive(ctx, e, source, names); err != nil {
			return e.Cannot("bring files into", err)
		}
	}
	return nil
}

// receive copies paths from source to e through tar. The paths are from the top of both copies.
func receive(ctx context.Context, e, source *environment.Environment, names []string) error {
	for i, name := range names {
		names[i] = "./" + name
	}
	from, to := source.At(source.Root, false), e.At(e.Root, false)
	return environment.Pipe(
		func(archive io.Writer) error { return pack(ctx, from, names, to.Shown(), archive) },
		func(archive io.Reader) error {
			return git.RunAsCommand(ctx, to, append([]string{"/bin/sh", "-c", unpackScript, "sh"}, names...), archive, io.Discard)
		})
}

// pack writes an archive of some paths, for a copy whose commands see it at the folder to. It rewrites
// the mentions of e's folder, or a virtualenv would import e's code in the other copy.
func pack(ctx context.Context, e *environment.Environment, names []string, to string, out io.Writer) error {
	write := func(archive io.Writer) error {
		return git.RunAsCommand(ctx, e, append([]string{"/bin/sh", "-c", packScript, "sh"}, names...), nil, archive)
	}
	if e.Shown() == to {
		return write(out)
	}
	return environment.Pipe(write, func(archive io.Reader) error {
		if err := copies.RelocateArchive(out, archive, e.Shown(), to); err != nil {
			return err
		}
		_, err := io.Copy(io.Discard, archive) // tar pads its output
		return err
	})
}
