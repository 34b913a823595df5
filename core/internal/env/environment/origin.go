package environment

import (
	"context"
	"path"
)

// originFile, in a clone, names the folder that it was made from.
const originFile = ".git/hmz-origin"

// origin returns the repository that r was made from, or nil if that is gone or unknown.
func (r *repository) origin(ctx context.Context) *repository {
	dir := path.Dir(r.commonDir)
	if r.gitDir == r.commonDir {
		// An agent can write that file, but not the name of the folder above its clone.
		if dir, _ = r.env.Read(originFile); path.Base(path.Dir(path.Dir(r.dir))) != family(dir) {
			return nil
		}
	}
	outside := *r.env
	outside.Dir, outside.Root, outside.Derived = dir, dir, false
	origin, _ := outside.audited(ctx)
	if origin == nil || origin.dir == r.dir {
		return nil
	}
	return origin
}

// inside returns the nested repository at name, or nil. r may be nil.
func (r *repository) inside(ctx context.Context, name string) *repository {
	if r == nil {
		return nil
	}
	inner, _ := r.env.At(path.Join(r.dir, name), false).audited(ctx)
	if inner == nil || inner.dir != path.Join(r.dir, name) {
		return nil
	}
	return inner
}
