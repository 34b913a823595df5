package flowverse

import (
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"hmz.local/core/internal/flow/interp"
)

const testFile = testSuffix + extension

// A TestFile holds tests of the module beside it: NAME_test.star for NAME.star,
// and every *_test.star in the folder of a flow.star.
type TestFile struct{ file source }

// Tests returns the test files of the flow that ref names, or for "" those of
// the project. A ref may also be the path of one test file.
func Tests(workspace, ref string) ([]TestFile, error) {
	if ref == "" {
		local := folder("local", projectFlows(workspace))
		files := local.tests("*"+testFile, "*/*"+testFile)
		if len(files) == 0 {
			return nil, fmt.Errorf("%s holds no *%s; `hmz flow new NAME` writes a flow with its tests", local.dir, testFile)
		}
		return files, nil
	}
	place, _ := split(ref)
	found, err := locate(workspace, place)
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(found.file, testFile) {
		return []TestFile{{found}}, nil
	}
	dir, own := filepath.Dir(found.path()), found.module+testFile
	beside := found.verse
	if dir != officialDir {
		beside = folder("", dir)
	}
	if _, err := fs.Lstat(beside.files, own); err == nil && path.Base(found.file) != entryFile {
		return []TestFile{{source{beside, moduleName(own), own}}}, nil
	}
	if files := beside.tests("*" + testFile); path.Base(found.file) == entryFile && len(files) > 0 {
		return files, nil
	}
	return nil, fmt.Errorf("%s has no tests; write them in %s", found.module, filepath.Join(dir, own))
}

func (v verse) tests(patterns ...string) (files []TestFile) {
	for _, pattern := range patterns {
		names, _ := fs.Glob(v.files, pattern) // fails only for a bad pattern
		for _, name := range names {
			if base := path.Base(name); base[0] != '.' { // an editor's
				files = append(files, TestFile{source{v, moduleName(base), name}})
			}
		}
	}
	return files
}

// Open reads the file. Its Path is set even if that fails.
func (t TestFile) Open() (interp.Source, error) { return t.file.open() }

// Find returns a flow to test: for "" or ":name" one of the module beside the
// file, and else the one that such a module would get by calling ref.
func (t TestFile) Find(workspace, ref string) (_ *interp.Flow, err error) {
	place, name := split(ref)
	subject := t.subject()
	if place != "" {
		if subject, err = locateFrom(workspace, subject.path(), place); err != nil {
			return nil, err
		}
	}
	return subject.flow(name)
}

func (t TestFile) subject() source {
	v, dir := t.file.verse, path.Dir(t.file.file)
	if _, err := fs.Lstat(v.files, path.Join(dir, entryFile)); err == nil {
		return source{v, filepath.Base(filepath.Dir(t.file.path())), path.Join(dir, entryFile)}
	}
	module := strings.TrimSuffix(t.file.module, testSuffix)
	return source{v, module, path.Join(dir, module+extension)}
}
