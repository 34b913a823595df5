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
)

// Find returns the flow that ref names, and loads no other module. A ref is a
// [@verse/][owner/]name, a path or git+URL, and may end in :flow to pick one of several.
func Find(workspace, ref string) (*interp.Flow, error) {
	return new(Pins).Find(context.Background(), workspace, nil, ref)
}

// FindFrom is [Find] for a flow that calls another. ":name" is a flow of the
// caller's own module, a name is sought among the caller's neighbours first, and
// a path is relative to the caller's file.
func FindFrom(workspace string, caller *interp.Flow, ref string) (*interp.Flow, error) {
	return new(Pins).Find(context.Background(), workspace, caller, ref)
}

// Check loads the module that ref names. It returns its flows, or the one that
// ref picks, and what looks wrong in the file.
func Check(ctx context.Context, workspace, ref string) (flows []*interp.Flow, warnings []string, err error) {
	module, name, err := new(Pins).open(ctx, workspace, nil, ref)
	if err != nil {
		return nil, nil, err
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

func isPath(location string) bool {
	return location != "" && !strings.Contains(location, "://") &&
		(strings.ContainsAny(location[:1], "./~") || location[0] != '@' && moduleName(location) != location)
}

// locate finds the module at a location, which is a ref without its :flow. A bare name is sought in the near verses first.
func locate(workspace, location string, near ...verse) (source, error) {
	switch {
	case location == "":
		return source{}, errors.New("no flow is named; `hmz flow list` shows them")
	case IsGit(location):
		return new(Pins).locate(context.Background(), location)
	case strings.Contains(location, "://"):
		return source{}, errors.New("a flow in a repository is written git+URL[@REV][#SUBDIR]")
	case isPath(location):
		return locatePath(workspace, location)
	}
	all, err := verses(workspace)
	if err != nil {
		return source{}, err
	}
	qualified, ok := strings.CutPrefix(location, "@")
	if !ok {
		return locateName(append(near, all...), "", location)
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
	return locateName(all, "@"+verseName+"/", module)
}

func locateFrom(workspace, caller, location string) (source, error) {
	dir := filepath.Dir(caller)
	switch {
	case dir == officialDir:
		return locate(workspace, location, officialVerse())
	case isPath(location):
		return locatePath(dir, location)
	case filepath.Base(caller) == entryFile:
		dir = filepath.Dir(dir)
	}
	if own, _, installed := installedAt(caller); installed {
		if dir == own.dir {
			return locate(workspace, location, own)
		}
		return locate(workspace, location, own, folder("", dir)) // the second folder holds the other flows of the caller's owner
	}
	return locate(workspace, location, folder("", dir))
}

// locateName searches verses in order. prefix is the @verse/ that the user typed, if any, for errors.
func locateName(verses []verse, prefix, module string) (source, error) {
	owned := strings.Contains(module, "/")
	for _, v := range verses {
		if skipped(module) || owned && !v.installed {
			continue
		}
		if found, ok := v.lookup(module); ok {
			return found, nil
		}
	}
	var known []string
	for _, v := range verses { // the flow was not found; the rest only chooses the error
		sources, _ := v.sources()
		for _, s := range sources {
			known = append(known, s.id())
		}
		if !v.installed {
			continue
		}
		if index, _ := v.index(); index.Offers(module) {
			return source{}, fmt.Errorf("flow %s is not installed; run `hmz flow install @%s/%s`", prefix+module, v.name, module)
		}
	}
	switch {
	case owned && prefix == "":
		return source{}, fmt.Errorf("there is no flow %q; for a path, write ./%[1]s", module)
	case len(known) == 0:
		return source{}, fmt.Errorf("there is no flow %q; %s holds none", prefix+module, verses[0].dir)
	}
	slices.Sort(known)
	return source{}, fmt.Errorf("there is no flow %q; %s", prefix+module, suggest.Hint(module, slices.Compact(known)))
}

// locatePath finds the module at a path, which is a file, a module's folder, or a file without its extension.
func locatePath(workspace, path string) (source, error) {
	path, err := paths.Expand(path)
	if err != nil {
		return source{}, err
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(workspace, path)
	}
	path = filepath.Clean(path)
	dir, file := filepath.Dir(path), filepath.Base(path)
	v := folder("", dir)
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		if file == entryFile {
			return source{v, filepath.Base(dir), file}, nil
		}
		return source{v, moduleName(file), file}, nil
	}
	if found, ok := v.lookup(file); ok {
		return found, nil
	}
	return source{}, fmt.Errorf("there is no flow at %s; give a %s file, or a folder that holds %s", path, extension, entryFile)
}
