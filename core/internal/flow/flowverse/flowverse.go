// Package flowverse finds and installs flows. A flowverse is a source of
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
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/core/internal/fsutil/textfile"
	"hmz.local/core/internal/fsutil/tree"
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
	// installed says that the folder holds installed releases, each under [owner/]name with its record.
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

// lookup finds a module's file. A folder wins over a file, and Starlark over Python, which is found only so that load can say how
// to port it. A file that cannot be read counts as found, because skipping it would run another flow of the same name.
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

// skipped reports whether a name is no module's: one that starts with _ is a file for others to load, and one with . is hidden.
func skipped(name string) bool { return name == "" || name[0] == '_' || name[0] == '.' }

// A source is the file of one module.
type source struct {
	verse  verse
	module string
	file   string // within the verse
}

func (s source) path() string { return filepath.Join(s.verse.dir, s.file) }

// id is the name that finds the module in its verse.
func (s source) id() string {
	if s.verse.installed {
		return filepath.Dir(s.file)
	}
	return s.module
}

// load compiles the module and runs its top level.
func (s source) load() (*interp.Module, error) {
	if strings.HasSuffix(s.file, ".py") {
		return nil, fmt.Errorf("%s %w", s.path(), ErrPython)
	}
	text, err := s.open()
	if err != nil {
		return nil, err
	}
	return text.Load(s.module)
}

func (s source) open() (interp.Source, error) {
	text, err := read(s.verse.files, s.file, s.path())
	return interp.Source{Path: s.path(), Text: text, Read: s.readBeside}, err
}

// readBeside reads a file in the source's folder, and follows no link out of it.
func (s source) readBeside(file string) ([]byte, error) {
	dir := filepath.Dir(s.path())
	if s.verse.dir == officialDir {
		return read(s.verse.files, file, filepath.Join(dir, file))
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return read(root.FS(), file, filepath.Join(dir, file))
}

func read(files fs.FS, name, label string) (text []byte, err error) {
	defer func() {
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = fmt.Errorf("cannot read %s: %w", label, cause.Err)
		}
	}()
	info, err := fs.Stat(files, name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() { // opening a pipe would wait for ever
		return nil, fmt.Errorf("%s is not a regular file", label)
	}
	file, err := files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return textfile.ReadFrom(file, label, interp.MaxSource)
}

// contents returns the module's files as a folder would hold them. For a module that is a single file, those are the file as
// flow.star, its tests, and all that the two load.
func (s source) contents() ([]tree.File, error) {
	if strings.HasSuffix(s.file, ".py") {
		return nil, fmt.Errorf("%s %w", s.file, ErrPython)
	}
	if path.Base(s.file) == entryFile {
		files, err := tree.Read(filepath.Dir(s.path()), maxModule)
		return slices.DeleteFunc(files, func(f tree.File) bool { return f.Path == recordFile }), err
	}
	entry, err := s.open()
	if err != nil {
		return nil, err
	}
	files := []tree.File{{Path: entryFile, Data: entry.Text}}
	pending := loads(entryFile, entry.Text)
	tests := moduleName(s.file) + testFile
	if _, err := fs.Lstat(s.verse.files, tests); err == nil {
		pending = append(pending, tests)
	}
	for ; len(pending) > 0; pending = pending[1:] {
		name := pending[0]
		if slices.ContainsFunc(files, func(f tree.File) bool { return f.Path == name }) {
			continue
		}
		text, err := s.readBeside(name)
		if err != nil {
			return nil, err
		}
		files = append(files, tree.File{Path: name, Data: text})
		pending = append(pending, loads(name, text)...)
	}
	return files, nil
}

func (s source) entries(shadowed bool) []Entry {
	base := Entry{Name: s.id(), Verse: s.verse.name, Path: s.path(), Shadowed: shadowed}
	if shadowed {
		base.Name = "@" + s.verse.name + "/" + s.id()
	}
	module, err := s.load()
	if err != nil {
		base.Err = err
		return []Entry{base}
	}
	unnamed, _ := module.Flow("") // nil if every flow needs its name
	var entries []Entry
	for _, f := range module.Flows {
		if f.Hidden {
			continue
		}
		entry := base
		entry.Flow = f
		if f != unnamed {
			entry.Name += ":" + f.Name
		}
		entries = append(entries, entry)
	}
	return entries
}
