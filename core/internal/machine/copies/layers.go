package copies

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"hmz.local/core/internal/fsutil/tree"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/overlay"
	"hmz.local/core/internal/machine/fence/safefile"
)

// layer returns the overlay of a layered folder. What is written there lies in the copy, at its own path.
func (r *Record) layer(name string) overlay.Layer {
	dir := filepath.Join(r.Side, "layers", fmt.Sprintf("%.8x", sha256.Sum256([]byte(name))))
	return overlay.Layer{At: filepath.Join(r.Root, name), Lower: filepath.Join(r.Original, name), Dir: dir, InPlace: true}
}

// View returns the copy with its layers in place. The caller closes it.
func (r *Record) View(keeper *overlay.Keeper) (fence.View, error) {
	view, failed, err := r.partialView(keeper)
	for name, fault := range failed {
		syscall.Close(view.FD)
		return fence.View{}, fmt.Errorf("%q cannot be laid over the original's: %s", name, fault)
	}
	return view, err
}

// Refresh must follow a change on the disk to a path of the copy, or the layer over it would go on showing the old file.
func (r *Record) Refresh(keeper *overlay.Keeper, path string) {
	if name := NamesOf(r.Layered).Covering(Move(path, r.Root, ".")); name != "" {
		keeper.Refresh(r.layer(name).At)
	}
}

// partialView is like [Record.View], but leaves out the layers that cannot be mounted. failed says why
// each of those is missing.
func (r *Record) partialView(keeper *overlay.Keeper) (view fence.View, failed map[string]string, err error) {
	var layers []overlay.Layer
	for _, name := range r.Layered {
		layers = append(layers, r.layer(name))
	}
	view, faults, err := keeper.View(r.Root, layers)
	failed = map[string]string{}
	for i, layer := range layers {
		// A layer whose folder has been deleted, by the user or an agent, is not a failure.
		if fault, isFaulty := faults[layer.At]; isFaulty && safefile.IsDir(layer.At) && safefile.IsDir(layer.Lower) {
			failed[r.Layered[i]] = fault
		}
	}
	return view, failed, err
}

// isEmptied reports whether a layered folder has only whiteouts, one for each of the original's entries.
func (r *Record) isEmptied(root *os.Root, name string) bool {
	written := entries(root, name)
	if slices.ContainsFunc(written, func(info fs.FileInfo) bool { return !isWhiteout(info) }) {
		return false
	}
	below, err := os.ReadDir(r.layer(name).Lower)
	return err == nil && len(written) >= len(below)
}

// replaceLayer puts a real folder in a layer's place, in one step.
func (r *Record) replaceLayer(ctx context.Context, root *os.Root, name string) error {
	if info, err := root.Lstat(name); err == nil && info.IsDir() {
		if err := r.stageLayer(ctx, root, name); err != nil {
			return err
		}
	}
	r.Layered = slices.DeleteFunc(r.Layered, func(other string) bool { return other == name })
	return r.save()
}

func (r *Record) stageLayer(ctx context.Context, root *os.Root, name string) error {
	stage, err := os.MkdirTemp(r.Side, "stage")
	if err != nil {
		return err
	}
	defer func() { _ = tree.Purge(stage) }() // if this fails, it is deleted with the copy
	staged, err := os.OpenRoot(stage)
	if err != nil {
		return err
	}
	defer staged.Close()
	written := newCopier(ctx, root, staged)
	if err := errors.Join(written.copy(name), written.wait()); err != nil {
		return err
	}
	if err := r.fillLayer(ctx, staged, name); err != nil {
		return err
	}
	if err := written.seal(); err != nil {
		return err
	}
	return exchange(filepath.Join(stage, name), root, name)
}

// fillLayer adds to a layer's written files those of the original that show through.
func (r *Record) fillLayer(ctx context.Context, root *os.Root, name string) error {
	covered, err := takeMarks(root, name)
	if err != nil {
		return err
	}
	original, err := os.OpenRoot(r.Original)
	if err != nil {
		return err
	}
	defer original.Close()
	below := newCopier(ctx, original, root)
	below.skip = covered
	below.lenient = true
	if err := errors.Join(below.copy(name), below.wait()); err != nil {
		return err
	}
	return below.seal()
}

// takeMarks removes a layer's whiteouts, and returns the names at which nothing shows through.
func takeMarks(root *os.Root, name string) (covered Names, err error) {
	covered = Names{}
	err = walk(root, name, func(path string, info fs.FileInfo) error {
		if isWhiteout(info) {
			covered[path] = true
			return root.Remove(path)
		}
		if !info.IsDir() {
			return nil
		}
		dir, err := root.Open(path)
		if err != nil {
			return err
		}
		covered[path] = isOpaque(dir)
		return dir.Close()
	})
	return covered, err
}

// A Change is something to do to a copy that is in use. Any change turns the layered
// folders that have been emptied into plain ones, which can be removed.
type Change struct {
	// Free names further layered folders to turn into plain ones.
	Free []string
	// Detach makes the copy usable outside a fence: every layered folder becomes a plain one, and the
	// paths in its files name the copy itself.
	Detach bool
	// Unmount, together with Detach, stops fences from showing the copy at its original's path.
	Unmount bool
}

// changing keeps two commands in one copy from changing its record at once.
var changing sync.Mutex

// Apply makes a change to the copy with that side folder, and reports whether there was anything to do.
func (change Change) Apply(ctx context.Context, side string) (changed bool, err error) {
	changing.Lock()
	defer changing.Unlock()
	r, err := Load(side)
	if r == nil {
		return false, err
	}
	root, err := os.OpenRoot(r.Root)
	if err != nil {
		return false, err
	}
	defer root.Close()
	for _, name := range slices.Clone(r.Layered) {
		if !change.Detach && !slices.Contains(change.Free, name) && !r.isEmptied(root, name) {
			continue
		}
		changed = true
		if err := r.replaceLayer(ctx, root, name); err != nil {
			return changed, fmt.Errorf("cannot give %s a folder %q of its own: %w", r.Root, name, err)
		}
	}
	mounted := r.Mounted && !change.Unmount
	if !change.Detach || r.Relocated && r.Mounted == mounted {
		return changed, nil
	}
	carried, err := ReadCarried(os.DirFS(side))
	if err != nil {
		return changed, err
	}
	if err := newRelocator(root, r.Root, r.Original).all(ctx, carried); err != nil {
		return changed, err
	}
	r.Relocated = true
	r.Mounted = mounted
	return true, r.save()
}
