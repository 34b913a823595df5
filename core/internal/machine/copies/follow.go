package copies

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"hmz.local/core/internal/machine/fence"
)

// Follow updates the copy at root after the user has moved the folder from to the path to. That folder
// may be the original, contain it, or lie in it.
func Follow(ctx context.Context, store, root, from, to string) error {
	side, formerSide := SideOf(store, root), SideOf(store, Move(root, to, from))
	if side != formerSide { // the copy lay in that folder, and has moved too
		if err := os.Rename(formerSide, side); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	r, err := Load(side)
	if r == nil {
		return err
	}
	from, to = movedAbove(r.Original, from, to)
	if !fence.Within(r.Original, from) {
		return nil
	}
	r.Original = Move(r.Original, from, to)
	r.Root = fence.Resolved(root)
	r.Side = side
	for _, move := range [][2]string{{from, to}, {formerSide, side}} {
		if err := r.renameIn(ctx, move[0], move[1]); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(r.PythonDir()); err != nil {
		return err
	}
	if err := r.preparePython(); err != nil {
		return err
	}
	return r.save()
}

// movedAbove returns the move of the whole original that explains a move of a folder inside it, if
// there is one. Otherwise it returns the move unchanged.
func movedAbove(original, from, to string) (wideFrom, wideTo string) {
	if !fence.Within(from, original) {
		return from, to
	}
	top, samePlace := strings.CutSuffix(to, strings.TrimPrefix(from, original))
	if !samePlace {
		return from, to
	}
	return original, top
}

// renameIn replaces a path in git's settings for the copy, and in the ignored files that it took along.
func (r *Record) renameIn(ctx context.Context, from, to string) error {
	side, err := os.OpenRoot(r.Side)
	if err != nil {
		return err
	}
	defer side.Close()
	settings := newRelocator(side, to, from)
	r.GitDirs = settings.text(r.GitDirs)
	if err := settings.all(ctx, []string{filepath.Base(r.GitFile()), filepath.Base(r.GitSettings()), filepath.Base(r.MainDir())}); err != nil {
		return err
	}
	carried, err := ReadCarried(side.FS())
	if err != nil {
		return err
	}
	files, err := os.OpenRoot(r.Root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the run says so if it needs the copy
	}
	if err != nil {
		return err
	}
	defer files.Close()
	return newRelocator(files, to, from).all(ctx, carried)
}
