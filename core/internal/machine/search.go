package machine

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"

	"hmz.local/core/internal/fsutil/glob"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
)

// A Searcher finds files in one folder.
type Searcher interface {
	// Glob is [glob.Find]. It passes over what cannot be read, and what a link leads to outside the folder.
	Glob(ctx context.Context, pattern string) ([]string, error)
	// Exists reports whether name leads to a file or a folder.
	Exists(name string) (bool, error)
}

// Exists implements [Searcher].
func (d localDir) Exists(name string) (bool, error) {
	_, err := d.Stat(name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return false, nil
	}
	return err == nil, refuseEscape(err)
}

// Glob implements [Searcher].
func (d localDir) Glob(ctx context.Context, pattern string) ([]string, error) {
	if _, err := resolve(d.Root, glob.Base(pattern)); err != nil {
		return nil, err
	}
	return glob.Find(searchView{ctx, d.Root, func(string) bool { return false }}, pattern)
}

// Exists refuses a name that Open would refuse, so that the answer tells nothing about a hidden file.
func (f fencedFiles) Exists(name string) (bool, error) {
	name, err := f.permit(name, fence.Read)
	if err != nil {
		return false, err
	}
	return f.localDir.Exists(name)
}

// Glob leaves out what the fence hides. It fails if that is the very folder that the pattern starts in.
func (f fencedFiles) Glob(ctx context.Context, pattern string) ([]string, error) {
	if _, err := f.permit(glob.Base(pattern), fence.Read); err != nil {
		return nil, err
	}
	plan, err := layout.Resolve(f.request)
	if err != nil {
		return nil, err
	}
	workdir := fence.Resolved(f.request.Workdir)
	hides := func(name string) bool {
		return ruleFor(plan.Policy, plan.Policy.Moved(path.Join(workdir, name))).Access == fence.Hidden
	}
	return glob.Find(searchView{ctx, f.Root, hides}, pattern)
}

// A searchView shows a folder to one search. Whatever is hidden or out of reach does not exist in it.
type searchView struct {
	ctx   context.Context //nolint:containedctx // an fs.FS has no other way to get it
	root  *os.Root
	hides func(resolved string) bool
}

// Open is never called, since a search only lists folders and asks about names.
func (searchView) Open(string) (fs.File, error) { return nil, errors.ErrUnsupported }

// locate returns the path without links that name leads to.
func (v searchView) locate(name string) (string, error) {
	if v.ctx.Err() != nil {
		return "", context.Cause(v.ctx)
	}
	resolved, err := resolve(v.root, name)
	if err != nil || v.hides(resolved) {
		return "", fs.ErrNotExist
	}
	return resolved, nil
}

func (v searchView) Stat(name string) (fs.FileInfo, error) {
	resolved, err := v.locate(name)
	if err != nil {
		return nil, err
	}
	info, err := v.root.Stat(resolved)
	return info, absentIfUnreachable(err)
}

func (v searchView) ReadDir(name string) ([]fs.DirEntry, error) {
	resolved, err := v.locate(name)
	if err != nil {
		return nil, err
	}
	folder, err := v.root.OpenFile(resolved, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, absentIfUnreachable(err)
	}
	defer folder.Close()
	entries, err := folder.ReadDir(0)
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return v.hides(path.Join(resolved, entry.Name())) })
	return entries, absentIfUnreachable(err)
}

func absentIfUnreachable(err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return fs.ErrNotExist
	}
	return err
}
