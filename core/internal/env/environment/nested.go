package environment

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"hmz.local/sdk/plugin/failure"
)

// nestedMode is what git gives a submodule, or any repository inside another.
const nestedMode = "160000"

// checkNested refuses a source with work inside a nested repository. No tree of
// the outer one holds that work, so it would be left behind without a word.
func (r *repository) checkNested(ctx context.Context, from *repository, base, theirs string) error {
	entries, err := from.list(ctx, "ls-tree", "-r", "-z", "--full-tree", theirs)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		facts, name, _ := strings.Cut(entry, "\t")
		if !strings.HasPrefix(facts, nestedMode) {
			continue
		}
		began, _ := from.lookUp(ctx, base+":"+name) // "" if it is new
		source := from.env.At(path.Join(from.dir, name), false)
		if source.untouched(ctx, strings.HasSuffix(facts, " "+began)) {
			continue
		}
		has, _ := r.env.At(path.Join(r.dir, name), false).Fingerprint(ctx) // "" if the target lacks it
		if wanted, err := source.Fingerprint(ctx); err != nil || wanted != has {
			return failure.New(failure.Conflict, "%s is a submodule or a nested repository with changes, which hmz cannot carry; nothing was changed, so bring them over by hand", source.Dir)
		}
	}
	return nil
}

// untouched reports whether a nested repository was never checked out, or is
// clean at the commit that it began with.
func (e *Environment) untouched(ctx context.Context, sameCommit bool) bool {
	dir, err := e.Machine.OpenDir(e.Dir)
	if err != nil {
		return true
	}
	defer dir.Close()
	entries, _ := fs.ReadDir(dir, ".")
	if !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == ".git" }) {
		return len(entries) == 0
	}
	dirty, err := e.git().line(ctx, "status", "--porcelain")
	return sameCommit && err == nil && dirty == ""
}

// blameNested replaces git's complaint about a repository that has no commit with the cause.
func (r *repository) blameNested(ctx context.Context, err error) error {
	if statusOf(err) == 0 {
		return err
	}
	if nested := r.checkNewRepositories(ctx); failure.KindOf(nested) == failure.Conflict {
		return nested
	}
	return err
}

// checkNewRepositories refuses a folder that `git init` or `git clone` has made a repository.
func (r *repository) checkNewRepositories(ctx context.Context) error {
	untracked, err := r.list(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	for _, name := range untracked {
		if strings.HasSuffix(name, "/") {
			return failure.New(failure.Conflict, "%q is a nested repository, whose files git cannot add to this one; remove %q, or have git ignore the folder",
				r.relative(name), r.relative(name+".git"))
		}
	}
	return err
}
