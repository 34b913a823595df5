// Package tree reads, writes and replaces whole folders, which may be strangers'.
package tree

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

const mostEntries = 10_000

// A File is a regular file of a folder.
type File struct {
	Path string // under the folder, with slashes
	Data []byte
	Mode fs.FileMode
}

// Within resolves name under root, and refuses one that leaves it by ".." or by a link.
func Within(root, name string) (string, error) {
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return "", err
	}
	if name = filepath.Clean(name); filepath.IsLocal(name) {
		resolved, err := filepath.EvalSymlinks(filepath.Join(root, name))
		if err != nil || strings.HasPrefix(resolved+"/", root+"/") {
			return resolved, err
		}
	}
	return "", fmt.Errorf("%q leads out of its folder; keep the files themselves inside it", name)
}

// Read returns the files under dir, less .git and __pycache__, up to limit bytes
// in all. A link is read as what it names, which must be under dir too.
func Read(dir string, limit int64) ([]File, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	r := reader{root: root, limit: limit}
	if err := r.folder("."); err != nil {
		return nil, err
	}
	return r.files, nil
}

type reader struct {
	root        *os.Root
	limit, size int64
	entries     int
	files       []File
}

func (r *reader) folder(dir string) error {
	entries, err := fs.ReadDir(r.root.FS(), dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if strings.EqualFold(entry.Name(), ".git") || entry.Name() == "__pycache__" {
			continue
		}
		r.entries++
		if r.entries > mostEntries {
			return fmt.Errorf("the folder holds over %d files; move out what is not needed", mostEntries)
		}
		name := path.Join(dir, entry.Name())
		info, err := r.root.Stat(name)
		switch {
		case err != nil && entry.Type() == fs.ModeSymlink:
			err = fmt.Errorf("the link %q is broken or leads out of its folder; put the file itself there", name)
		case err != nil:
		case info.IsDir():
			err = r.folder(name)
		case info.Mode().IsRegular():
			err = r.file(name, info.Mode().Perm())
		default: // opening a pipe would wait for ever
			err = fmt.Errorf("%q is not a regular file; remove it", name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) file(name string, mode fs.FileMode) error {
	file, err := r.root.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, r.limit-r.size+1))
	r.size += int64(len(data))
	if r.size > r.limit {
		return fmt.Errorf("%q takes the folder over its limit of %d MiB; move out what is not needed", name, r.limit>>20)
	}
	r.files = append(r.files, File{name, data, mode})
	return err
}

// Write adds files to dir and syncs them. It replaces none, and of a mode keeps
// only whether the file is a program.
func Write(dir string, files []File) error {
	for _, f := range files {
		name, mode := filepath.Join(dir, f.Path), fs.FileMode(0o666)
		if f.Mode&0o100 != 0 {
			mode = 0o777
		}
		if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			return err
		}
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		_, err = file.Write(f.Data)
		if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
