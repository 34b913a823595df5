package copies

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"hmz.local/core/internal/fsutil/tree"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/overlay"
)

// An Order asks for a copy to be filled and recorded. The names in it are relative to Source.
type Order struct {
	Store  string
	Source string // the top of what is copied
	Root   string // the top of the copy
	Prefix string // the subfolder that the copy is made for, or ""
	// Into is the folder to fill, which is Root or will be renamed to it.
	Into string
	// Fenced says that the copy's commands will run in a fence.
	Fenced bool

	// Whole copies all of the source. Filled copies nothing, because Into is complete already; Source may
	// then be on another machine.
	Whole, Filled bool
	// Ignored is what git ignores in the source. Unless the copy is Bare, it is all taken along.
	Ignored []string
	Bare    bool
	// Untracked are the source's untracked folders. One that holds installed dependencies counts as ignored.
	Untracked []string
	// Wanted is really copied, ignored or not, unless the copy has it already.
	Wanted []string
	// Private is never copied.
	Private []string

	Git Git
}

// A Result is the answer to an [Order].
type Result struct {
	// TookUntracked says that a wanted file was copied which git neither tracks nor ignores.
	TookUntracked bool
}

// Fill carries out an order. Without a keeper the copy gets no layers, and is not mounted.
func Fill(ctx context.Context, order Order, keeper *overlay.Keeper) (Result, error) {
	j := &job{Order: order, record: Record{Root: fence.Resolved(order.Root), Side: SideOf(order.Store, order.Root), Original: order.Source}}
	if err := tree.Purge(j.record.Side); err != nil {
		return Result{}, err
	}
	if err := os.MkdirAll(j.record.Side, 0o700); err != nil {
		return Result{}, err
	}
	if err := j.inherit(ctx); err != nil {
		return Result{}, err
	}
	j.record.IsHome = holdsAny(j.record.Original, os.Getenv("HOME"), "/usr")
	coverable := !j.record.IsHome && !holdsAny(j.record.Original, order.Store, os.TempDir())
	j.record.Mounted = order.Fenced && keeper != nil && fence.Probe().Namespaces && coverable
	into, err := os.OpenRoot(order.Into)
	if err != nil {
		return Result{}, err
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
		return Result{}, err
	}
	j.record.Shared = j.sharedFolders(into)
	if err := j.relocate(ctx, into); err != nil {
		return Result{}, err
	}
	if err := j.record.prepareGit(ctx, order.Git, into); err != nil {
		return Result{}, err
	}
	if err := j.record.preparePython(); err != nil {
		return Result{}, err
	}
	if err := j.record.saveCarried(j.carried); err != nil {
		return Result{}, err
	}
	return j.result, j.record.save()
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
	result    Result
}

// inherit makes a copy of a copy have the same original, and the same layers.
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
		_, err = Change{Detach: true}.Apply(ctx, parent.Side) // the source lies inside a layer, so outside a fence some of its files would be missing
		return err
	}
	carried, err := ReadCarried(os.DirFS(parent.Side))
	// What the parent took as ignored stays ignored, whatever an agent has done to .gitignore.
	j.Ignored = slices.Concat(j.Ignored, from(carried))
	j.inherited = from(parent.Layered)
	if j.Whole {
		j.Git.Repositories = append(j.Git.Repositories, from(parent.Repositories)...)
	}
	return err
}

// relocate changes the paths in the ignored files to the folder in which commands will see the copy.
func (j *job) relocate(ctx context.Context, into *os.Root) error {
	r := &j.record
	r.Relocated = !r.Mounted
	if r.IsHome {
		return nil // most paths under the home are not the project's, and must not be changed
	}
	return newRelocator(into, r.Shown(r.Root), j.Source, r.Original).all(ctx, j.carried)
}

// fill copies the source's files into the copy.
func (j *job) fill(ctx context.Context, into *os.Root, keeper *overlay.Keeper) error {
	source, err := os.OpenRoot(j.Source)
	if err != nil {
		return err
	}
	defer source.Close()
	j.findInstalls(source)
	ignored := NamesOf(j.Ignored)
	wanted := slices.DeleteFunc(slices.Clone(j.Wanted), func(name string) bool { return has(into, name) || !has(source, name) })
	plain := newCopier(ctx, source, into)
	if j.Whole {
		plain.skip = j.leftBehind()
		maps.Copy(plain.skip, ignored)
		if err := errors.Join(plain.fill(pair{".", source, into}), plain.wait()); err != nil {
			return err
		}
	}
	if err := j.carry(ctx, source, into, j.toCarry(ignored, NamesOf(wanted)), NamesOf(wanted)); err != nil {
		return err
	}
	if err := j.ignoreInstalls(into); err != nil {
		return err
	}
	if err := j.settleLayers(ctx, into, keeper, NamesOf(wanted)); err != nil {
		return err
	}
	if err := j.takeUntracked(ctx, source, into, wanted); err != nil {
		return err
	}
	return plain.seal()
}

