package copies

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/fsutil/tree"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/overlay"
)

// An Order asks for a copy to be filled and recorded. Its names are from the top of the source.
type Order struct {
	Store  string
	Source string // the top of what is copied
	Root   string // of the copy
	Prefix string // the subfolder that the copy is made for, or ""
	// Into is the folder to fill, which is Root or will be renamed to it.
	Into string
	// Fenced says that the copy's commands will run in a fence.
	Fenced bool

	// Whole takes all of the source. Filled takes nothing, since Into has it all, and Source need not be on this machine.
	Whole, Filled bool
	// Ignored is what git ignores in the source. Unless the copy is Bare, it is all taken along.
	Ignored []string
	Bare    bool
	// Untracked are the source's untracked folders. One that holds installed dependencies counts as ignored.
	Untracked []string
	// Wanted is really copied, ignored or not, unless the copy has it already.
	Wanted []string
	// Private stays behind.
	Private []string

	Git Git
}

// Furnished is the answer to an [Order].
type Furnished struct {
	// TookUntracked says that something of Wanted came along that git does not ignore.
	TookUntracked bool
}

// Furnish carries out an order. Without a keeper the copy gets no layers, and is not mounted.
func Furnish(ctx context.Context, order Order, keeper *overlay.Keeper) (Furnished, error) {
	j := &job{Order: order, record: Record{Root: fence.Resolved(order.Root), Side: SideOf(order.Store, order.Root), Original: order.Source}}
	if err := tree.Purge(j.record.Side); err != nil {
		return Furnished{}, err
	}
	if err := os.MkdirAll(j.record.Side, 0o700); err != nil {
		return Furnished{}, err
	}
	if err := j.inherit(ctx); err != nil {
		return Furnished{}, err
	}
	j.record.IsHome = holdsAny(j.record.Original, os.Getenv("HOME"), "/usr")
	coverable := !j.record.IsHome && !holdsAny(j.record.Original, order.Store, os.TempDir())
	j.record.Mounted = order.Fenced && keeper != nil && fence.Probe().Namespaces && coverable
	into, err := os.OpenRoot(order.Into)
	if err != nil {
		return Furnished{}, err
	}
	defer into.Close()
	if order.Filled {
		j.findInstalls(into)
		j.carried = slices.Sorted(maps.Keys(NamesOf(j.Ignored)))
		err = j.ignoreInstalls(into)
	} else {
		err = j.fill(ctx, into, keeper)
	}
	if err != nil {
		return Furnished{}, err
	}
	j.record.Shared = j.sharedFolders(into)
	if err := j.relocate(ctx, into); err != nil {
		return Furnished{}, err
	}
	if err := j.record.prepareGit(ctx, order.Git, into); err != nil {
		return Furnished{}, err
	}
	if err := j.record.preparePython(); err != nil {
		return Furnished{}, err
	}
	if err := j.record.saveCarried(j.carried); err != nil {
		return Furnished{}, err
	}
	return j.furnished, j.record.save()
}

// holdsAny reports whether one of the paths lies in dir.
func holdsAny(dir string, paths ...string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return path != "" && fence.Within(fence.Resolved(path), dir) })
}

// A job is one order as it is carried out.
type job struct {
	Order
	record    Record
	inherited []string // the source's own layers
	installs  []string // the untracked folders that count as ignored
	carried   []string
	furnished Furnished
}

// inherit has the copy of a copy stand for the same original, with the same layers.
func (j *job) inherit(ctx context.Context) error {
	if j.Filled {
		return nil
	}
	parent, err := Find(j.Store, j.Source)
	if parent == nil {
		return err
	}
	j.record.Original = Move(j.Source, parent.Root, parent.Original)
	from := func(names []string) (inside []string) {
		for _, name := range names {
			if rest, isInside := strings.CutPrefix(filepath.Join(parent.Root, name), j.Source+"/"); isInside {
				inside = append(inside, rest)
			}
		}
		return inside
	}
	if slices.ContainsFunc(parent.Layered, func(name string) bool { return fence.Within(j.Source, filepath.Join(parent.Root, name)) }) {
		_, err = Change{Detach: true}.Apply(ctx, parent.Side) // only a fence sees all of such a source
		return err
	}
	carried, err := ReadCarried(os.DirFS(parent.Side))
	// They stay ignored files, whatever an agent has done to .gitignore.
	j.Ignored = slices.Concat(j.Ignored, from(carried))
	j.inherited = from(parent.Layered)
	if j.Whole {
		j.Git.Repositories = append(j.Git.Repositories, from(parent.Repositories)...)
	}
	return err
}

// relocate has the ignored files name the folder in which commands will find them.
func (j *job) relocate(ctx context.Context, into *os.Root) error {
	r := &j.record
	r.Relocated = !r.Mounted
	if r.IsHome {
		return nil // a path in the home is seldom one of the project's
	}
	return newRelocator(into, r.Shown(r.Root), j.Source, r.Original).all(ctx, j.carried)
}
