package workcopy

import (
	"context"
	"path"
	"strings"

	"golang.org/x/sync/errgroup"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/machine/copies"
	"hmz.local/core/internal/machine/fence/sweep"
	"hmz.local/sdk/plugin/failure"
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

// takeInventory lists what a copy of r needs. Its submodules are those of a commit, or for "" those that are
// checked out now.
func takeInventory(ctx context.Context, r *git.Repo, commit string) (s inventory, err error) {
	if r.GitDir == "" {
		return inventory{untracked: usualInstalls}, nil
	}
	var looking errgroup.Group
	looking.Go(func() error { return s.addUnversioned(ctx, r, "") })
	looking.Go(func() (err error) {
		s.git, err = r.LocationSettings(ctx)
		return err
	})
	looking.Go(func() (err error) {
		s.submodules, err = listSubmodules(ctx, r, commit)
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

// newOrder returns what the machine must be told to fill a copy of r at root.
func newOrder(r *git.Repo, s inventory, root string) copies.Order {
	e := r.Env
	return copies.Order{
		Store: e.Store, Source: r.Dir, Root: root, Into: root, Prefix: r.Prefix, Fenced: e.Fencer != nil,
		Ignored: s.ignored, Untracked: s.untracked, Private: e.PrivateIn(r.Dir), Git: s.git,
	}
}

// addUnversioned adds r's ignored paths and untracked folders. under is r's path in the outermost repository. git
// does not look into a folder that is ignored whole.
func (s *inventory) addUnversioned(ctx context.Context, r *git.Repo, under string) error {
	entries, err := r.List(ctx, "status", "--porcelain", "-z", "--ignored=matching", "--untracked-files=normal", "--no-renames", "--ignore-submodules=all")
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

// A submodule is one that the source of a copy has checked out.
type submodule struct {
	name   string // from the top of the outermost repository
	commit string // that its parent records
	source *git.Repo
}

// listSubmodules returns the submodules of a commit, or for "" of HEAD. Each comes before those inside it.
func listSubmodules(ctx context.Context, r *git.Repo, commit string) (found []submodule, err error) {
	tree := commit
	if commit == "" {
		tree = "HEAD"
	}
	entries, err := r.NestedIn(ctx, tree)
	if commit == "" && environment.ExitStatus(err) != 0 {
		return nil, nil // it has no commit yet
	}
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		inner, err := submoduleAt(ctx, r, entry.Path, entry.Commit, commit != "")
		if err != nil {
			return nil, err
		}
		found = append(found, inner...)
	}
	return found, nil
}

// submoduleAt returns a submodule with those in it, and none if it is not checked out.
func submoduleAt(ctx context.Context, r *git.Repo, name, recorded string, needsCommit bool) ([]submodule, error) {
	dir := path.Join(r.Dir, name)
	if checkedOut, _ := r.Env.Has(dir, ".git"); !checkedOut {
		return nil, nil
	}
	source, err := git.Open(ctx, r.Env.At(dir, false))
	if err != nil || source.Dir != dir {
		return nil, failure.New(failure.Unsupported, "git cannot read the submodule %s; run `git submodule update --init --recursive`", dir)
	}
	commit := ""
	if needsCommit {
		commit, err = source.LookUp(ctx, recorded+"^{commit}")
		if err != nil {
			return nil, err
		}
		if commit == "" {
			return nil, failure.New(failure.NotFound, "the submodule %s lacks the commit %.12s that is recorded for it; run `git submodule update --init --recursive`", dir, recorded)
		}
	}
	inner, err := listSubmodules(ctx, source, commit)
	for i := range inner {
		inner[i].name = path.Join(name, inner[i].name)
	}
	return append([]submodule{{name, recorded, source}}, inner...), err
}

// embedScript gives the folder $1 a .git of its own, from the git folders $2 and $3.
// If $4 is a commit, it checks that out.
const embedScript = copyTree + gatherGit + `
	cd "$1"
	gather "$2" "$3"
	rm -rf .git/modules
	[ -z "$4" ] || forget_work
` + dropWorktreeSettings + `
	[ -z "$4" ] || GIT_LFS_SKIP_DOWNLOAD_ERRORS=1 quiet_git checkout --quiet --force --detach "$4"`

// embed gives each submodule in the copy at root a git folder of its own, and returns their
// names. With checkOut the submodules are empty so far, and get their recorded commits.
func embed(ctx context.Context, r *git.Repo, submodules []submodule, root string, checkOut bool) (names []string, err error) {
	for _, sub := range submodules {
		dir := path.Join(root, sub.name)
		if !r.Env.Exists(dir) {
			continue // it is outside a sparse checkout
		}
		commit := ""
		if checkOut {
			commit = sub.commit
		}
		if err := r.ForWorktree(root).Script(ctx, embedScript, dir, sub.source.GitDir, sub.source.CommonDir, commit); err != nil {
			return nil, err
		}
		names = append(names, sub.name)
	}
	return names, nil
}
