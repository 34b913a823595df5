package copies

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
)

// A Change is something to do to a copy that is in use.
type Change int

// The changes.
const (
	// DropEmptied turns each layered folder that has been emptied into a plain one, which can be removed.
	DropEmptied Change = iota
	// Detach fits the copy for commands outside the fence: it gets real folders, and paths that name itself.
	Detach
	// Unmount is Detach, after which no fence shows the copy at its original's path.
	Unmount
)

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
		if change == DropEmptied && !r.isEmptied(root, name) {
			continue
		}
		changed = true
		if err := r.replaceLayer(ctx, root, name); err != nil {
			return changed, fmt.Errorf("cannot give %s a folder %q of its own: %w", r.Root, name, err)
		}
	}
	if change == DropEmptied || r.Relocated && (change == Detach || !r.Mounted) {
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
	r.Mounted = r.Mounted && change == Detach
	return true, r.save()
}
