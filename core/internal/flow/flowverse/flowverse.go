// Package flowverse finds and installs flows. A flowverse is a place that holds
// them: the project's .hmz/flows (local), the user's ~/.hmz/flows (user), the
// flows inside the binary (official), and what was installed from each index
// that the user added, searched in that order.
package flowverse

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/paths"
)

const (
	extension   = ".star"
	entryFile   = "flow" + extension // of a module that is a folder
	testSuffix  = "_test"
	pythonEntry = "__init__.py"
	official    = "official"
	officialDir = "@" + official
)

// ErrPython is in the error for a flow that is written in Python.
var ErrPython = errors.New("is a Python flow, and flows are now Starlark; docs/porting.md says how to port it")

//go:embed shipped/*.star
var shipped embed.FS

// A verse is one folder of modules.
type verse struct {
	name  string
	dir   string // as shown to the user
	files fs.FS
	// installed says that it holds releases, each under [owner/]name with a record.
	installed bool
}

func folder(name, dir string) verse { return verse{name: name, dir: dir, files: os.DirFS(dir)} }

func officialVerse() verse {
	files, _ := fs.Sub(shipped, "shipped") // fails only for an invalid name
	return verse{name: official, dir: officialDir, files: files}
}

func projectFlows(workspace string) string { return filepath.Join(paths.Project(workspace), "flows") }

// verses returns the flowverses in the order that they are searched.
func verses(workspace string) ([]verse, error) {
	user, err := paths.UserFlows()
	if err != nil {
		return nil, err
	}
	added, err := stored()
	return append([]verse{folder("local", projectFlows(workspace)), folder("user", user), officialVerse()}, added...), err
}

// lookup finds a module's file. A folder wins over a file, and Starlark over
// Python, which is found only so that load can say what to do with it. A file
// that is there but out of reach counts as found: passing over it would run
// another flow of the same name.
func (v verse) lookup(module string) (source, bool) {
	if v.installed {
		return v.lookupInstalled(module)
	}
	candidates := []string{module + extension, module + ".py"}
	if info, err := fs.Stat(v.files, module); err == nil && info.IsDir() {
		candidates = []string{module + "/" + entryFile, module + extension, module + "/" + pythonEntry, module + ".py"}
	}
	for _, file := range candidates {
		if _, err := fs.Lstat(v.files, file); err == nil || errors.Is(err, fs.ErrPermission) {
			return source{v, module, file}, true
		}
	}
	return source{}, false
}

// sources lists the verse's modules by name.
func (v verse) sources() ([]source, error) {
	names, err := v.names()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot list %s: %w", v.dir, err)
	}
	slices.Sort(names)
	var found []source
	for _, name := range slices.Compact(names) {
		if s, ok := v.lookup(name); ok {
			found = append(found, s)
		}
	}
	return found, nil
}

func (v verse) names() (names []string, err error) {
	if v.installed {
		records, err := v.records()
		return slices.Collect(maps.Keys(records)), err
	}
	entries, err := fs.ReadDir(v.files, ".")
	for _, entry := range entries {
		if name := moduleName(entry.Name()); !skipped(name) && !strings.HasSuffix(entry.Name(), testFile) {
			names = append(names, name)
		}
	}
	return names, err
}

func moduleName(file string) string {
	return strings.TrimSuffix(strings.TrimSuffix(file, extension), ".py")
}

// skipped reports whether a name is left to helpers and editors' files.
func skipped(name string) bool { return name == "" || name[0] == '_' || name[0] == '.' }
