// Package program finds the programs that extend hmz, which are adapters and runners.
// It holds them to a project's pins, and caches what they say about themselves.
package program

import (
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
)

// Dirs returns PATH, then hmz's own folder. Relative entries are left
// out, or a cloned repository could supply a program.
func Dirs() []string {
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
	if self, err := os.Executable(); err == nil {
		if self, err = filepath.EvalSymlinks(self); err == nil {
			dirs = append(dirs, filepath.Dir(self))
		}
	}
	return dirs
}

// Names returns what follows prefix in the name of each program in [Dirs], perhaps more than once.
func Names(prefix string) (names []string) {
	listed := map[string]bool{}
	for _, dir := range Dirs() {
		real, err := filepath.EvalSymlinks(dir) // PATH often names folders that are gone, and /bin beside /usr/bin
		if err != nil || listed[real] {
			continue
		}
		listed[real] = true
		for _, file := range filesIn(dir) {
			name, ok := strings.CutPrefix(file, prefix)
			if ok && plugin.ValidName(name) && isExecutable(filepath.Join(dir, file)) {
				names = append(names, name)
			}
		}
	}
	return names
}

// filesIn lists a folder. It avoids os.ReadDir, whose sorting is costly for a folder such as /usr/bin.
func filesIn(dir string) []string {
	folder, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0) // as many as can be read
	return names
}

// Executables yields each different program of that name in dirs, in order.
func Executables(dirs []string, name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		seen := map[string]bool{}
		for _, dir := range dirs {
			path := filepath.Join(dir, name)
			if !isExecutable(path) {
				continue
			}
			file, _ := filepath.EvalSymlinks(path)
			if !seen[file] && !yield(path) {
				return
			}
			seen[file] = true
		}
	}
}

func isExecutable(path string) bool {
	_, err := exec.LookPath(path)
	return err == nil
}
