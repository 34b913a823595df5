// Package flowverse finds and installs flows. A flowverse is a source of
// them: the project's .hmz/flows (local), the user's ~/.hmz/flows (user), the
// flows inside the binary (official), and what was installed from each index
// that the user added, searched in that order. After them come the folders that
// runners name.
//
// An install fetches and checks every release before it puts the first in place. If it is killed, each flow is whole, old or
// new, and repeating it finishes the work. A second install waits. Credentials in a URL are left out of output, epics and
// .installed.json; an index's own stay in its .git/config, which only the user can read. No project's pins apply to an install.
package flowverse

import (
	"context"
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
	"hmz.local/core/internal/flow/runner"
	"hmz.local/core/internal/fsutil/textfile"
	"hmz.local/core/internal/fsutil/tree"
)

const (
	extension   = ".star"
	entryFile   = "flow" + extension // of a module that is a folder
	testSuffix  = "_test"
	official    = "official"
	officialDir = "@" + official
)

//go:embed shipped/*.star
var shipped embed.FS

// A verse is one folder of modules.
type verse struct {
	name  string
	dir   string // as shown to the user
	files fs.FS
	// installed says that the folder holds installed releases, each under [owner/]name with its record.
	installed bool

	runners *runner.Set     // finds the flows that are not in Starlark
	only    *runner.Listing // if the folder is one that a runner names, and so holds that runner's flows alone
}

func folder(runners *runner.Set, name, dir string) verse {
	return verse{name: name, dir: dir, files: os.DirFS(dir), runners: runners}
}

// localVerse returns the project's own flows.
func localVerse(runners *runner.Set) verse {
	return folder(runners, "local", projectFlows(runners.Workspace))
}

// runnersOf returns the runners of a workspace, none of which has been sought yet.
func runnersOf(workspace string) *runner.Set { return &runner.Set{Workspace: workspace} }

func officialVerse() verse {
	files, _ := fs.Sub(shipped, "shipped") // fails only for an invalid name
	return verse{name: official, dir: officialDir, files: files}
}

func projectFlows(workspace string) string { return filepath.Join(paths.Project(workspace), "flows") }

// verses returns the flowverses in the order that they are searched. It looks for no runner.
func verses(runners *runner.Set) ([]verse, error) {
	user, err := paths.UserFlows()
	if err != nil {
		return nil, err
	}
	added, err := stored(runners)
	return append([]verse{localVerse(runners), folder(runners, "user", user), officialVerse()}, added...), err
}

// lookup finds a module's file. Starlark wins over other languages, and within a language a folder wins over a file.
func (v verse) lookup(module string) (source, bool) {
	if v.installed {
		return v.lookupInstalled(module)
	}
	info, err := fs.Stat(v.files, module)
	isFolder := err == nil && info.IsDir()
	switch {
	case v.only != nil:
	case isFolder && v.has(module+"/"+entryFile):
		return source{verse: v, module: module, file: module + "/" + entryFile}, true
	case v.has(module + extension):
		return source{verse: v, module: module, file: module + extension}, true
	}
	return v.lookupForeign(module, isFolder)
}

// has reports whether a file is there. One that cannot be read counts, because skipping it would run another flow of the same name.
func (v verse) has(file string) bool {
	_, err := fs.Lstat(v.files, file)
	return err == nil || errors.Is(err, fs.ErrPermission)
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
		if skipped(entry.Name()) || strings.HasSuffix(entry.Name(), testFile) {
			continue
		}
		if entry.IsDir() {
			names = append(names, entry.Name())
		} else {
			names = append(names, moduleName(v.runners, entry.Name()))
		}
	}
	return names, err
}

// moduleName returns a file's name without its extension, if that is the extension of a flow.
func moduleName(runners *runner.Set, file string) string {
	if path.Ext(file) == extension || runners.For(file) != nil {
		return strings.TrimSuffix(file, path.Ext(file))
	}
	return file
}

// isEntry reports whether a file has a name that makes its folder a module.
func isEntry(runners *runner.Set, file string) bool {
	if l := runners.For(file); l != nil {
		return filepath.Base(file) == l.Entry
	}
	return filepath.Base(file) == entryFile
}

// skipped reports whether a name is no module's: one that starts with _ is a file for others to load, and one with . is hidden.
func skipped(name string) bool { return name == "" || name[0] == '_' || name[0] == '.' }

// A source is the file of one module.
type source struct {
	verse  verse
	module string
	file   string // within the verse
	flow   string // the flow that the search picked, if it went by a declared name
}

func (s source) path() string { return filepath.Join(s.verse.dir, s.file) }

// id is the name that finds the module in its verse.
func (s source) id() string {
	if s.verse.installed {
		return filepath.Dir(s.file)
	}
	return s.module
}

// load compiles the module and runs its top level, or has its runner do that.
func (s source) load(ctx context.Context) (*interp.Module, error) {
	if s.runner() != nil {
		return s.loadForeign(ctx)
	}
	text, err := s.open()
	if err != nil {
		return nil, err
	}
	return text.Load(s.module)
}

func (s source) open() (interp.Source, error) {
	if err := s.checkPlace(); err != nil {
		return interp.Source{Path: s.path()}, err
	}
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
func (s source) contents(ctx context.Context) ([]tree.File, error) {
	if isEntry(s.verse.runners, s.file) || s.verse.installed {
		files, err := tree.Read(filepath.Dir(s.path()), maxModule)
		return slices.DeleteFunc(files, func(f tree.File) bool { return f.Path == recordFile }), err
	}
	if s.runner() != nil {
		return s.foreignContents(ctx)
	}
	entry, err := s.open()
	if err != nil {
		return nil, err
	}
	files := []tree.File{{Path: entryFile, Data: entry.Text}}
	pending := loads(entryFile, entry.Text)
	tests := strings.TrimSuffix(s.file, extension) + testFile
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
