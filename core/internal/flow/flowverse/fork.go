package flowverse

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"path"
	"path/filepath"

	"go.starlark.net/syntax"

	"hmz.local/core/internal/fsutil/tree"
)

const maxModule = 64 << 20

// Fork copies the module that ref names into the project's flows, as the folder
// name or by default its own, and returns the copy's path. It replaces nothing.
// In a language that has no entry file, the copy is a single file of that name.
func Fork(workspace, ref, name string) (string, error) {
	location, _ := split(ref)
	ctx := context.Background()
	local := localVerse(runnersOf(workspace))
	found, err := locate(ctx, local.runners, location)
	if err != nil {
		return "", err
	}
	name = cmp.Or(name, found.module)
	if err := local.checkNewName(name); err != nil {
		return "", err
	}
	dir := filepath.Join(local.dir, name)
	existing, taken := local.lookup(name)
	if _, err := os.Lstat(dir); taken || err == nil {
		return "", fmt.Errorf("%s already exists; edit it, or give the copy another name: hmz flow fork FLOW NAME", cmp.Or(existing.path(), dir))
	}
	files, err := found.contents(ctx)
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
	file := found.fileInFolder(found.module)
	if !isEntry(local.runners, file) { // in its language a flow is one file
		// Link fails if someone has made the file meanwhile.
		copied := dir + filepath.Ext(file)
		return copied, os.Link(filepath.Join(staged, file), copied)
	}
	return filepath.Join(dir, file), os.Rename(staged, dir) // Rename fails if someone has made the folder meanwhile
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
