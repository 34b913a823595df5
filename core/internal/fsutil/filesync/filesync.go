// Package filesync keeps a private copy of a file or a folder that another
// program is writing, most often by appending to a log. It takes regular files
// only, and follows no link.
//
// A copy that goes on from an older one is kept in pieces, and shares the older one's
// through hard links. So each copy is whole by itself, and takes only the room of what is new.
package filesync

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// overlap is how much of a copy's end must match for the rest to be appended.
const overlap = 4 << 10

// A Rewrite passes bytes from r to w on their way into or out of a copy. It may change
// them, but not their number. kept is the file's path in the copy.
type Rewrite func(kept string, w io.Writer, r io.Reader) error

// A Keeper writes copies.
type Keeper struct {
	Rewrite Rewrite
	// Older returns the paths at which older copies of a file may lie, the newest first.
	// Those must never change again. It may be nil.
	Older func(kept string) []string
}

// Update brings the copy at to up to date with from. After the first time, its cost is that of what is new, and it
// removes nothing. Its Rewrite may be given only the end of a file.
func (k Keeper) Update(from, to string) error {
	_, err := walk(from, to, k.extend)
	return err
}

// Move makes the copy whole and durable, and then removes the original.
func (k Keeper) Move(from, to string) error {
	dirs, err := walk(from, to, func(source *File, from, to string) error {
		if err := k.write(source, to, to, true); err != nil {
			return err
		}
		return os.Remove(from)
	})
	for _, dir := range slices.Backward(dirs) {
		_ = os.Remove(dir) // one that still holds something stays
	}
	return err
}

// Restore puts a copy back at to, whole, except over a file that is as new or longer.
// The length is checked because an interrupted copy is newer than its original, but shorter.
func (r Rewrite) Restore(from, to string) error {
	_, err := walk(from, to, func(kept *File, from, to string) error {
		if there, err := os.Lstat(to); err == nil && (!kept.modified.After(there.ModTime()) || kept.Size() < there.Size()) {
			return nil
		}
		return Keeper{Rewrite: r}.write(kept, from, to, true)
	})
	return err
}

// walk calls write with each file at or under from, and its path at or under to. It returns the folders that it saw.
func walk(from, to string, write func(source *File, from, to string) error) (dirs []string, err error) {
	root := from
	if _, err := os.Lstat(root); errors.Is(err, fs.ErrNotExist) {
		root += piecesSuffix
	}
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		whole, inPieces := Whole(path)
		switch {
		case err != nil:
		case entry.IsDir() && !inPieces:
			dirs = append(dirs, path)
		case entry.IsDir() && len(whole) >= len(from):
			err = transfer(whole, to+whole[len(from):], write)
		case entry.Type().IsRegular() && !inPieces:
			err = transfer(path, to+path[len(from):], write)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // or else its writer has just removed it
			return err
		}
		if entry != nil && entry.IsDir() && inPieces {
			return fs.SkipDir
		}
		return nil
	})
	return dirs, err
}

func transfer(from, to string, write func(source *File, from, to string) error) error {
	source, err := Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return write(source, from, to)
}

// write replaces the file at to with all of source. It gives it the source's time, so that a later
// reader can tell which of the two is newer.
func (k Keeper) write(source *File, kept, to string, durable bool) error {
	d := &draft{to: to, older: k.older(to)}
	defer d.discard()
	if err := k.Rewrite(kept, d, source); err != nil {
		return err
	}
	return d.finish(source.modified, durable)
}

// older opens the newest of the older copies of a file, or returns nil.
func (k Keeper) older(kept string) *File {
	if k.Older == nil {
		return nil
	}
	for _, path := range k.Older(kept) {
		if file, err := Open(path); err == nil {
			return file
		}
	}
	return nil
}

// extend appends what is new, unless the file has been rewritten.
func (k Keeper) extend(source *File, _, to string) error {
	kept, err := Open(to)
	if errors.Is(err, fs.ErrNotExist) {
		return k.write(source, to, to, false)
	}
	if err != nil {
		return err
	}
	defer kept.Close()
	start := max(0, kept.Size()-overlap)
	end := make([]byte, kept.Size()-start)
	if _, err := io.ReadFull(io.NewSectionReader(kept, start, overlap), end); err != nil {
		return err
	}
	var rest bytes.Buffer
	if err := k.Rewrite(to, &rest, io.NewSectionReader(source, start, max(0, source.Size()-start))); err != nil {
		return err
	}
	added, appended := bytes.CutPrefix(rest.Bytes(), end)
	if !appended {
		return k.write(source, to, to, true)
	}
	target, err := os.OpenFile(kept.last().path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = target.Write(added)
	return errors.Join(err, target.Close(), os.Chtimes(target.Name(), source.modified, source.modified))
}
