package shim

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// SettingsVerb prints a project's files of settings. It stands after "hmz internal" and before glob patterns.
const SettingsVerb = "project-settings"

// mostSettings bounds one such file.
const mostSettings = 4 << 20

func init() {
	if len(os.Args) < 3 || os.Args[1] != "internal" || os.Args[2] != SettingsVerb {
		return
	}
	if err := printSettings(os.Args[3:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func printSettings(patterns []string) error {
	workdir, err := os.Getwd()
	if err != nil {
		return err
	}
	files := map[string][]byte{}
	for _, dir := range projectFolders(workdir) {
		for _, pattern := range patterns {
			names, err := fs.Glob(os.DirFS(dir), pattern)
			if err != nil {
				return err
			}
			for _, name := range names {
				if err := addFile(files, filepath.Join(dir, name)); err != nil {
					return err
				}
			}
		}
	}
	return json.NewEncoder(os.Stdout).Encode(files)
}

// projectFolders returns workdir, and those above it up to its repository's top.
// The user's home itself is never a project's folder.
func projectFolders(workdir string) []string {
	home, _ := filepath.EvalSymlinks(os.Getenv("HOME")) // "" matches no folder
	var dirs []string
	for dir := workdir; dir != home && dir != os.Getenv("HOME") && dir != "/"; dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dirs
		}
	}
	return dirs[:min(1, len(dirs))]
}

// addFile skips anything but a regular file, such as a link that leads nowhere.
func addFile(files map[string][]byte, path string) error {
	info, _ := os.Stat(path)
	if info == nil || !info.Mode().IsRegular() {
		return nil
	}
	if info.Size() > mostSettings {
		return fmt.Errorf("%s is larger than 4 MiB", path)
	}
	content, err := os.ReadFile(path)
	files[path] = content
	return err
}
