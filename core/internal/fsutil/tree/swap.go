package tree

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"hmz.local/core/internal/fsutil/filelock"
)

const asideSuffix = ".aside"

func beside(dir, suffix string) string {
	return filepath.Join(filepath.Dir(dir), "."+filepath.Base(dir)+suffix)
}

// Stage makes an empty folder .<name>.XXXXXXXX beside dir. It first removes
// those that killed processes left there, once they are older than stale.
func Stage(dir string, mode fs.FileMode, stale time.Duration) (string, error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o777); err != nil {
		return "", err
	}
	Recover(dir)
	entries, _ := os.ReadDir(filepath.Dir(dir)) // a leftover harms nothing
	for _, entry := range entries {
		name := filepath.Join(filepath.Dir(dir), entry.Name())
		if tail, ours := strings.CutPrefix(name, beside(dir, ".")); ours && entry.IsDir() && !strings.Contains(tail, ".") {
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > stale {
				_ = os.RemoveAll(name)
			}
		}
	}
	staged := beside(dir, "."+rand.Text()[:8])
	return staged, os.Mkdir(staged, mode)
}

// Replace puts the folder staged at dir and deletes what was there. If it is
// killed, dir is one or the other, whole, at the latest after [Recover].
func Replace(staged, dir string) error {
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return os.Rename(staged, dir)
	}
	if exchange(staged, dir) != nil { // some file systems, such as NFS, cannot swap two folders
		return replaceInSteps(staged, dir)
	}
	_ = os.RemoveAll(staged) // if this fails, a later Stage removes it
	return nil
}

func replaceInSteps(staged, dir string) error {
	aside := beside(dir, asideSuffix)
	if err := errors.Join(os.RemoveAll(aside), os.Rename(dir, aside)); err != nil {
		return err
	}
	if err := os.Rename(staged, dir); err != nil {
		Recover(dir)
		return err
	}
	_ = os.RemoveAll(aside) // if this fails, a later Stage removes it
	return nil
}

// Recover puts back a folder that a killed [Replace] had moved aside.
func Recover(dir string) {
	_ = os.Rename(beside(dir, asideSuffix), dir) // fails if there is none, or if dir is there
}

// Aside returns the name of the folder that an entry is the set-aside copy of,
// else the entry's own.
func Aside(entry string) string {
	if name, ok := strings.CutSuffix(entry, asideSuffix); ok {
		return strings.TrimPrefix(name, ".")
	}
	return entry
}

// Remove takes dir away in one rename, and then deletes it.
func Remove(dir string) error {
	gone := beside(dir, "."+rand.Text()[:8])
	if err := os.RemoveAll(beside(dir, asideSuffix)); err != nil { // otherwise Recover would bring it back
		return err
	}
	if err := os.Rename(dir, gone); err != nil {
		return err
	}
	return os.RemoveAll(gone)
}

// Lock waits for the lock file at path, and returns what releases it.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	lock, err := filelock.Hold(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w; if another hmz holds it, try again when that has ended", path, err)
	}
	return func() { _ = lock.Close() }, nil
}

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
