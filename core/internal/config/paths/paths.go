// Package paths says where hmz keeps its files. docs/files.md has the layout.
package paths

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	homeVariable = "HUMANIZE_HOME"
	folder       = ".hmz"
	formerFolder = ".humanize"
)

// Home returns the absolute path of hmz's home: $HUMANIZE_HOME, else ~/.hmz,
// to which a ~/.humanize is first moved. Its first writer creates it.
func Home() (string, error) {
	if home := os.Getenv(homeVariable); home != "" {
		return filepath.Abs(home)
	}
	return userFolder()
}

// UserFlows returns ~/.hmz/flows, whatever HUMANIZE_HOME says.
func UserFlows() (string, error) {
	dir, err := userFolder()
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "flows"), nil
}

func userFolder() (string, error) {
	user, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("cannot find your home folder: %w; set HOME", err)
	}
	if os.Getenv(homeVariable) == "" {
		moveFormer(user)
	}
	return filepath.Abs(filepath.Join(user, folder))
}

// Project returns the workspace's .hmz folder, to which its .humanize is first
// moved. The folder may not exist.
func Project(workspace string) string {
	if !pinned(filepath.Join(workspace, formerFolder)) {
		moveFormer(workspace)
	}
	return filepath.Join(workspace, folder)
}

// pinned reports whether HUMANIZE_HOME keeps a .humanize where it is: the
// variable names that folder, or it is set and the folder is the user's own.
func pinned(former string) bool {
	home := os.Getenv(homeVariable)
	if home == "" {
		return false
	}
	user, err := os.UserHomeDir()
	return sameFile(former, home) || err == nil && sameFile(former, filepath.Join(user, formerFolder))
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// moveFormer renames parent's .humanize to .hmz, unless there is one already.
func moveFormer(parent string) {
	from, to := filepath.Join(parent, formerFolder), filepath.Join(parent, folder)
	if _, err := os.Lstat(to); !errors.Is(err, fs.ErrNotExist) {
		return
	}
	if info, err := os.Stat(from); err == nil && info.IsDir() {
		_ = os.Rename(from, to) // a folder that cannot be moved is just not used
	}
}

// Workspace returns the folder dir as an absolute path without symbolic links.
// An empty dir is the current folder.
func Workspace(dir string) (string, error) {
	path, err := filepath.Abs(dir)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return "", fmt.Errorf("cannot find the workspace: %w; run hmz in a folder that exists", err)
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", fmt.Errorf("the workspace %s is not a folder", path)
	}
	return path, nil
}

// Key returns the name of the folder that holds a workspace's epics. Two
// workspaces may share a key.
func Key(workspace string) string {
	const longestName, digestBytes = 255, 8
	key := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, workspace)
	if len(key) <= longestName {
		return key
	}
	digest := sha256.Sum256([]byte(workspace))
	return fmt.Sprintf("%s-%x", key[:longestName-1-2*digestBytes], digest[:digestBytes])
}
