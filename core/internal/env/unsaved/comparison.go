package unsaved

import (
	"archive/tar"
	"context"
	"path"
	"slices"
	"strings"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/copies"
)

// These mark what an install or a build can make again, which is not worth saving. Names such as
// vendor, build and dist are not among them, since people keep their own files there too.
var (
	remadeNames = slices.Concat(cacheNames, []string{
		"node_modules", "bower_components", ".venv", "__pypackages__", "*.egg-info", ".pixi", ".dart_tool",
		".next", ".nuxt", ".turbo", ".parcel-cache", "*.o", "*.class", "*.tsbuildinfo",
	})
	remadeMarkers = []string{virtualenvMarker, cacheMarker, "CMakeCache.txt"}
)

// A comparison finds the files of a copy that the folder which it was made from lacks.
type comparison struct {
	copy, origin machine.Dir // origin may be nil
	made         int64       // when the copy was made, in Unix nanoseconds; 0 if that is not known

	changed []string // what git's status lists, deletions too
	others  []string // the files that git's status passes over, such as ignored ones

	committed func() map[string][]git.Entry // what [Commits.Safe] wrote; its first call may start git
	owed      []string                      // commits to save, though no ref names them
}

func compare(r, origin *git.Repo) (c *comparison, err error) {
	c = &comparison{}
	if side, err := r.Env.Machine.OpenDir(copies.SideOf(r.Env.Store, r.Dir)); err == nil {
		c.made = copies.MadeAt(side)
		side.Close()
	}
	c.copy, err = r.Env.Machine.OpenDir(r.Dir)
	if err != nil || origin == nil {
		return c, err
	}
	if c.origin, err = origin.Env.Machine.OpenDir(origin.Dir); err != nil {
		c.copy.Close()
	}
	return c, err
}

func (c *comparison) close() {
	c.copy.Close()
	if c.origin != nil {
		c.origin.Close()
	}
}

// addFolder adds the files in a folder of which git knows nothing. It need not exist.
func (c *comparison) addFolder(name string) error {
	if info, err := c.copy.Lstat(name); err != nil || !info.IsDir() {
		return nil //nolint:nilerr // there is nothing to lose
	}
	entries, err := c.copy.List(bundle.Choice{Names: []string{name}, AnyLink: true})
	if err != nil {
		return err
	}
	var names []string
	for _, e := range entries {
		if e.Type != tar.TypeDir {
			names = append(names, e.Name)
		}
	}
	names, err = c.withoutRemade(names)
	c.others = append(c.others, names...)
	return err
}

// repositoriesAmong returns those of some paths of the copy that have a .git.
func (c *comparison) repositoriesAmong(names []string) (folders []string, err error) {
	var signs []string
	for _, name := range names {
		signs = append(signs, name+"/.git", name+"/.git/HEAD")
	}
	found, err := environment.FilesAmong(c.copy, signs)
	for sign := range found {
		folders = append(folders, path.Dir(strings.TrimSuffix(sign, "/HEAD")))
	}
	return folders, err
}

// withoutRemade leaves out dependencies, caches and object files.
func (c *comparison) withoutRemade(names []string) ([]string, error) {
	names = slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return matchesAny(remadeNames, part) })
	})
	// A marker need not be among the names: in a layered folder, git lists only what was written.
	var markers []string
	asked := map[string]bool{".": true}
	for _, name := range names {
		for folder := path.Dir(name); !asked[folder]; folder = path.Dir(folder) {
			asked[folder] = true
			for _, marker := range remadeMarkers {
				markers = append(markers, path.Join(folder, marker))
			}
		}
	}
	found, err := environment.FilesAmong(c.copy, markers)
	marked := copies.Names{}
	for marker := range found {
		marked[path.Dir(marker)] = true
	}
	return slices.DeleteFunc(names, func(name string) bool { return marked.Covering(path.Clean(name)) != "" }), err
}

// differences returns the files that only the copy has as they are, and those that only it has deleted.
func (c *comparison) differences(ctx context.Context) (files, deleted []string, err error) {
	slices.Sort(c.changed)
	names := slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.changed, c.others))))
	ours, err := environment.FilesAmong(c.copy, names)
	if err != nil {
		return nil, nil, err
	}
	var theirs map[string]bundle.Entry
	if c.origin != nil {
		if theirs, err = environment.FilesAmong(c.origin, names); err != nil {
			return nil, nil, err
		}
	}
	for _, name := range names {
		our, isHere := ours[name]
		their, isThere := theirs[name]
		_, isChange := slices.BinarySearch(c.changed, name)
		switch {
		case ctx.Err() != nil:
			return nil, nil, context.Cause(ctx)
		case isHere && isThere && c.isSaved(our, their):
		case !isHere && (!isChange || !isThere && c.origin != nil):
		case isChange && !hasOwnMode(our, their) && c.isAmong(our, c.committed()[name]):
		case isHere:
			files = append(files, name)
		default:
			deleted = append(deleted, name)
		}
	}
	return files, deleted, nil
}

// hasOwnMode reports whether the copy's file has permissions that neither a commit nor the origin's file can give back.
func hasOwnMode(our, their bundle.Entry) bool {
	return our.Type == tar.TypeReg && our.Mode != their.Mode && environment.IsUnusualMode(our.Mode)
}

// isSaved reports whether the copy's file can go without loss. That is so if the origin has the same file. It is
// also so if nothing has written the copy's file since it was copied, whatever the user has done to the origin's.
func (c *comparison) isSaved(our, their bundle.Entry) bool {
	switch {
	case our.Type != their.Type:
		return false
	case our.Type == tar.TypeSymlink:
		return our.Link == their.Link || c.predatesCopy(our.Name) // its target may have been relocated
	case our.Mode != their.Mode && (environment.IsUnusualMode(our.Mode) || (our.Mode^their.Mode)&0o100 != 0):
		return false
	case our.Time < c.made && our.Time <= their.Time:
		return true
	case our.Size != their.Size:
		return false
	}
	sum := environment.DigestOf(c.copy, our.Name)
	return sum != "" && sum == environment.DigestOf(c.origin, our.Name)
}

func (c *comparison) predatesCopy(name string) bool {
	info, err := c.copy.Lstat(name)
	return err == nil && info.ModTime().UnixNano() <= c.made
}
