package flowverse

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/stubs"
)

//go:embed starter.star
var starter string

//go:embed starter_test.star
var starterTests string

// New writes a starter flow, its tests and the stubs for editors into the project's flows, and returns
// the flow's path. It never replaces a file.
func New(workspace, name string) (path string, err error) {
	name = strings.TrimSuffix(name, extension)
	local := localVerse(runnersOf(workspace))
	if err := local.checkNewName(name); err != nil {
		return "", err
	}
	if existing, ok := local.lookup(name); ok {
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
	if _, err := os.Lstat(filepath.Join(local.dir, stubs.FileName)); err != nil {
		_, _ = stubs.Write(local.dir) // the flow works without them
	}
	return path, nil
}

// WriteStubs puts the stubs for editors among the project's flows, and returns their path.
func WriteStubs(workspace string) (string, error) {
	dir := localVerse(runnersOf(workspace)).dir
	if err := os.MkdirAll(dir, 0o777); err != nil { //nolint:gosec // project files, under the umask
		return "", err
	}
	return stubs.Write(dir)
}

func (v verse) checkNewName(name string) error {
	if err := decl.CheckName(name); err != nil {
		return err
	}
	if skipped(name) || moduleName(v.runners, name) != name {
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
