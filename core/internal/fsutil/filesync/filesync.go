// Package filesync keeps a private copy of a file or a folder that another
// program is writing, most often by appending to a log. It takes regular files
// only, and follows no link.
package filesync

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/google/renameio/v2"
)

// overlap is how much of a copy's end must match for the rest to be appended.
const overlap = 4 << 10

// A Filter changes bytes on their way into the copy, but not their number.
type Filter func([]byte) []byte

// Update brings the copy at to up to date with from. Its cost is that of what
// is new, and it removes nothing.
func (f Filter) Update(from, to string) error {
	_, err := walk(from, to, f.extend)
	return err
}

// A Rewrite changes a whole file on its way into or out of the copy. kept is its path in the copy.
type Rewrite func(kept string, data []byte) ([]byte, error)

func (r Rewrite) replace(source *os.File, kept, to string) error {
	content, err := io.ReadAll(source)
	if err != nil {
		return err
	}
	content, err = r(kept, content)
	if err != nil {
		return err
	}
	return writeWhole(to, content)
}

// Move makes the copy whole and durable, and then removes the original.
func (r Rewrite) Move(from, to string) error {
	dirs, err := walk(from, to, func(source *os.File, to string) error {
		if err := r.replace(source, to, to); err != nil {
			return err
		}
		return os.Remove(source.Name())
	})
	for _, dir := range slices.Backward(dirs) {
		_ = os.Remove(dir) // one that still holds something stays
	}
	return err
}

// Restore puts a copy back at to, except over a file that is as new or longer.
// The length is checked because an interrupted copy is newer than its original, but shorter.
func (r Rewrite) Restore(from, to string) error {
	_, err := walk(from, to, func(source *os.File, to string) error {
		kept, err := source.Stat()
		if err != nil {
			return err
		}
		if there, err := os.Lstat(to); err == nil && (!kept.ModTime().After(there.ModTime()) || kept.Size() < there.Size()) {
			return errLeft
		}
		return r.replace(source, source.Name(), to)
	})
	return err
}

// errLeft is how a write says that the target is to stay as it is.
var errLeft = errors.New("left as it is")

func walk(from, to string, write func(source *os.File, to string) error) (dirs []string, err error) {
	err = filepath.WalkDir(from, func(source string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir():
			dirs = append(dirs, source)
		case entry.Type().IsRegular():
			err = transfer(source, to+source[len(from):], write)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // its writer has just removed it
		}
		return err
	})
	return dirs, err
}

// transfer gives the copy the original's time, so that a later reader can tell
// which of the two is newer.
func transfer(from, to string, write func(source *os.File, to string) error) error {
	source, err := os.OpenFile(from, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	if err := write(source, to); errors.Is(err, errLeft) {
		return nil
	} else if err != nil {
		return err
	}
	return os.Chtimes(to, info.ModTime(), info.ModTime())
}

// extend appends what is new, unless the file has been rewritten.
func (f Filter) extend(source *os.File, to string) error {
	target, err := os.OpenFile(to, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer target.Close()
	size, err := target.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	start := max(0, size-overlap)
	end := make([]byte, size-start)
	if _, err := target.ReadAt(end, start); err != nil {
		return err
	}
	rest, err := f.readFrom(source, start)
	if err != nil {
		return err
	}
	added, appended := bytes.CutPrefix(rest, end)
	if !appended {
		return f.replace(source, to)
	}
	_, err = target.Write(added)
	return err
}

func (f Filter) replace(source *os.File, to string) error {
	content, err := f.readFrom(source, 0)
	if err != nil {
		return err
	}
	return writeWhole(to, content)
}

func writeWhole(to string, content []byte) error {
	return renameio.WriteFile(to, content, 0o600, renameio.WithTempDir(filepath.Dir(to)))
}

func (f Filter) readFrom(source *os.File, offset int64) ([]byte, error) {
	if _, err := source.Seek(offset, io.SeekStart); err != nil {
		return nil, err
	}
	content, err := io.ReadAll(source)
	return f(content), err
}
