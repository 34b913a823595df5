// Package hardlink gives files that will never change a second name, so that
// two folders each have all of them, and the disk has them once.
package hardlink

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// Into makes the folder dir, and links each file into it. files maps the new names to the
// files' paths. Where the file system cannot link a file, Into copies it.
func Into(dir string, files map[string]string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for name, path := range files {
		path, err := filepath.EvalSymlinks(path) // Linux would link the symbolic link itself
		if err != nil {
			return err
		}
		to := filepath.Join(dir, name)
		if os.Link(path, to) == nil {
			continue
		}
		if err := copyFile(path, to); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

// Sync makes the files in dir, and their names, survive a power cut. A run that
// was killed may not have synced a file that is linked there.
func Sync(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	names, err := folder.Readdirnames(-1)
	if err != nil {
		return err
	}
	for _, name := range names {
		file, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	_ = folder.Sync() // some file systems cannot sync a folder
	return nil
}
