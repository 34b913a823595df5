package environment

import (
	"context"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"hmz.local/core/internal/copies"
	"hmz.local/core/internal/fence/layout"
)

// dependencyFolders count as ignored in a folder that is in no repository.
var dependencyFolders = []string{"node_modules", ".venv", "venv"}

// An inventory is what a copy of a repository needs beside the tracked files.
type inventory struct {
	ignored    []string
	submodules []submodule
	git        copies.Git
}

// inventory takes stock of r. It lists the submodules of a commit, or if that is "" those that are checked out now.
func (r *repository) inventory(ctx context.Context, commit string) (s inventory, err error) {
	if r.gitDir == "" {
		return inventory{ignored: dependencyFolders}, nil
	}
	var looking errgroup.Group
	looking.Go(func() (err error) {
		s.ignored, err = r.ignored(ctx)
		return err
	})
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
		ignored, err := sub.source.ignored(ctx)
		if err != nil {
			return s, err
		}
		for _, name := range ignored {
			s.ignored = append(s.ignored, path.Join(sub.name, name))
		}
	}
	return s, nil
}

// order returns the order for a copy of r at root.
func (r *repository) order(s inventory, root string) copies.Order {
	e := r.env
	return copies.Order{Store: e.Store, Source: r.dir, Root: root, Into: root, Fenced: e.Site != nil, Ignored: s.ignored, Private: e.privateIn(r.dir), Git: s.git}
}

// ignored lists what git ignores. It does not look into a folder that is ignored whole.
func (r *repository) ignored(ctx context.Context) (names []string, err error) {
	entries, err := r.list(ctx, "status", "--porcelain", "-z", "--ignored=matching", "--untracked-files=normal", "--no-renames", "--ignore-submodules=all")
	for _, entry := range entries {
		if name, isIgnored := strings.CutPrefix(entry, "!! "); isIgnored && !strings.Contains(name, layout.AsideMark) {
			names = append(names, name)
		}
	}
	return names, err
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
