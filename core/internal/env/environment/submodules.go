package environment

import (
	"context"
	"path"
	"strings"

	"hmz.local/sdk/plugin/failure"
)

// A submodule is one that the source of a copy has checked out.
type submodule struct {
	name   string // from the top of the outermost repository
	commit string // that its parent records
	source *repository
}

// submodules returns those of a commit, or if that is "" of HEAD, each before its own.
func (r *repository) submodules(ctx context.Context, commit string) (found []submodule, err error) {
	tree := commit
	if commit == "" {
		tree = "HEAD"
	}
	entries, err := r.list(ctx, "ls-tree", "-r", "-d", "-z", tree)
	if commit == "" && statusOf(err) != 0 {
		return nil, nil // it has no commit yet
	}
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		facts, name, _ := strings.Cut(entry, "\t")
		recorded, isSubmodule := strings.CutPrefix(facts, nestedMode+" commit ")
		if !isSubmodule {
			continue
		}
		inner, err := r.submoduleAt(ctx, name, recorded, commit != "")
		if err != nil {
			return nil, err
		}
		found = append(found, inner...)
	}
	return found, nil
}

// submoduleAt returns a submodule with those in it, and none if it is not checked out.
func (r *repository) submoduleAt(ctx context.Context, name, recorded string, needsCommit bool) ([]submodule, error) {
	dir := path.Join(r.dir, name)
	if checkedOut, _ := r.env.has(dir, ".git"); !checkedOut {
		return nil, nil
	}
	source, err := r.env.At(dir, false).repository(ctx)
	if err != nil || source.dir != dir {
		return nil, failure.New(failure.Unsupported, "git cannot read the submodule %s; run `git submodule update --init --recursive`", dir)
	}
	commit := ""
	if needsCommit {
		commit, err = source.lookUp(ctx, recorded+"^{commit}")
		if err != nil {
			return nil, err
		}
		if commit == "" {
			return nil, failure.New(failure.NotFound, "the submodule %s lacks the commit %.12s that is recorded for it; run `git submodule update --init --recursive`", dir, recorded)
		}
	}
	inner, err := source.submodules(ctx, commit)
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
func (r *repository) embed(ctx context.Context, submodules []submodule, root string, checkOut bool) (names []string, err error) {
	for _, sub := range submodules {
		dir := path.Join(root, sub.name)
		if !r.env.Exists(dir) {
			continue // it is outside a sparse checkout
		}
		commit := ""
		if checkOut {
			commit = sub.commit
		}
		if err := r.on(root).script(ctx, embedScript, dir, sub.source.gitDir, sub.source.commonDir, commit); err != nil {
			return nil, err
		}
		names = append(names, sub.name)
	}
	return names, nil
}
