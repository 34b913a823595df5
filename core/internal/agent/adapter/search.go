package adapter

import (
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
)

// searchDirs returns PATH, then hmz's own folder. Relative entries are left
// out, or a cloned repository could supply an adapter.
func searchDirs() []string {
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
	if self, err := os.Executable(); err == nil {
		if self, err = filepath.EvalSymlinks(self); err == nil {
			dirs = append(dirs, filepath.Dir(self))
		}
	}
	return dirs
}

// programDirs adds the places where installers put a CLI, which the PATH of a
// cron job or a service often lacks.
func programDirs() []string {
	dirs := searchDirs()
	if home, err := os.UserHomeDir(); err == nil {
		dirs = append(dirs, filepath.Join(home, ".local", "bin"))
	}
	return append(dirs, "/usr/local/bin", "/opt/homebrew/bin", "/usr/bin", "/bin")
}

// installedNames returns the name of every adapter, perhaps more than once.
func installedNames() (names []string) {
	listed := map[string]bool{}
	for _, dir := range searchDirs() {
		real, err := filepath.EvalSymlinks(dir) // PATH often names folders that are gone, and /bin beside /usr/bin
		if err != nil || listed[real] {
			continue
		}
		listed[real] = true
		for _, file := range filesIn(dir) {
			name, ok := strings.CutPrefix(file, plugin.BinaryPrefix)
			if ok && plugin.ValidName(name) && isExecutable(filepath.Join(dir, file)) {
				names = append(names, name)
			}
		}
	}
	return names
}

// filesIn spares the sorting and the entries of os.ReadDir, which /usr/bin makes costly.
func filesIn(dir string) []string {
	folder, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0) // as many as can be read
	return names
}

// executables yields each different program of that name in dirs, in order.
func executables(dirs []string, name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		seen := map[string]bool{}
		for _, dir := range dirs {
			path := filepath.Join(dir, name)
			if !isExecutable(path) {
				continue
			}
			if file, _ := filepath.EvalSymlinks(path); !seen[file] {
				seen[file] = true
				if !yield(path) {
					return
				}
			}
		}
	}
}

func isExecutable(path string) bool {
	_, err := exec.LookPath(path)
	return err == nil
}
