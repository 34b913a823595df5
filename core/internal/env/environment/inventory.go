package environment

import (
	"context"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"hmz.local/core/internal/machine/copies"
	"hmz.local/core/internal/machine/fence/sweep"
)

// usualInstalls are where dependencies are sought in a folder that is in no repository.
var usualInstalls = []string{"node_modules", ".venv", "venv"}

// An inventory is what a copy of a repository needs beside the tracked files.
type inventory struct {
	ignored    []string
	untracked  []string // folders
	submodules []submodule
	git        copies.Git
}

// inventory takes stock of r. It lists the submodules of a commit, or if that is "" those that are checked out now.
func (r *repository) inventory(ctx context.Context, commit string) (s inventory, err error) {
	if r.gitDir == "" {
		return inventory{untracked: usualInstalls}, nil
	}
	var looking errgroup.Group
	looking.Go(func() error { return s.addUnversioned(ctx, r, "") })
	looking.Go(func() (err error) {
		s.git, err = r.placeSettings(ctx)
		return err
	})
	looking.Go(func() (err error) {
		s.submodules, err = r.submodules(ctx, commit)
		return err
	})
	if err := looking.Wait(); err != nil {
		return s, err
	}
	for _, sub := range s.submodules {
		if err := s.addUnversioned(ctx, sub.source, sub.name); err != nil {
			return s, err
		}
	}
	return s, nil
}

// order returns the order for a copy of r at root.
func (r *repository) order(s inventory, root string) copies.Order {
	e := r.env
	return copies.Order{
		Store: e.Store, Source: r.dir, Root: root, Into: root, Prefix: r.prefix, Fenced: e.Site != nil,
		Ignored: s.ignored, Untracked: s.untracked, Private: e.privateIn(r.dir), Git: s.git,
	}
}

// addUnversioned adds what git ignores in r, which lies at under, and its untracked folders.
// git does not look into a folder that is ignored whole.
func (s *inventory) addUnversioned(ctx context.Context, r *repository, under string) error {
	entries, err := r.list(ctx, "status", "--porcelain", "-z", "--ignored=matching", "--untracked-files=normal", "--no-renames", "--ignore-submodules=all")
	for _, entry := range entries {
		switch state, name, _ := strings.Cut(entry, " "); {
		case state == "!!" && !strings.Contains(name, sweep.AsideMark):
			s.ignored = append(s.ignored, path.Join(under, name))
		case state == "??" && strings.HasSuffix(name, "/"):
			s.untracked = append(s.untracked, path.Join(under, name))
		}
	}
	return err
}

// placeSettings returns those of git's settings that depend on where the repository lies.
func (r *repository) placeSettings(ctx context.Context) (git copies.Git, err error) {
	items, err := r.list(ctx, "config", "--list", "-z", "--show-origin")
	var included string // the file that the last setting names, if its condition holds
	for pair := range slices.Chunk(items, 2) {
		file, inFile := strings.CutPrefix(pair[0], "file:")
		if !inFile || len(pair) < 2 {
			continue
		}
		if included == path.Base(file) && path.IsAbs(file) {
			git.Includes = append(git.Includes, file)
		}
		included = ""
		switch key, value, _ := strings.Cut(pair[1], "\n"); {
		case key == "core.hookspath":
			git.HooksPath = value
		case strings.HasPrefix(key, "includeif.gitdir"):
			included = path.Base(value)
		}
	}
	return git, err
}
