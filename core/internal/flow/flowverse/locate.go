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
)

func isPath(place string) bool {
	return place != "" && !strings.Contains(place, "://") &&
		(strings.ContainsAny(place[:1], "./~") || place[0] != '@' && moduleName(place) != place)
}

// locate finds a module. A bare name is sought in the near verses first.
func locate(workspace, place string, near ...verse) (source, error) {
	switch {
	case place == "":
		return source{}, errors.New("no flow is named; `hmz flow list` shows them")
	case IsGit(place):
		return new(Pins).locate(context.Background(), place)
	case strings.Contains(place, "://"):
		return source{}, errors.New("a flow in a repository is written git+URL[@REV][#SUBDIR]")
	case isPath(place):
		return locatePath(workspace, place)
	}
	all, err := verses(workspace)
	if err != nil {
		return source{}, err
	}
	qualified, ok := strings.CutPrefix(place, "@")
	if !ok {
		return locateName(append(near, all...), "", place)
	}
	verseName, module, _ := strings.Cut(qualified, "/")
	var names []string
	for _, v := range all {
		names = append(names, v.name)
	}
	if all = slices.DeleteFunc(all, func(v verse) bool { return v.name != verseName }); len(all) == 0 {
		return source{}, fmt.Errorf("there is no flowverse %q; %s", verseName, suggest.Hint(verseName, slices.Compact(names)))
	}
	return locateName(all, "@"+verseName+"/", module)
}

func locateFrom(workspace, caller, place string) (source, error) {
	dir := filepath.Dir(caller)
	switch {
	case dir == officialDir:
		return locate(workspace, place, officialVerse())
	case isPath(place):
		return locatePath(dir, place)
	case filepath.Base(caller) == entryFile:
		dir = filepath.Dir(dir)
	}
	if own, _, installed := installedAt(caller); installed {
		if dir == own.dir {
			return locate(workspace, place, own)
		}
		return locate(workspace, place, own, folder("", dir)) // then its owner's other flows
	}
	return locate(workspace, place, folder("", dir))
}

// locateName searches verses in order. The prefix is how the user named them.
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
	for _, v := range verses { // only for the hint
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

// locatePath finds a file, a module's folder, or either less its extension.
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
