package diff

import (
	"context"
	"slices"
	"strings"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/machine"
)

// keptPatch is how much of a turn's patch is recorded, less room to say that it was cut.
const keptPatch = 4<<20 - 100

// A Tracker tells what changes in a repository's files between two moments. Its
// index and its objects lie in a folder of its own, so the repository gains nothing.
type Tracker struct{ env environment.Environment }

// trackerScript takes the folder, a pathspec, the tree to compare with or "", and git's command.
// An unreadable file must not hide the others' changes.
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

// Mark notes the files as they are now.
func (t *Tracker) Mark(ctx context.Context) (mark string, err error) {
	tree, err := t.run(ctx, "")
	return strings.TrimSpace(tree), err
}

// Since returns the start of the patch from a mark to now.
func (t *Tracker) Since(ctx context.Context, mark string) (patch string, err error) {
	return t.run(ctx, mark)
}

func (t *Tracker) run(ctx context.Context, since string) (string, error) {
	g, output := git.In(&t.env), &machine.Excerpt{Head: keptPatch}
	argv := slices.Concat([]string{"/bin/sh", "-ec", trackerScript, "sh", t.env.TempDir, git.NotSpared, since}, git.Quiet)
	err := g.RunCommand(ctx, machine.Command{Argv: argv, Dir: g.Dir, Env: g.Variables()}, output)
	return output.String(), err
}

// Close removes the tracker's folder.
func (t *Tracker) Close() error { return machine.RemoveAll(t.env.Machine, t.env.TempDir) }

// NewTracker returns nil for a folder of this machine that is plainly in no repository.
func NewTracker(ctx context.Context, e *environment.Environment) (*Tracker, error) {
	if _, isFar := e.Machine.(machine.Remote); !isFar && !git.MayBeRepository(e.Dir) {
		return nil, nil //nolint:nilnil // there is nothing to track, and that is no fault
	}
	t := &Tracker{*e}
	var err error
	t.env.TempDir, err = e.Machine.PrivateDir(ctx)
	return t, err
}