// leftBehind returns the names that are never copied: the private ones, and hmz's own folders if they
// lie in the source.
func (j *job) leftBehind() Names {
	left := NamesOf(j.Private)
	for _, dir := range []string{j.record.Root, j.Store, filepath.Dir(j.Store)} {
		if name, inside := strings.CutPrefix(dir, j.Source+"/"); inside {
			left[name] = true
		}
	}
	return left
}

// toCarry returns the outermost of the ignored names that the copy is to have.
func (j *job) toCarry(ignored, wanted Names) (names []string) {
	all := j.Whole || !j.Bare && !j.record.IsHome
	chosen := Names{}
	for name := range ignored {
		chosen[name] = all || wanted.Covering(name) != ""
	}
	for name := range wanted {
		chosen[name] = chosen[name] || ignored.Covering(name) != ""
	}
	for name, isChosen := range chosen {
		if isChosen && chosen.Covering(filepath.Dir(name)) == "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (j *job) carry(ctx context.Context, source, into *os.Root, names []string, wanted Names) error {
	c := &carrier{copier: newCopier(ctx, source, into), real: wanted, inherited: NamesOf(j.inherited), budget: copyBudget}
	c.skip = j.leftBehind()
	c.lenient = true
	c.split = c.skip.parents()
	maps.Copy(c.split, c.inherited.parents())
	// The folder below a layer must outlast it, which a folder in hmz's store may not.
	c.mayLayer = j.record.Mounted && j.Source == j.record.Original && !fence.Within(j.Source, j.Store)
	var err error
	for _, name := range names {
		if err == nil && c.skip.Covering(name) == "" {
			err = c.carry(name)
		}
	}
	if err := errors.Join(err, c.wait()); err != nil {
		return err
	}
	j.carried = c.carried
	j.record.Layered = c.layered
	return c.seal()
}

// settleLayers really copies each layered folder that must not be mounted, or cannot be.
func (j *job) settleLayers(ctx context.Context, into *os.Root, keeper *overlay.Keeper, wanted Names) error {
	trial := j.record
	trial.Root = fence.Resolved(j.Into) // the mounts move with this folder when it is renamed to Root
	trial.Layered = slices.DeleteFunc(slices.Clone(trial.Layered), func(name string) bool { return !trial.Mounted || wanted.Covering(name) != "" })
	if len(trial.Layered) > 0 {
		view, failed, err := trial.partialView(keeper)
		if err != nil {
			return err
		}
		syscall.Close(view.FD)
		trial.Layered = slices.DeleteFunc(trial.Layered, func(name string) bool { return failed[name] != "" })
	}
	for _, name := range j.record.Layered {
		if slices.Contains(trial.Layered, name) {
			continue
		}
		if err := j.record.fillLayer(ctx, into, name); err != nil {
			return err
		}
	}
	j.record.Layered = trial.Layered
	return nil
}

// takeUntracked copies the wanted files that have not been taken already as ignored ones.
func (j *job) takeUntracked(ctx context.Context, source, into *os.Root, wanted []string) error {
	c := newCopier(ctx, source, into)
	c.skip = j.leftBehind()
	carried := NamesOf(j.carried)
	maps.Copy(c.skip, carried)
	var err error
	for _, name := range wanted {
		if err == nil && carried.Covering(name) == "" {
			j.result.TookUntracked = true
			err = c.copy(name)
		}
	}
	if err := errors.Join(err, c.wait()); err != nil {
		return fmt.Errorf("copy: %w", err)
	}
	return c.seal()
}

// findInstalls treats untracked folders of installed dependencies as ignored. A project's .gitignore
// often lacks the name that its user chose for a virtualenv.
func (j *job) findInstalls(source *os.Root) {
	for _, name := range j.Untracked {
		isInstall := filepath.Base(name) == "node_modules" || has(source, name+"/pyvenv.cfg") || has(source, name+"/conda-meta")
		if isInstall && has(source, name) {
			j.installs = append(j.installs, name)
		}
	}
	j.Ignored = slices.Concat(j.Ignored, j.installs)
}

// ignoreInstalls makes git ignore those folders in the copy, so that what is installed there later
// does not count as a change.
func (j *job) ignoreInstalls(into *os.Root) error {
	for _, name := range j.installs {
		if !slices.Contains(j.carried, name) {
			continue
		}
		file, err := into.OpenFile(name+"/.gitignore", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return err
		}
		_, err = file.WriteString("*\n")
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// mostShared bounds the mounts that [Record.Shared] takes.
const mostShared = 64

// sharedFolders returns the ignored folders that lie beside the subfolder, or beside a folder above it.
func (j *job) sharedFolders(into *os.Root) (shared []string) {
	if j.Prefix == "" {
		return nil
	}
	above := NamesOf([]string{j.Prefix}).parents()
	above["."] = true
	for _, name := range j.carried {
		if info, err := into.Lstat(name); err == nil && info.IsDir() && above[filepath.Dir(name)] && len(shared) < mostShared {
			shared = append(shared, name)
		}
	}
	return shared
}
