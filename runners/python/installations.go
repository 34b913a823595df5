package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// installations returns what a fence that hides the home must show for the user's Pythons to start.
// It names only the parts of folders that really are installations, so that a link cannot open up anything else.
func installations() []string {
	var paths []string
	for _, program := range candidates() {
		paths = append(paths, installationOf(program)...)
	}
	if home, err := os.UserHomeDir(); err == nil {
		// `pip install --user` puts packages here.
		paths = append(paths, matches(home, ".local/lib/python3.*")...)
		paths = append(paths, matches(home, "Library/Python/3.*/lib")...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// installationOf returns the parts of the installation that a program belongs to, and of those that its links lead through.
func installationOf(program string) []string {
	const mostLinks = 10
	var paths []string
	for range mostLinks {
		if !filepath.IsAbs(program) {
			break
		}
		paths = append(paths, partsOf(filepath.Dir(filepath.Dir(program)))...)
		target, err := os.Readlink(program)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(program), target)
		}
		program = target
	}
	return paths
}

func partsOf(prefix string) []string {
	isInstallation := len(matches(prefix, "lib/python3*/os.py")) > 0
	isVenv := len(matches(prefix, "pyvenv.cfg")) > 0
	isPyenv := len(matches(prefix, "shims/python*")) > 0 && len(matches(prefix, "versions")) > 0
	if prefix == "/" || prefix == "/usr" || !isInstallation && !isVenv && !isPyenv {
		return nil
	}
	parts := []string{"bin", "lib", "lib64", "pyvenv.cfg"}
	if isPyenv {
		parts = []string{"bin", "libexec", "plugins", "pyenv.d", "shims", "version", "versions"}
	}
	var paths []string
	for _, part := range parts {
		path := filepath.Join(prefix, part)
		if info, err := os.Lstat(path); err == nil && info.Mode()&os.ModeSymlink == 0 {
			paths = append(paths, path)
		}
	}
	return paths
}

// matches returns the paths in dir that match a pattern. The name of dir is taken as it is.
func matches(dir, pattern string) []string {
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(dir)
	paths, _ := filepath.Glob(filepath.Join(literal, pattern)) // the patterns are well formed
	return paths
}
