package tree

import (
	"io/fs"
	"os"
	"path/filepath"
)

// Purge is [os.RemoveAll] for a folder that may hold read-only ones, as Go's module cache does.
func Purge(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // if this fails, RemoveAll reports it
		}
		return nil
	})
	return os.RemoveAll(dir)
}
