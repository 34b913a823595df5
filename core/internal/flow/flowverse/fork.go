package flowverse

import (
	"cmp"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/syntax"

	"hmz.local/core/internal/fsutil/tree"
)

const maxModule = 64 << 20

// Fork copies the module that ref names into the project's flows, as the folder
// name or by default its own, and returns the copy's path. It replaces nothing.
func Fork(workspace, ref, name string) (string, error) {
	place, _ := split(ref)
	found, err := locate(workspace, place)
	if err != nil {
		return "", err
	}
	name = cmp.Or(name, found.module)
	if err := checkNewName(name); err != nil {
		return "", err
	}
	local := folder("local", projectFlows(workspace))
	dir := filepath.Join(local.dir, name)
	existing, taken := local.lookup(name)
	if _, err := os.Lstat(dir); taken || err == nil {
		return "", fmt.Errorf("%s already exists; edit it, or give the copy another name: hmz flow fork FLOW NAME", cmp.Or(existing.path(), dir))
	}
	files, err := found.contents()
	if err != nil {
		return "", err
	}
	const never = math.MaxInt64 // here what looks like a leftover may be the user's own
	staged, err := tree.Stage(dir, 0o777, never)
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(staged)
	if err := tree.Write(staged, files); err != nil {
		return "", err
	}
	return filepath.Join(dir, entryFile), os.Rename(staged, dir) // which refuses a folder that has appeared
}

// contents returns the module as a folder: its own, or for a single file that
// file as flow.star, its tests, and all that the two load.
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
	files, pending := []tree.File{{Path: entryFile, Data: entry.Text}}, loads(entryFile, entry.Text)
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
		files, pending = append(files, tree.File{Path: name, Data: text}), append(pending, loads(name, text)...)
	}
	return files, nil
}

// loads returns the files that a file loads. One that does not parse loads none:
// it may be forked to be mended.
func loads(name string, text []byte) (names []string) {
	file, err := new(syntax.FileOptions).Parse(name, text, 0)
	if err != nil {
		return nil
	}
	for _, statement := range file.Stmts {
		if load, ok := statement.(*syntax.LoadStmt); ok {
			names = append(names, path.Join(path.Dir(name), load.ModuleName()))
		}
	}
	return names
}
