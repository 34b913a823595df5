package machine

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"

	"hmz.local/core/internal/bundle"
)

// maxLinks bounds a chain of symbolic links, which may be a loop.
const maxLinks = 40

// OpenDir implements [Machine].
func (l Local) OpenDir(path string) (Dir, error) {
	record, err := l.layeredCopy(path)
	if err != nil {
		return nil, err
	}
	if record != nil {
		return l.openLayered(record, path)
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	return localDir{root}, nil
}

type localDir struct{ *os.Root }

// Open does not block on a named pipe.
func (d localDir) Open(name string) (fs.File, error) {
	file, err := d.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, refuseEscape(err)
	}
	return file, nil
}

func (d localDir) ReadLink(name string) (string, error) { return d.Readlink(name) }

func (d localDir) MkdirAll(name string) error { return refuseEscape(d.Root.MkdirAll(name, 0o777)) }

func (d localDir) Pack(w io.Writer, choice bundle.Choice) ([]string, error) {
	return bundle.Pack(w, d.Root, choice)
}

func (d localDir) List(choice bundle.Choice) ([]bundle.Entry, error) {
	return bundle.List(d.Root, choice)
}

func (d localDir) Unpack(r io.Reader) error { return refuseEscape(bundle.Unpack(r, d.Root)) }

func (d localDir) WriteFile(name string, content []byte) error {
	return refuseEscape(d.replace(name, content))
}

func (d localDir) replace(name string, content []byte) error {
	name, err := d.follow(name)
	if err != nil {
		return err
	}
	parent, _ := path.Split(name)
	if err := d.MkdirAll(parent + "."); err != nil {
		return err
	}
	random := make([]byte, 6)
	rand.Read(random)
	temporary := parent + "." + hex.EncodeToString(random) + ".hmz-tmp"
	err = d.Root.WriteFile(temporary, content, 0o666)
	if old, statErr := d.Stat(name); err == nil && statErr == nil {
		err = d.Chmod(temporary, old.Mode().Perm())
	}
	if err == nil {
		err = d.Rename(temporary, name)
	}
	if err != nil {
		_ = d.Remove(temporary)
	}
	return err
}

// ErrLocked reports a file that another holds.
var ErrLocked = errors.New("another run holds it")

func (d localDir) Lock(name string) (io.Closer, error) {
	for {
		file, err := d.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return nil, refuseEscape(err)
		}
		if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
			file.Close()
			if errors.Is(err, syscall.EWOULDBLOCK) {
				err = ErrLocked
			}
			return nil, err
		}
		// The last holder may have unlinked the file since it was opened.
		held, _ := file.Stat()
		if named, _ := d.Stat(name); os.SameFile(held, named) {
			return file, nil
		}
		file.Close()
	}
}

// follow returns what a link points to, so that a write changes the file and
// keeps the link.
func (d localDir) follow(name string) (string, error) {
	for range maxLinks {
		target, err := d.Readlink(name)
		switch {
		case err != nil:
			return name, nil //nolint:nilerr // no link; any other fault shows when the file is written
		case path.IsAbs(target):
			return "", ErrOutside
		}
		// Not path.Join, which would fold ".." across a parent that is a link too.
		parent, _ := path.Split(name)
		name = parent + target
	}
	return "", syscall.ELOOP
}

// ErrOutside reports a name, or a link, that leads out of a [Dir].
var ErrOutside = errors.New("it leads out of the folder, or through an absolute link")

func refuseEscape(err error) error {
	if bundle.Escapes(err) {
		return ErrOutside
	}
	return err
}
