package filesync

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// piecesSuffix ends the name of a folder that stands for one file. Each file in it is a
// piece, named for its offset. All but the last are links to pieces of older copies.
const piecesSuffix = ".hmz-pieces"

func pieceName(offset int64) string { return fmt.Sprintf("%012d", offset) }

// A File reads a file as it was when it was opened, whether it is whole or in pieces. It is not safe for concurrent use.
type File struct {
	*io.SectionReader

	pieces   []piece // at least one
	modified time.Time
	open     *os.File // the piece that was read last
}

type piece struct {
	path     string
	from, to int64
}

// Open opens the regular file at path, or else the pieces that stand for it.
func Open(path string) (*File, error) {
	f := new(File)
	err := f.add(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = f.addPieces(path + piecesSuffix)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	f.SectionReader = io.NewSectionReader(readerAt(f.readAt), 0, f.end())
	return f, nil
}

// add appends the file at path as a piece.
func (f *File) add(path string) error {
	if err := f.use(path); err != nil {
		return err
	}
	info, err := f.open.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	f.pieces = append(f.pieces, piece{path, f.end(), f.end() + info.Size()})
	f.modified = info.ModTime()
	return nil
}

func (f *File) addPieces(dir string) error {
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return fmt.Errorf("%s is not a folder", dir)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") { // a file manager may leave such files
			continue
		}
		if entry.Name() != pieceName(f.end()) {
			return fmt.Errorf("%s lacks the piece %s; restore that folder, or delete it", dir, pieceName(f.end()))
		}
		if err := f.add(filepath.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	if len(f.pieces) == 0 {
		return &fs.PathError{Op: "open", Path: filepath.Join(dir, pieceName(0)), Err: fs.ErrNotExist}
	}
	return nil
}

func (f *File) end() int64 {
	if len(f.pieces) == 0 {
		return 0
	}
	return f.last().to
}

func (f *File) last() piece { return f.pieces[len(f.pieces)-1] }

// use has f.open be the file at path.
func (f *File) use(path string) (err error) {
	if f.open != nil && f.open.Name() == path {
		return nil
	}
	f.Close()
	f.open, err = os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	return err
}

type readerAt func(data []byte, offset int64) (int, error)

func (r readerAt) ReadAt(data []byte, offset int64) (int, error) { return r(data, offset) }

// readAt is never asked for bytes past the end.
func (f *File) readAt(data []byte, offset int64) (count int, err error) {
	for _, p := range f.pieces {
		at := offset + int64(count)
		if count == len(data) || at >= p.to {
			continue
		}
		if err := f.use(p.path); err != nil {
			return count, err
		}
		n, err := f.open.ReadAt(data[count:min(int64(len(data)), p.to-offset)], at-p.from)
		count += n
		if err != nil {
			return count, err
		}
	}
	return count, nil
}

// Close releases the file.
func (f *File) Close() {
	if f.open != nil {
		f.open.Close()
		f.open = nil
	}
}

// Whole returns the path of the file that a folder of pieces stands for, and reports whether path names such a folder.
func Whole(path string) (string, bool) { return strings.CutSuffix(path, piecesSuffix) }

// Glob is [fs.Glob] in dir, and also names the files that are in pieces.
func Glob(dir, pattern string) ([]string, error) {
	names, err := fs.Glob(os.DirFS(dir), pattern)
	if err != nil {
		return nil, err
	}
	inPieces, err := fs.Glob(os.DirFS(dir), pattern+piecesSuffix)
	names = append(names, inPieces...)
	for i, name := range names {
		names[i], _ = Whole(name)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// Joined returns a folder that has the files of dir, each of them whole, for a program that does not know of
// pieces. That is dir itself if it has none in pieces, and otherwise a temporary one, which remove deletes.
func Joined(dir string) (joined string, remove func(), err error) {
	inPieces := false
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { // the program meets any fault too
		if _, inPieces = Whole(path); inPieces {
			return fs.SkipAll
		}
		return nil
	})
	if !inPieces {
		return dir, func() {}, nil
	}
	joined, err = os.MkdirTemp("", "hmz-joined-")
	if err != nil {
		return "", nil, err
	}
	remove = func() { _ = os.RemoveAll(joined) }
	_, err = walk(dir, joined, func(source *File, _, to string) error {
		return Keeper{Rewrite: verbatim}.write(source, to, to, false)
	})
	if err != nil {
		remove()
		return "", nil, err
	}
	return joined, remove, nil
}

func verbatim(_ string, w io.Writer, r io.Reader) error {
	_, err := io.Copy(w, r)
	return err
}
