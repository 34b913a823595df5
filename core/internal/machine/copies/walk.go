package copies

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// These stand in for io/fs, which refuses a name that is not UTF-8. They pass over
// what cannot be read, since that cannot be copied either.

// entries lists a folder.
func entries(root *os.Root, name string) []fs.FileInfo { return firstEntries(root, name, -1) }

func firstEntries(root *os.Root, name string, most int) []fs.FileInfo {
	dir, err := root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer dir.Close()
	found, _ := dir.Readdir(most)
	return found
}

// walk calls visit with a file, or with a folder and all in it.
func walk(root *os.Root, name string, visit func(name string, info fs.FileInfo) error) error {
	info, err := root.Lstat(name)
	if err != nil {
		return nil //nolint:nilerr // see above
	}
	return walkFrom(root, name, info, visit)
}

func walkFrom(root *os.Root, name string, info fs.FileInfo, visit func(string, fs.FileInfo) error) error {
	if err := visit(name, info); err != nil || !info.IsDir() {
		return err
	}
	for _, inner := range entries(root, name) {
		if err := walkFrom(root, filepath.Join(name, inner.Name()), inner, visit); err != nil {
			return err
		}
	}
	return nil
}

func has(root *os.Root, name string) bool {
	_, err := root.Lstat(name)
	return err == nil
}
