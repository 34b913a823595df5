// Package copies fills the clones and worktrees of this machine with files, and records which folder, the original,
// each is a copy of. A fence uses that record to show a copy at its original's path. The record lies in the copy's
// side folder, with hmz's other files for it. docs/reference/tools.md describes copies for users.
package copies

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/machine/fence"
)

// Folders is the folder of a store that holds the side folder of each copy.
const Folders = "copies"

// The files of a side folder.
const (
	recordFile  = "record"
	carriedFile = "carried"
)

// A Record describes a copy. It is stored with gob in the copy's side folder, which no agent can write.
type Record struct {
	Root     string // where the copy lies
	Side     string
	Original string // the folder that it is a copy of
	// IsHome says that Original is more than a project: the home, or a folder above it. Then nothing is
	// hidden or relocated, and a worktree takes only the ignored files that it is asked to.
	IsHome bool
	// Mounted says that a fence shows the copy at Original. If not, the fence hides Original.
	Mounted bool
	// Relocated says that the paths in the copy's ignored files have been changed from Original to Root.
	Relocated bool
	// Layered are the ignored folders, relative to Root, that are overlays of Original's. On the disk they
	// hold only what differs.
	Layered []string
	// Repositories are the submodules, relative to Root, whose git folder lies among their files.
	Repositories []string
	// Shared are ignored folders, relative to Root, outside the subfolder that the copy was made for. Builds in
	// that subfolder may write them, as cargo writes a workspace's target and npm its node_modules.
	Shared []string
	// SparesRefs says that agents may not change the refs that a worktree shares with its original.
	SparesRefs bool
	// GitDirs is a pattern for the copy's git folder as a fence shows it. It is "" unless git needs
	// [Record.GitSettings] there.
	GitDirs string
}

// SideOf returns the side folder of the copy at root.
func SideOf(store, root string) string {
	return filepath.Join(store, Folders, fmt.Sprintf("%.8x", sha256.Sum256([]byte(root))))
}

// Read returns the record in a side folder, or nil if there is none.
func Read(side fs.FS) (*Record, error) {
	content, err := fs.ReadFile(side, recordFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil //nolint:nilnil // a scratch folder has no record, and that is no error
	}
	if err != nil {
		return nil, err
	}
	record := &Record{}
	if err := gob.NewDecoder(bytes.NewReader(content)).Decode(record); err != nil {
		return nil, fmt.Errorf("the record of a clone or worktree is damaged (%w); resume with --redo=N from the step that made it", err)
	}
	return record, nil
}

// Load is [Read] on this machine.
func Load(side string) (*Record, error) { return Read(os.DirFS(side)) }

// Find returns the record of the copy that dir lies in, or nil.
func Find(store, dir string) (*Record, error) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if record, err := Load(SideOf(store, dir)); record != nil || err != nil {
			return record, err
		}
	}
	return nil, nil //nolint:nilnil // most folders lie in no copy
}

// save stores the record. It uses gob and not JSON, because a path need not be UTF-8.
func (r *Record) save() error {
	var content bytes.Buffer
	if err := gob.NewEncoder(&content).Encode(r); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(r.Side, recordFile), content.Bytes(), 0o600)
}

// ReadCarried returns the ignored files and folders that a copy took along, from its root.
func ReadCarried(side fs.FS) ([]string, error) {
	content, err := fs.ReadFile(side, carriedFile)
	return strings.FieldsFunc(string(content), func(r rune) bool { return r == 0 }), err
}

// MadeAt returns when a copy was filled, in nanoseconds by its disk's clock, or 0.
func MadeAt(side fs.ReadLinkFS) int64 {
	info, err := side.Lstat(carriedFile)
	if err != nil {
		return 0
	}
	return info.ModTime().UnixNano()
}

func (r *Record) saveCarried(names []string) error {
	return atomicfile.Write(filepath.Join(r.Side, carriedFile), []byte(strings.Join(names, "\x00")), 0o600)
}

// Shown returns where a fenced process finds a path of the copy. r may be nil.
func (r *Record) Shown(path string) string {
	if r == nil || !r.Mounted {
		return path
	}
	return Move(path, r.Root, r.Original)
}

// Move returns path with its prefix from replaced by to. A path outside from is returned as it is.
func Move(path, from, to string) string {
	if !fence.Within(path, from) {
		return path
	}
	return filepath.Join(to, filepath.Clean(path)[len(from):])
}

// Names are files and folders, each with all that lies in it.
type Names map[string]bool

// NamesOf returns the set of some relative paths, which may end in a slash.
func NamesOf(paths []string) Names {
	names := make(Names, len(paths))
	for _, path := range paths {
		names[filepath.Clean(path)] = true
	}
	return names
}

// Covering returns the name that path is, or lies in; "" if there is none.
func (n Names) Covering(path string) string {
	for path = filepath.Clean(path); path != "." && path != "/"; path = filepath.Dir(path) {
		if n[path] {
			return path
		}
	}
	return ""
}

// parents returns the folders above the names.
func (n Names) parents() Names {
	above := Names{}
	for name := range n {
		for dir := filepath.Dir(name); dir != "." && !above[dir]; dir = filepath.Dir(dir) {
			above[dir] = true
		}
	}
	return above
}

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
		return nil // the copy is gone; the run reports that if it needs the copy
	}
	if err != nil {
		return err
	}
	defer files.Close()
	return newRelocator(files, to, from).all(ctx, carried)
}
