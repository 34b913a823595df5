package release

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"hmz.local/core/internal/fsutil/textfile"
)

// An Index is what a flowverse offers.
type Index struct {
	// Releases is by ID: the stable ones newest first, then the prereleases likewise.
	Releases map[string][]Release
	Skipped  []Skipped
}

// A Skipped is a manifest that cannot be used.
type Skipped struct {
	ID, Version string // as its path gives them
	Err         error
}

// Read reads the index at dir. A missing one is empty. A flow that has no owner and a reserved name is skipped.
func Read(dir string, reserved func(name string) bool) (Index, error) {
	index := Index{Releases: map[string][]Release{}}
	root, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return index, nil
	}
	if err != nil {
		return index, err
	}
	defer root.Close()
	err = fs.WalkDir(root.FS(), "flows", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name := strings.ToLower(entry.Name())
		if name != "flow.yaml" && name != "flow.yml" && entry.Type() != fs.ModeSymlink {
			return nil
		}
		r, err := readManifest(root, file, entry)
		if err == nil && r.Owner == "" && reserved(r.Name) {
			err = fmt.Errorf("%s: %s is the name of a shipped flow; rename it, or list it under its owner", file, r.Name)
		}
		if err != nil {
			id, number := path.Split(strings.TrimPrefix(path.Dir(file), "flows"))
			index.Skipped = append(index.Skipped, Skipped{strings.Trim(id, "/"), number, err})
		} else {
			index.Releases[r.ID()] = append(index.Releases[r.ID()], r)
		}
		return nil
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return index, fmt.Errorf("cannot read the index in %s: %w", dir, err)
	}
	for _, releases := range index.Releases {
		slices.SortStableFunc(releases, byPreference)
	}
	return index, nil
}

func readManifest(root *os.Root, file string, entry fs.DirEntry) (Release, error) {
	if !entry.Type().IsRegular() {
		return Release{}, fmt.Errorf("%s is a link or a special file; put the file itself there", file)
	}
	if depth := strings.Count(file, "/"); depth != 3 && depth != 4 || entry.Name() != "flow.yaml" {
		return Release{}, fmt.Errorf("%s is out of place; move it to flows/[OWNER/]NAME/VERSION/flow.yaml", file)
	}
	opened, err := root.Open(file)
	if err != nil {
		return Release{}, err
	}
	defer opened.Close()
	text, err := textfile.ReadFrom(opened, file, maxManifest)
	if err != nil {
		return Release{}, err
	}
	return parse(file, text)
}

func byPreference(a, b Release) int {
	switch {
	case a.Stable() == b.Stable():
		return b.Compare(a)
	case a.Stable():
		return -1
	}
	return 1
}

// Offers reports whether the index has a manifest for id, good or bad.
func (x Index) Offers(id string) bool {
	return len(x.Releases[id]) > 0 || slices.ContainsFunc(x.Skipped, func(s Skipped) bool { return s.ID == id })
}

// Pick returns the release of a flow with that version number, or for "" the newest one, preferring stable releases.
func (x Index) Pick(id, number string) (Release, error) {
	for _, r := range x.Releases[id] {
		if number == "" || r.Version == number {
			return r, nil
		}
	}
	for _, s := range x.Skipped {
		if s.ID == id && (number == "" || s.Version == number) {
			return Release{}, s.Err
		}
	}
	return Release{}, fmt.Errorf("%s has no version %q; the index has: %s", id, number, x.versions(id))
}

func (x Index) versions(id string) string {
	var known []string
	for _, r := range x.Releases[id] {
		known = append(known, r.Version)
	}
	if known == nil {
		return "none"
	}
	return strings.Join(known, ", ")
}

// Updates returns the releases newer than r, newest first. Prereleases are
// among them only if r is one.
func (x Index) Updates(r Release) []Release {
	newer := slices.DeleteFunc(slices.Clone(x.Releases[r.ID()]), func(other Release) bool {
		return other.Compare(r) <= 0 || r.Stable() && !other.Stable()
	})
	slices.SortStableFunc(newer, func(a, b Release) int { return b.Compare(a) })
	return newer
}

// Resolve returns what must be installed for target, each release after its
// dependencies. An installed dependency stays if it can, and no installed
// flow's range is broken.
func (x Index) Resolve(installed map[string]Release, target Release) ([]Release, error) {
	s := solver{index: x, installed: installed, chosen: map[string]Release{}, open: map[string]bool{}}
	s.reach(target)
	err := s.try(target, nil)
	if s.tries > mostTries {
		return nil, fmt.Errorf("%w (the search for other versions gave up; install its dependencies first)", err)
	}
	if err != nil {
		return nil, err
	}
	var plan []Release
	var visit func(id string)
	visit = func(id string) {
		if r, pending := s.chosen[id]; pending {
			delete(s.chosen, id)
			for _, need := range r.Needs() {
				visit(need)
			}
			if !Same(r, installed[id]) {
				plan = append(plan, r)
			}
		}
	}
	visit(target.ID())
	return plan, nil
}
