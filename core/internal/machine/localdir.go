package machine

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"hmz.local/core/internal/fsutil/bundle"
)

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

// WriteFile follows a link, so that it changes the file and keeps the link.
func (d localDir) WriteFile(name string, content []byte) error {
	name, err := resolve(d.Root, name)
	if err != nil {
		return err
	}
	return replace(d.Root, name, content)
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

// ErrOutside reports a name, or a link, that leads out of a [Dir].
var ErrOutside = errors.New("it leads out of the folder, or through an absolute link")

func refuseEscape(err error) error {
	if bundle.Escapes(err) {
		return ErrOutside
	}
	return err
}
