package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/fsutil/atomicfile"
)

// fewSyncs is how many files and folders are synced one by one. For more, one sync of all is faster.
const fewSyncs = 256

// A writer turns what is on disk from one tree into another. Each file is replaced in one rename, so a kill leaves
// it old or new, and nothing is written through a symbolic or hard link.
type writer struct {
	*trees
	ctx       context.Context
	temporary string // the name under which each file is written
	syncs     int
	// stepped, if set, is called after each change. Tests stop there.
	stepped func() error
}

func (w *writer) write(where location, from, to *node) error {
	for _, name := range w.names(from, to) {
		was, wanted := w.at(from, name), w.at(to, name)
		if wanted == nil || w.same(was, wanted) {
			continue
		}
		dir := where.onDisk(name)
		if was == nil { // make it through its parent, which openRoot checks for links
			parent, err := openRoot(filepath.Dir(dir))
			if err == nil {
				err = errors.Join(parent.root.Mkdir(filepath.Base(dir), 0o700), parent.root.Close())
			}
			if err != nil {
				return err
			}
			was = newFolder(name, 0o700, nil)
		}
		top, err := openRoot(dir)
		if err != nil {
			return err
		}
		if err := errors.Join(w.folder(top, was, wanted), top.root.Close()); err != nil {
			return err
		}
	}
	if w.syncs > fewSyncs {
		unix.Sync()
	}
	return w.fault
}

// node changes one path from how it is in from to how it is in to. It leaves a path alone that either tree omits.
func (w *writer) node(at diskPath, from, to *node) error {
	if w.ctx.Err() != nil {
		return context.Cause(w.ctx)
	}
	if w.same(from, to) || from.omitted() || to.omitted() || w.fault != nil {
		return w.fault
	}
	if from != nil && from.is(folder) != to.is(folder) || to == nil || to.is(pipe) && from != nil {
		if err := w.remove(at, from); err != nil {
			return err
		}
		from = nil
	}
	var err error
	switch {
	case to == nil:
	case to.is(pipe):
		err = unix.Mkfifo(at.String(), 0o600)
		if err == nil {
			err = at.root.Chmod(at.name, fileMode(to.perm))
		}
	case !to.is(folder):
		err = w.replace(at, from, to)
	case from != nil:
		err = w.folder(at, from, to)
	default:
		_ = at.root.Remove(at.name) // a socket may be there, since no tree records those
		err = at.root.Mkdir(at.name, 0o700)
		if err == nil {
			err = w.folder(at, newFolder(to.name, 0, nil), to)
		}
	}
	if err == nil && w.stepped != nil {
		err = w.stepped()
	}
	return err
}

func (w *writer) folder(at diskPath, from, to *node) error {
	if from.perm&0o700 != 0o700 {
		if err := at.root.Chmod(at.name, fileMode(from.perm|0o700)); err != nil {
			return err
		}
	}
	_ = at.root.Remove(at.child(w.temporary).name) // an undo that was cut off may have left it
	// Remove before adding, since to some file systems "a" and "A" are one name.
	var going, staying []string
	for _, name := range w.names(from, to) {
		if w.at(to, name) == nil {
			going = append(going, name)
		} else {
			staying = append(staying, name)
		}
	}
	for _, name := range append(going, staying...) {
		if err := w.node(at.child(name), w.at(from, name), w.at(to, name)); err != nil {
			return err
		}
	}
	if to == nil {
		return nil
	}
	dir, err := at.open()
	if err != nil {
		return err
	}
	defer dir.Close()
	if from.perm != to.perm || from.perm&0o700 != 0o700 {
		if err := dir.Chmod(fileMode(to.perm)); err != nil {
			return err
		}
	}
	return w.sync(dir)
}

func (w *writer) sync(file *os.File) error {
	w.syncs++
	if w.syncs > fewSyncs {
		return nil
	}
	return atomicfile.Sync(file)
}

// remove deletes only what the tree n has, so all that it deletes is in a checkpoint. A folder with anything else
// in it stays.
func (w *writer) remove(at diskPath, n *node) error {
	var err error
	if n.is(folder) {
		err = w.folder(at, n, nil)
	} else {
		err = checkUnchanged(at, n)
	}
	if err != nil {
		return err
	}
	if err := at.root.Remove(at.name); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTEMPTY) {
		return err
	}
	if w.stepped != nil {
		return w.stepped()
	}
	return nil
}

func (w *writer) replace(at diskPath, from, to *node) error {
	temporary := path.Join(path.Dir(at.name), w.temporary)
	var err error
	if to.is(link) {
		err = at.root.Symlink(string(w.read(to)), temporary)
	} else {
		err = w.create(diskPath{root: at.root, name: temporary}, at, from, to)
	}
	if err == nil {
		err = checkUnchanged(at, from)
	}
	if err == nil {
		err = at.root.Rename(temporary, at.name)
	}
	if err != nil {
		_ = at.root.Remove(temporary)
	}
	return err
}

func (w *writer) create(temporary, at diskPath, from, to *node) error {
	out, err := temporary.root.OpenFile(temporary.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer out.Close()
	if err := w.copyTo(out, to); err != nil {
		return err
	}
	if from.is(file) {
		if old, err := at.open(); err == nil {
			atomicfile.Inherit(out, old)
			old.Close()
		}
	}
	if err := out.Chmod(fileMode(to.perm)); err != nil {
		return err
	}
	// The index keeps its old time. Git distrusts its entries for files that are as new as the index,
	// so with a later time it could miss an edit that was made in that same second.
	if to.name == "index" && strings.Contains(at.String(), ".git/") && to.stamp.mtime != 0 {
		if err := at.root.Chtimes(temporary.name, time.Time{}, time.Unix(0, to.stamp.mtime)); err != nil {
			return err
		}
	}
	return w.sync(out)
}

// checkUnchanged refuses to replace a file that has been written since the scan, for no checkpoint has that
// version.
func checkUnchanged(at diskPath, n *node) error {
	info, err := at.root.Lstat(at.name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode()&(fs.ModeSocket|fs.ModeNamedPipe) != 0:
		return nil
	case n == nil || info.Size() != n.stamp.size || info.ModTime().UnixNano() != n.stamp.mtime:
		return fmt.Errorf("%s has just been changed by another program", at)
	}
	return nil
}

// verify reads all the content that a write would need, so that a damaged pack is found before anything is
// changed.
func (f *trees) verify(from, to *node) {
	switch {
	case f.same(from, to):
	case to.is(folder):
		for _, child := range f.list(to) {
			f.verify(f.at(from, child.name), child)
		}
	case to.is(file) || to.is(link):
		f.fail(f.copyTo(io.Discard, to))
	}
}
