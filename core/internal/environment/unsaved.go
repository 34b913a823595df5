package environment

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
)

// Unsaved says what work would be lost with the clone or worktree at e.Dir, or
// returns "". nested are the repositories inside it, from there.
func (e *Environment) Unsaved(ctx context.Context, nested []string) (string, error) {
	r, err := e.audited(ctx)
	if isPlain(err) || err == nil && r.dir != e.Dir {
		return "it has no repository that could tell its work from copied files", nil
	} else if err != nil {
		return "", err
	}
	if locked, _ := e.has(r.gitDir, "locked"); locked {
		return "it is locked by `git worktree lock`", nil
	}
	origin := r.origin(ctx)
	what, err := r.unsaved(ctx, origin)
	for _, name := range nested {
		if what != "" || err != nil {
			break
		}
		inner := r.inside(ctx, name)
		if inner == nil {
			return fmt.Sprintf("git cannot read the repository in %q", name), nil
		}
		if what, err = inner.unsaved(ctx, origin.inside(ctx, name)); what != "" {
			what = fmt.Sprintf("in %q, %s", name, what)
		}
	}
	return what, err
}

func (r *repository) unsaved(ctx context.Context, origin *repository) (string, error) {
	if what, err := r.unsavedFile(ctx, origin); what != "" || err != nil {
		return what, err
	}
	own, err := r.tips(ctx, "--single-worktree", "--exclude=refs/remotes/*", "--all")
	if len(own) == 0 || err != nil {
		return "", err
	}
	if r.gitDir != r.commonDir {
		origin = r // its repository outlasts it, wherever that lies
	}
	const lost = "it has commits that exist nowhere else"
	if origin == nil {
		return lost, nil
	}
	held, err := origin.tips(ctx, sharedRefs...)
	if err != nil {
		return "", err
	}
	for _, id := range held {
		own = append(own, "^"+id)
	}
	// git fails on a commit that it does not have.
	alone, err := origin.fed(own, "\n").line(ctx, "rev-list", "--max-count=1", "--stdin", "--")
	if alone != "" || statusOf(err) != 0 {
		return lost, nil
	}
	return "", err
}

// tips returns the commits that refs name, and every stash.
func (r *repository) tips(ctx context.Context, refs ...string) ([]string, error) {
	named, err := r.line(ctx, slices.Concat([]string{"rev-list", "--no-walk"}, refs, []string{"--"})...)
	if err != nil {
		return nil, err
	}
	stashed, err := r.line(ctx, "rev-list", "--walk-reflogs", "--glob=refs/stas[h]", "--") // a glob may match nothing
	return strings.Fields(named + "\n" + stashed), err
}

// unsavedFile passes over a change that the origin has too: one that was copied from there, or applied.
func (r *repository) unsavedFile(ctx context.Context, origin *repository) (string, error) {
	changes, err := r.list(ctx, "status", "-z", "--porcelain", "--no-renames", "--untracked-files=all", "--ignore-submodules=all")
	if err != nil {
		return "", err
	}
	tracked, err := r.list(ctx, "ls-files", "-z", "-v")
	if err != nil {
		return "", err
	}
	for _, entry := range tracked { // git does not look at a file that is marked as skipped or unchanged
		if tag, name, _ := strings.Cut(entry, " "); tag != "H" && r.content(name) != missing {
			changes = append(changes, " M "+name)
		}
	}
	for _, change := range changes {
		staged, changed, name := change[0], change[1], change[3:]
		if strings.HasSuffix(name, "/") {
			continue // a nested repository
		}
		inIndexOnly := staged != ' ' && staged != '?' && changed != ' '
		if here := r.content(name); inIndexOnly || origin == nil || here == "" || here != origin.content(name) {
			return fmt.Sprintf("the change to %q is neither committed nor applied", name), nil
		}
	}
	return "", nil
}

const missing = "missing"

// content stands for what lies at name, and is "" if that cannot be told.
func (r *repository) content(name string) string {
	dir, err := r.env.Machine.OpenDir(r.dir)
	if err != nil {
		return ""
	}
	defer dir.Close()
	info, err := dir.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return missing
	case err == nil && info.Mode()&fs.ModeSymlink != 0:
		if to, err := dir.ReadLink(name); err == nil {
			return "link " + to
		}
	case err == nil && info.Mode().IsRegular():
		file, err := dir.Open(name)
		if err != nil {
			return ""
		}
		defer file.Close()
		sum := sha256.New()
		if _, err := io.Copy(sum, file); err == nil {
			return fmt.Sprintf("file %v %x", info.Mode()&0o100, sum.Sum(nil))
		}
	}
	return ""
}
