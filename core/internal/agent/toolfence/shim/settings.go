package shim

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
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
		if err := AddSettings(files, os.DirFS(dir), dir, patterns); err != nil {
			return err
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

// AddSettings adds the files of a folder that match the patterns, by their paths under dir.
// It skips anything but a regular file, such as a link that leads nowhere.
func AddSettings(files map[string][]byte, folder fs.FS, dir string, patterns []string) error {
	for _, pattern := range patterns {
		names, err := fs.Glob(folder, pattern)
		if err != nil {
			return err
		}
		for _, name := range names {
			info, _ := fs.Stat(folder, name)
			if info == nil || !info.Mode().IsRegular() {
				continue
			}
			path := filepath.Join(dir, name)
			if files[path], err = readSettings(folder, name); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
		}
	}
	return nil
}

func readSettings(folder fs.FS, name string) ([]byte, error) {
	file, err := folder.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, mostSettings+1))
	if len(content) > mostSettings {
		return nil, errors.New("it is larger than 4 MiB")
	}
	return content, err
}
