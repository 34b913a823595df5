package flowverse

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"os"
	"path"
	"path/filepath"
	"strings"

	"go.starlark.net/syntax"

	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/fsutil/tree"
)

//go:embed starter.star
var starter string

//go:embed starter_test.star
var starterTests string

// New writes a starter flow and its tests into the project's flows, and returns
// the flow's path. It never replaces a file.
func New(workspace, name string) (path string, err error) {
	name = strings.TrimSuffix(name, extension)
	if err := checkNewName(name); err != nil {
		return "", err
	}
	local := folder("local", projectFlows(workspace))
	// A Python flow is no obstacle: the new file is where its port goes.
	if existing, ok := local.lookup(name); ok && strings.HasSuffix(existing.file, extension) {
		return "", fmt.Errorf("%s already exists; edit it, or choose another name", existing.path())
	}
	if err := os.MkdirAll(local.dir, 0o777); err != nil { //nolint:gosec // project files, under the umask
		return "", err
	}
	path = filepath.Join(local.dir, name+extension)
	if err := create(path, starter, name); err != nil {
		return "", err
	}
	// Tests that were written first stay as they are.
	if err := create(filepath.Join(local.dir, name+testFile), starterTests, name); err != nil && !errors.Is(err, os.ErrExist) {
		return "", errors.Join(err, os.Remove(path))
	}
	return path, nil
}

func checkNewName(name string) error {
	if err := decl.CheckName(name); err != nil {
		return err
	}
	if skipped(name) || moduleName(name) != name {
		return fmt.Errorf("a flow called %q could not be found by name; choose one that neither starts with _ nor ends like a file", name)
	}
	if strings.HasSuffix(name, testSuffix) {
		return fmt.Errorf("%s%s would be taken for a file of tests; choose a name that does not end in %s", name, extension, testSuffix)
	}
	return nil
}

func create(path, template, name string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666) //nolint:gosec // a project file, under the umask
	if err != nil {
		return err
	}
	_, err = file.WriteString(strings.ReplaceAll(template, "NAME", name))
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

const maxModule = 64 << 20

// Fork copies the module that ref names into the project's flows, as the folder
// name or by default its own, and returns the copy's path. It replaces nothing.
func Fork(workspace, ref, name string) (string, error) {
	location, _ := split(ref)
	found, err := locate(workspace, location)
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
	const never = math.MaxInt64 // in the project, a folder that looks like an old staging folder may be the user's own
	staged, err := tree.Stage(dir, 0o777, never)
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(staged)
	if err := tree.Write(staged, files); err != nil {
		return "", err
	}
	return filepath.Join(dir, entryFile), os.Rename(staged, dir) // Rename fails if someone has made the folder meanwhile
}

// loads returns the files that a file loads. A file that does not parse loads none, so that a broken flow can be forked and fixed.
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
