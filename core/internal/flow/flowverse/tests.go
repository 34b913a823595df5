package flowverse

import (
	"cmp"
	"context"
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
	runners := runnersOf(workspace)
	if ref == "" {
		local := localVerse(runners)
		files := local.tests("*"+testFile, "*/*"+testFile)
		if len(files) == 0 {
			return nil, fmt.Errorf("%s holds no *%s; `hmz flow new NAME` writes a flow with its tests", local.dir, testFile)
		}
		return files, nil
	}
	location, _ := split(ref)
	found, err := locate(context.Background(), runners, location)
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(found.file, testFile) {
		return []TestFile{{found}}, nil
	}
	dir := filepath.Dir(found.path())
	own := found.module + testFile
	beside := found.verse
	if dir != officialDir {
		beside = folder(runners, "", dir)
	}
	hasFolder := isEntry(runners, found.file)
	if _, err := fs.Lstat(beside.files, own); err == nil && !hasFolder {
		return []TestFile{{source{verse: beside, module: moduleName(nil, own), file: own}}}, nil
	}
	if files := beside.tests("*" + testFile); hasFolder && len(files) > 0 {
		return files, nil
	}
	return nil, fmt.Errorf("%s has no tests; write them in %s", found.module, filepath.Join(dir, own))
}

func (v verse) tests(patterns ...string) (files []TestFile) {
	for _, pattern := range patterns {
		names, _ := fs.Glob(v.files, pattern) // fails only for a bad pattern
		for _, name := range names {
			if base := path.Base(name); base[0] != '.' { // a hidden file is an editor's temporary one
				files = append(files, TestFile{source{verse: v, module: moduleName(nil, base), file: name}})
			}
		}
	}
	return files
}

// Open reads the file. Its Path is set even if that fails.
func (t TestFile) Open() (interp.Source, error) { return t.file.open() }

// Find returns a flow to test. For "" or ":name" that is a flow of the module beside the file, and for any other ref the flow that
// this module would get by calling it.
func (t TestFile) Find(workspace, ref string) (*interp.Flow, error) {
	location, name := split(ref)
	ctx := context.Background()
	subject := t.subject()
	if location != "" {
		var err error
		if subject, err = locateFrom(ctx, runnersOf(workspace), subject.path(), location); err != nil {
			return nil, err
		}
	}
	module, err := subject.load(ctx)
	if err != nil {
		return nil, err
	}
	return module.Flow(cmp.Or(name, subject.flow))
}

func (t TestFile) subject() source {
	v := t.file.verse
	dir := path.Dir(t.file.file)
	module := strings.TrimSuffix(t.file.module, testSuffix)
	for file := range filesAt(v.runners, dir, module) {
		if path.Dir(file) != dir || !v.has(file) {
			continue
		}
		if isEntry(v.runners, file) {
			module = filepath.Base(filepath.Dir(t.file.path()))
		}
		return source{verse: v, module: module, file: file}
	}
	return source{verse: v, module: module, file: path.Join(dir, module+extension)}
}
