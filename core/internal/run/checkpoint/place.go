package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// A place is a path on disk, below a folder that no link can lead out of.
type place struct {
	root *os.Root
	name string // "." is the root
	// unlock says that a checkpoint has had this path, so a mode that shuts its owner out is the run's doing.
	unlock bool
}

// openRoot refuses a folder that has been replaced by a link, or lies behind one.
func openRoot(dir string) (place, error) {
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return place{}, err
	}
	if resolved != dir {
		return place{}, fmt.Errorf("%s now leads to %s, by a link that hmz does not follow: %w", dir, resolved, fs.ErrNotExist)
	}
	root, err := os.OpenRoot(dir)
	return place{root: root, name: "."}, err
}

func (p place) child(name string) place {
	if p.name != "." {
		name = p.name + "/" + name
	}
	return place{root: p.root, name: name}
}

func (p place) String() string { return filepath.Join(p.root.Name(), p.name) }

// open opens a file or a folder, and waits for no pipe.
func (p place) open() (*os.File, error) {
	const flags = os.O_RDONLY | syscall.O_NONBLOCK | syscall.O_NOFOLLOW
	opened, err := p.root.OpenFile(p.name, flags, 0)
	if !p.unlock || !errors.Is(err, fs.ErrPermission) {
		return opened, err
	}
	info, err := p.root.Lstat(p.name)
	if err != nil {
		return nil, err
	}
	if err := p.root.Chmod(p.name, info.Mode()|0o400); err != nil {
		return nil, err
	}
	defer p.root.Chmod(p.name, info.Mode()) //nolint:errcheck // it has just worked
	return p.root.OpenFile(p.name, flags, 0)
}

// read returns up to size bytes, and nothing of a file that cannot be read.
func (p place) read(size int64) []byte {
	opened, err := p.open()
	if err != nil {
		return nil
	}
	defer opened.Close()
	data, _ := io.ReadAll(io.LimitReader(opened, size))
	return data
}

// fileMode turns the permission bits of stat(2) into Go's.
func fileMode(perm uint32) fs.FileMode {
	mode := fs.FileMode(perm) & fs.ModePerm
	for bit, flag := range [...]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if perm&(0o1000<<bit) != 0 {
			mode |= flag
		}
	}
	return mode
}
