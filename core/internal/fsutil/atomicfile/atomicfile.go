// Package atomicfile replaces a file so that a reader, or a power cut, finds
// either all of the old content or all of the new.
package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Write writes data to .<name>.<random>.new beside path, syncs it and renames
// it over path. An existing file keeps its mode and a new one gets perm. If
// path is a symbolic link, the link stays and its target is replaced.
func Write(path string, data []byte, perm fs.FileMode) error {
	path, err := follow(path)
	if err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil {
		perm = info.Mode().Perm()
	}
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*.new")
	if err != nil {
		return err
	}
	_, err = temp.Write(data)
	if err = errors.Join(err, temp.Chmod(perm), temp.Sync(), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
	}
	return err
}

// follow resolves links as [filepath.EvalSymlinks] does, except that the last
// target need not exist.
func follow(path string) (string, error) {
	const mostLinks = 40
	for range mostLinks {
		dir, name := filepath.Split(path)
		dir, err := filepath.EvalSymlinks(dir + ".")
		if err != nil {
			return "", err
		}
		path = filepath.Join(dir, name)
		target, _ := os.Readlink(path)
		switch {
		case target == "": // not a link
			return path, nil
		case filepath.IsAbs(target):
			path = target
		default:
			path = dir + "/" + target // Join would cancel a ".." against a link
		}
	}
	return "", &fs.PathError{Op: "write", Path: path, Err: syscall.ELOOP}
}
