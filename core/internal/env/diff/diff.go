// Package diff tells what has changed in an environment's files, and changes none of them.
package diff

import (
	"context"
	"slices"

	"strings"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/machine"
)

// Patch returns the changes as a patch. With no since, they are those since the
// environment was derived, or else since HEAD.
func Patch(ctx context.Context, e *environment.Environment, since string) (string, error) {
	patch := &machine.Excerpt{Head: environment.KeptOutput, Tail: environment.KeptOutput}
	err := git.With(ctx, e, "diff", func(r *git.Repo) error {
		before, after, err := r.Span(ctx, since)
		if err != nil {
			return err
		}
		return r.Stream(ctx, patch, "diff-tree", "--patch", "--find-renames", before, after, "--", git.OutsideHmzDir)
	})
	return patch.String(), err
}

// Origin is a mark for [Tracker.Since] that stands for the files of a clone or a worktree as it was made.
const Origin = git.BaseRef

// A Change is one path that [Patch] would show.
type Change struct {
	Path   string // from the environment
	Status string // A, D, M or T, as git has it
}

// List returns the paths that have changed, counted as [Patch] counts.
func List(ctx context.Context, e *environment.Environment, since string) (listed []Change, err error) {
	err = git.With(ctx, e, "list the changes of", func(r *git.Repo) error {
		changes, err := r.ChangesSince(ctx, since)
		for _, c := range changes {
			listed = append(listed, Change{r.Relative(c.Path), c.Status})
		}
		return err
	})
	return listed, err
}

// Fingerprint sums up the environment's files, less what git ignores. Writing
// the same content again, or only committing it, does not change the sum.
func Fingerprint(ctx context.Context, e *environment.Environment) (string, error) {
	names, err := unignored(ctx, e)
	if err != nil {
		return "", err
	}
	dir, err := e.Machine.OpenDir(e.Dir)
	if err != nil {
		return "", err
	}
	defer dir.Close()
	return dir.Sum(ctx, names)
}

// unignored returns git's list of files, or the whole folder where git has none.
func unignored(ctx context.Context, e *environment.Environment) ([]string, error) {
	names, err := git.In(e).List(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	if err != nil && environment.ExitStatus(err) == 0 {
		return nil, err
	}
	if len(names) == 0 {
		return []string{"."}, nil
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// keptPatch is how many bytes of a turn's patch are recorded: 4 MiB, less room for a note that it was cut.
const keptPatch = 4<<20 - 100

// A Tracker tells what changes in a repository's files between two moments. Its
// index and its objects lie in a folder of its own, so the repository gains nothing.
type Tracker struct{ env environment.Environment }

// trackerScript takes the tracker's folder, a pathspec, a tree or "", and the command that starts git. It prints
// the patch from that tree to the files, or without a tree the files' own tree. It passes over an unreadable file,
// which must not hide the changes to others.
const trackerScript = `
own=$1 spec=$2 since=$3; shift 3
if [ ! -e "$own/objects/info/alternates" ]; then
	found=$("$@" rev-parse --path-format=absolute --git-path index --git-path objects)
	mkdir -p "$own/objects/info"
	printf '%s\n' "$found" | { read -r index; read -r objects
		[ ! -e "$index" ] || cp -p "$index" "$own/index"
		printf '%s\n' "$objects" >"$own/objects/info/alternates"; }
fi
export GIT_INDEX_FILE="$own/index" GIT_OBJECT_DIRECTORY="$own/objects"
"$@" -c core.splitIndex=false -c core.compression=1 add --all --sparse --ignore-errors -- . "$spec" || [ $? = 1 ]
[ -n "$since" ] || exec "$@" write-tree
exec "$@" diff-index --cached --patch --find-renames --no-ext-diff --no-textconv "$since" -- . "$spec"`

// NewTracker returns a Tracker for e, which the caller closes. It returns nil for a folder of this machine that is
// plainly in no repository.
func NewTracker(ctx context.Context, e *environment.Environment) (*Tracker, error) {
	if e.Machine.IsLocal() && !git.MayBeRepository(e.Dir) {
		return nil, nil //nolint:nilnil // there is nothing to track, and that is no fault
	}
	t := &Tracker{*e}
	var err error
	t.env.TempDir, err = e.Machine.PrivateDir(ctx)
	return t, err
}

// Mark returns a name for the files as they are now, to give to [Tracker.Since].
func (t *Tracker) Mark(ctx context.Context) (mark string, err error) {
	tree, err := t.run(ctx, "")
	return strings.TrimSpace(tree), err
}

// Since returns the patch from a mark to the files as they are now. It cuts a long one short.
func (t *Tracker) Since(ctx context.Context, mark string) (patch string, err error) {
	return t.run(ctx, mark)
}

func (t *Tracker) run(ctx context.Context, since string) (string, error) {
	g := git.In(&t.env)
	output := &machine.Excerpt{Head: keptPatch}
	argv := slices.Concat([]string{"/bin/sh", "-ec", trackerScript, "sh", t.env.TempDir, git.OutsideHmzDir, since}, git.Quiet)
	err := g.RunCommand(ctx, machine.Command{Argv: argv, Dir: g.Dir, Env: g.Variables()}, output)
	return output.String(), err
}

// Close removes the tracker's folder.
func (t *Tracker) Close() error { return machine.RemoveAll(t.env.Machine, t.env.TempDir) }
