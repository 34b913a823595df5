package flowverse

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/core/internal/flow/runner"
	"hmz.local/core/internal/fsutil/tree"
	"hmz.local/sdk/plugin/failure"
	contract "hmz.local/sdk/plugin/runner"
)

// runnerVerses returns the folders that the runners name, which are searched after all the flowverses.
func runnerVerses(runners *runner.Set) (all []verse) {
	for l := range runners.All() {
		all = append(all, foldersOf(runners, l)...)
	}
	return all
}

func foldersOf(runners *runner.Set, l *runner.Listing) (all []verse) {
	for _, name := range l.Folders {
		dir, err := paths.Expand(name)
		if err != nil { // there is no home folder
			continue
		}
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(runners.Workspace, dir)
		}
		v := folder(runners, name, dir)
		v.only = l
		all = append(all, v)
	}
	return all
}

// Shadows returns a warning if ref found f, but is also the name of a file in one of the project's
// folders that the bundled runners name. It starts no runner, so it does not know of declared names.
func Shadows(workspace, ref string, f *interp.Flow) (warnings []string) {
	name, _ := split(ref)
	if !decl.IsName(name) {
		return nil
	}
	for _, m := range contract.Bundled() {
		for _, dir := range m.Folders {
			file := filepath.Join(dir, name+m.Extension)
			whole := filepath.Join(workspace, file)
			if _, err := os.Lstat(whole); err == nil && whole != f.Path {
				warnings = append(warnings, fmt.Sprintf("%s means %s; to run the project's other flow of that name, use -f ./%s", name, f.Path, file))
			}
		}
	}
	return warnings
}

// withFaultsOf adds to the error of a search the faults of the runners, since one of those may have hidden the flow.
func withFaultsOf(runners *runner.Set, err error) error {
	for l := range runners.All() {
		if l.Err != nil && !errors.Is(err, l.Err) {
			err = errors.Join(err, l.Usable())
		}
	}
	return err
}

// lookupForeign finds a module that is not in Starlark. It seeks no runner unless a file or a folder has the module's name.
func (v verse) lookupForeign(module string, isFolder bool) (source, bool) {
	if v.runners == nil || !isFolder && !v.hasStem(module) {
		return source{}, false
	}
	for l := range v.runners.All() {
		switch {
		case v.only != nil && v.only != l:
		case isFolder && l.Entry != "" && v.has(module+"/"+l.Entry):
			return source{verse: v, module: module, file: module + "/" + l.Entry}, true
		case v.has(module + l.Extension):
			return source{verse: v, module: module, file: module + l.Extension}, true
		}
	}
	return source{}, false
}

// hasStem reports whether the verse may hold a file that is called module, with some extension.
func (v verse) hasStem(module string) bool {
	entries, err := fs.ReadDir(v.files, ".")
	if err != nil {
		return v.has(".") // a folder that cannot be listed may still be searched
	}
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return strings.TrimSuffix(entry.Name(), path.Ext(entry.Name())) == module
	})
}

// lookupDeclared finds the one module that declares a flow of that name. A module that cannot be read declares none.
func (v verse) lookupDeclared(ctx context.Context, name string) (source, bool, error) {
	cached := v
	cached.runners = runnersOf(v.runners.Workspace) // so that even a run starts no runner for the other files
	sources, _ := v.sources()
	declares := inParallel(sources, func(s source) bool {
		s.verse = cached
		module, err := s.load(ctx)
		return err == nil && slices.ContainsFunc(module.Flows, func(f *interp.Flow) bool { return f.Name == name })
	})
	first := slices.Index(declares, true)
	if first < 0 {
		return source{}, false, context.Cause(ctx)
	}
	found := sources[first]
	if next := slices.Index(declares[first+1:], true); next >= 0 {
		return source{}, false, fmt.Errorf("both %s and %s declare the flow %s; give the path of the one you mean", found.path(), sources[first+1+next].path(), name)
	}
	found.flow = name
	return found, true, nil
}

// inParallel returns what do gives for each item, and keeps every processor busy meanwhile.
func inParallel[T, R any](items []T, do func(T) R) []R {
	results := make([]R, len(items))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0) + 1) // starting a fence waits a little
	for i, item := range items {
		group.Go(func() error {
			results[i] = do(item)
			return nil
		})
	}
	_ = group.Wait() // none fails
	return results
}

// runner returns the runner of the source's language, or nil for Starlark.
func (s source) runner() *runner.Listing { return s.verse.runners.For(s.file) }

func (s source) loadForeign(ctx context.Context) (*interp.Module, error) {
	if _, err := s.open(); err != nil { // a pipe, a dead link and a huge file are refused as in Starlark
		return nil, err
	}
	r, description, err := s.verse.runners.Describe(ctx, s.runner(), s.path())
	if fault, ok := errors.AsType[*contract.Error](err); ok {
		message := fault.Message
		if !strings.Contains(message, path.Base(s.file)) {
			message = s.path() + ": " + message
		}
		return nil, &interp.Error{Failure: failure.New(failure.Script, "%s", message), Trace: fault.Trace}
	}
	if err != nil {
		return nil, err
	}
	return interp.Declare(r, s.module, s.path(), description)
}

// fileInFolder returns the name that the source's file has among its contents, for a module called name.
func (s source) fileInFolder(name string) string {
	switch l := s.runner(); {
	case l == nil:
		return entryFile
	case l.Entry == "":
		return name + l.Extension
	default:
		return l.Entry
	}
}

// foreignContents is contents for a single file that is not in Starlark. If its language has folders,
// the files beside it that it uses go along. A flow that cannot be read uses none, so that it can be forked and fixed.
func (s source) foreignContents(ctx context.Context) ([]tree.File, error) {
	entry, err := s.open()
	if err != nil {
		return nil, err
	}
	files := []tree.File{{Path: s.fileInFolder(s.module), Data: entry.Text}}
	if s.runner().Entry == "" {
		return files, nil
	}
	_, description, _ := s.verse.runners.Describe(ctx, s.runner(), s.path())
	for _, used := range description.Files {
		name, beside := runner.Beside(s.path(), used)
		if !beside || used == s.path() || slices.ContainsFunc(files, func(f tree.File) bool { return f.Path == name }) {
			continue
		}
		if info, err := os.Stat(used); err != nil || info.IsDir() {
			continue
		}
		text, err := s.readBeside(name)
		if err != nil {
			return nil, err
		}
		files = append(files, tree.File{Path: name, Data: text})
	}
	return files, nil
}
