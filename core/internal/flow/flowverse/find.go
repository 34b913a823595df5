package flowverse

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/core/internal/flow/runner"
)

// Find returns the flow that ref names, and loads no other module. A ref is a
// [@verse/][owner/]name, a path or git+URL, and may end in :flow to pick one of several.
// It is for showing a flow, so a runner's description may come from the cache.
func Find(workspace, ref string) (*interp.Flow, error) {
	pins := Pins{runners: runnersOf(workspace)}
	return pins.Find(context.Background(), workspace, nil, ref)
}

// FindFrom is [Find] for a flow that calls another. ":name" is a flow of the
// caller's own module, a name is sought among the caller's neighbours first, and
// a path is relative to the caller's file.
func FindFrom(workspace string, caller *interp.Flow, ref string) (*interp.Flow, error) {
	return new(Pins).Find(context.Background(), workspace, caller, ref)
}

// PathOf returns the file of the flow that ref names, and does not load it.
func PathOf(ctx context.Context, workspace, ref string) (string, error) {
	location, _ := split(ref)
	found, err := locate(ctx, runnersOf(workspace), location)
	return found.path(), err
}

// Check loads the module that ref names. It returns its flows, or the one that
// ref picks, and what looks wrong in the file.
func Check(ctx context.Context, workspace, ref string) (flows []*interp.Flow, warnings []string, err error) {
	module, name, err := new(Pins).open(ctx, workspace, nil, ref)
	if err != nil {
		return nil, nil, err
	}
	if err := module.Mistakes(); err != nil {
		return nil, module.Warnings(), err
	}
	if name == "" {
		return module.Flows, module.Warnings(), nil
	}
	picked, err := module.Flow(name)
	if err != nil {
		return nil, nil, err
	}
	return []*interp.Flow{picked}, module.Warnings(), nil
}

func split(ref string) (location, name string) {
	if i := strings.LastIndexByte(ref, ':'); i >= 0 && !strings.Contains(ref[i:], "/") {
		return ref[:i], ref[i+1:]
	}
	return ref, ""
}

func isPath(runners *runner.Set, location string) bool {
	return location != "" && !strings.Contains(location, "://") &&
		(strings.ContainsAny(location[:1], "./~") || location[0] != '@' && moduleName(runners, location) != location)
}

// locate finds the module at a location, which is a ref without its :flow. A bare name is sought in the near verses first.
func locate(ctx context.Context, runners *runner.Set, location string, near ...verse) (source, error) {
	switch {
	case location == "":
		return source{}, errors.New("no flow is named; `hmz flow list` shows them")
	case IsGit(location):
		return (&Pins{runners: runners}).locate(ctx, location)
	case strings.Contains(location, "://"):
		return source{}, errors.New("a flow in a repository is written git+URL[@REV][#SUBDIR]")
	case isPath(runners, location):
		return locatePath(runners, runners.Workspace, location)
	}
	all, err := verses(runners)
	if err != nil {
		return source{}, err
	}
	qualified, ok := strings.CutPrefix(location, "@")
	if !ok {
		all = append(near, all...)
		if found, ok, err := firstIn(ctx, all, location); ok || err != nil {
			return found, err
		}
		last := runnerVerses(runners)
		if found, ok, err := firstIn(ctx, last, location); ok || err != nil {
			return found, err
		}
		return source{}, withFaultsOf(runners, notFound(append(all, last...), "", location))
	}
	verseName, module, _ := strings.Cut(qualified, "/")
	var names []string
	for _, v := range all {
		names = append(names, v.name)
	}
	all = slices.DeleteFunc(all, func(v verse) bool { return v.name != verseName })
	if len(all) == 0 {
		return source{}, fmt.Errorf("there is no flowverse %q; %s", verseName, suggest.Hint(verseName, slices.Compact(names)))
	}
	if found, ok, err := firstIn(ctx, all, module); ok || err != nil {
		return found, err
	}
	return source{}, notFound(all, "@"+verseName+"/", module)
}

func locateFrom(ctx context.Context, runners *runner.Set, caller, location string) (source, error) {
	dir := filepath.Dir(caller)
	switch {
	case dir == officialDir:
		return locate(ctx, runners, location, officialVerse())
	case isPath(runners, location):
		return locatePath(runners, dir, location)
	case isEntry(runners, caller):
		dir = filepath.Dir(dir)
	}
	if own, r, installed := installedAt(runners, caller); installed {
		if dir == filepath.Join(own.dir, r.ID()) { // its language has no entry file
			dir = filepath.Dir(dir)
		}
		if dir == own.dir {
			return locate(ctx, runners, location, own)
		}
		return locate(ctx, runners, location, own, folder(runners, "", dir)) // the second folder holds the other flows of the caller's owner
	}
	if l := runners.For(caller); l != nil {
		for _, v := range foldersOf(runners, l) {
			if v.dir == dir {
				return locate(ctx, runners, location, v)
			}
		}
	}
	return locate(ctx, runners, location, folder(runners, "", dir))
}

// firstIn searches verses in order. In a runner's folder, a flow is also found by the name that it declares.
func firstIn(ctx context.Context, verses []verse, module string) (found source, ok bool, err error) {
	for _, v := range verses {
		if skipped(module) || strings.Contains(module, "/") && !v.installed {
			continue
		}
		found, ok = v.lookup(module)
		if !ok && v.only != nil {
			found, ok, err = v.lookupDeclared(ctx, module)
		}
		if ok || err != nil {
			return found, ok, err
		}
	}
	return source{}, false, nil
}

// notFound returns the error for a module that none of the verses has. prefix is the @verse/ that the user typed, if any.
func notFound(verses []verse, prefix, module string) error {
	var known []string
	for _, v := range verses {
		sources, _ := v.sources()
		for _, s := range sources {
			known = append(known, s.id())
		}
		if !v.installed {
			continue
		}
		if index, _ := v.index(); index.Offers(module) {
			return fmt.Errorf("flow %s is not installed; run `hmz flow install @%s/%s`", prefix+module, v.name, module)
		}
	}
	switch {
	case strings.Contains(module, "/") && prefix == "":
		return fmt.Errorf("there is no flow %q; for a path, write ./%[1]s", module)
	case prefix == officialDir+"/":
		slices.Sort(known)
		return fmt.Errorf("there is no flow %q here; `hmz flow install %s` looks in the official index; %s", prefix+module, prefix+module, suggest.Hint(module, slices.Compact(known)))
	case len(known) == 0:
		return fmt.Errorf("there is no flow %q; %s holds none", prefix+module, verses[0].dir)
	}
	slices.Sort(known)
	return fmt.Errorf("there is no flow %q; %s", prefix+module, suggest.Hint(module, slices.Compact(known)))
}

// locatePath finds the module at a path, which is a file, a module's folder, or a file without its extension.
func locatePath(runners *runner.Set, base, path string) (source, error) {
	path, err := paths.Expand(path)
	if err != nil {
		return source{}, err
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(base, path)
	}
	path = filepath.Clean(path)
	dir, file := filepath.Dir(path), filepath.Base(path)
	v := folder(runners, "", dir)
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		if isEntry(runners, file) {
			return source{verse: v, module: filepath.Base(dir), file: file}, nil
		}
		return source{verse: v, module: moduleName(runners, file), file: file}, nil
	}
	if found, ok := v.lookup(file); ok {
		return found, nil
	}
	return source{}, fmt.Errorf("there is no flow at %s; give a %s file, a folder that holds %s, or a flow in a language that has a runner", path, extension, entryFile)
}
