package environment

import (
	"context"
	"slices"
	"strings"

	"hmz.local/core/internal/machine"
)

// keptPatch is how much of a turn's patch is recorded, less room to say that it was cut.
const keptPatch = 4<<20 - 100

// A Tracker tells what changes in a repository's files between two moments. Its
// index and its objects lie in a folder of its own, so the repository gains nothing.
type Tracker struct{ env Environment }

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

// Track returns nil for a folder of this machine that is plainly in no repository.
func (e *Environment) Track(ctx context.Context) (*Tracker, error) {
	if _, isFar := e.Machine.(machine.Remote); !isFar && !belowGit(e.Dir) {
		return nil, nil //nolint:nilnil // there is nothing to track, and that is no fault
	}
	t := &Tracker{*e}
	var err error
	t.env.scratch, err = e.Machine.PrivateDir(ctx)
	return t, err
}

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
	g, output := t.env.git(), &machine.Excerpt{Head: keptPatch}
	argv := slices.Concat([]string{"/bin/sh", "-ec", trackerScript, "sh", t.env.scratch, notSpared, since}, quietGit)
	err := g.tool(ctx, machine.Command{Argv: argv, Dir: g.dir, Env: g.variables()}, output)
	return output.String(), err
}

// Close removes the tracker's folder.
func (t *Tracker) Close() error { return machine.RemoveAll(t.env.Machine, t.env.scratch) }
