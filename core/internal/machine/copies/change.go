package copies

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
)

// A Change is something to do to a copy that is in use. Any change turns the layered
// folders that have been emptied into plain ones, which can be removed.
type Change struct {
	// Free names further layered folders to turn into plain ones.
	Free []string
	// Detach fits the copy for commands outside the fence: all its folders become plain, and its paths name itself.
	Detach bool
	// Unmount, with Detach, has no fence show the copy at its original's path any more.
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
