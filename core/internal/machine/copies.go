package machine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/machine/copies"
	"hmz.local/core/internal/machine/fence"
)

// Furnish implements [Machine].
func (l Local) Furnish(ctx context.Context, order copies.Order) (copies.Furnished, error) {
	if l.Site == nil {
		return copies.Furnish(ctx, order, nil)
	}
	return copies.Furnish(ctx, order, &l.Site.Keeper)
}

// ChangeCopy implements [Machine].
func (Local) ChangeCopy(ctx context.Context, side string, change copies.Change) (bool, error) {
	return change.Apply(ctx, side)
}

// layeredCopy returns the record of the copy that path lies in, if that has layered folders.
func (l Local) layeredCopy(path string) (*copies.Record, error) {
	home, err := paths.Home()
	if l.Site == nil || err != nil {
		return nil, nil //nolint:nilerr,nilnil // without either, no copy has a layer
	}
	record, err := copies.Find(fence.Resolved(filepath.Join(home, "envs")), path)
	if record == nil || len(record.Layered) == 0 {
		return nil, err
	}
	_, err = os.Lstat(record.Root)
	return record, err
}

// A layeredDir is a folder of a copy as a fenced process sees it, with the layered folders whole.
type layeredDir struct {
	Dir
	view *os.File // its mounts last while this is open
}

func (l Local) openLayered(record *copies.Record, path string) (Dir, error) {
	view, err := record.View(&l.Site.Keeper)
	if err != nil {
		return nil, err
	}
	dir := layeredDir{view: os.NewFile(uintptr(view.FD), record.Root)}
	top, err := os.OpenRoot(fmt.Sprint("/proc/self/fd/", view.FD))
	if err == nil {
		defer top.Close()
		dir.Dir, err = OpenUnder(top, copies.Move(path, record.Root, "."))
	}
	if err != nil {
		dir.view.Close()
		return nil, err
	}
	return dir, nil
}

func (d layeredDir) Close() error { return errors.Join(d.Dir.Close(), d.view.Close()) }
