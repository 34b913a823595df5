package environment

import (
	"archive/tar"
	"io/fs"
	"path"
	"slices"

	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
)

// present is [filesAmong] in g's folder.
func (g git) present(names []string) (map[string]bundle.Entry, error) {
	dir, err := g.env.Machine.OpenDir(g.dir)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return filesAmong(dir, names)
}

// filesAmong returns those of some paths that are files or links, with only real folders above
// them. It asks once for each depth, since every question to another machine is a round trip.
func filesAmong(dir machine.Dir, names []string) (map[string]bundle.Entry, error) {
	wanted, below := map[string]bool{}, map[string][]string{}
	known := map[string]bool{".": true, "/": true}
	for _, name := range names {
		wanted[name] = true
		for ; !known[name]; name = path.Dir(name) {
			known[name] = true
			below[path.Dir(name)] = append(below[path.Dir(name)], name)
		}
	}
	found := map[string]bundle.Entry{}
	for level := below["."]; len(level) > 0; {
		entries, err := dir.List(bundle.Choice{Names: level, Exact: true, AnyLink: true})
		if err != nil {
			return nil, err
		}
		level = nil
		for _, e := range entries {
			if e.Type == tar.TypeDir {
				level = append(level, below[e.Name]...)
				delete(below, e.Name) // the next list has it again, as a parent
			} else if wanted[e.Name] {
				found[e.Name] = e
			}
		}
	}
	return found, nil
}

// isUnusual reports whether permissions are other than those that git gives under a common umask.
func isUnusual(mode int64) bool {
	return !slices.Contains([]int64{0o644, 0o664, 0o755, 0o775}, mode)
}

// unusualModes returns the permissions, such as 0600, of those files that git would write with others.
func (g git) unusualModes(names []string) (map[string]fs.FileMode, error) {
	files, err := g.present(names)
	modes := map[string]fs.FileMode{}
	for name, file := range files {
		if file.Type == tar.TypeReg && isUnusual(file.Mode) {
			modes[name] = fs.FileMode(file.Mode)
		}
	}
	return modes, err
}
