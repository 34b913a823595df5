package environment

import (
	"context"
	"path"
	"time"

	"hmz.local/sdk/plugin/failure"
)

// lockPatience is how long hmz waits for one of git's locks. An editor's `git status` takes less.
var lockPatience = 5 * time.Second

// awaitLocks waits until some lock files are gone. A relative name is from the git folder.
func (r *repository) awaitLocks(ctx context.Context, names ...string) error {
	deadline := time.Now().Add(lockPatience)
	for _, name := range names {
		if !path.IsAbs(name) {
			name = path.Join(r.gitDir, name)
		}
		for {
			held, _ := r.env.has(path.Dir(name), path.Base(name)) // its folder may be missing
			if !held {
				break
			}
			if time.Now().After(deadline) {
				return failure.New(failure.Conflict, "another git process holds %s; wait for it to end, or remove that file if none is running", name)
			}
			select {
			case <-time.After(50 * time.Millisecond):
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	}
	return nil
}

// refLock returns the file that locks a ref.
func (r *repository) refLock(ref string) string {
	if ref == "HEAD" {
		return path.Join(r.gitDir, "HEAD.lock")
	}
	return path.Join(r.commonDir, ref+".lock")
}

// unlockRef removes the locks of a git that was killed while it moved ref to commit.
// hmz made that commit, so a lock that holds its id is no other program's. git locks
// HEAD too, with an empty file, if HEAD is on that ref.
func (r *repository) unlockRef(ctx context.Context, ref, commit string) error {
	return r.script(ctx, `
		[ "$(cat "$1" 2>/dev/null)" = "$2" ] || exit 0
		[ "$(quiet_git symbolic-ref --quiet HEAD)" != "$3" ] || [ -s "$4" ] || rm -f "$4"
		rm -f "$1"`, r.refLock(ref), commit, ref, r.refLock("HEAD"))
}

// unlockOwnRef removes the lock on a ref under refs/worktree/hmz. Only hmz writes those,
// one git at a time, so a lock there is what a killed git left.
func (r *repository) unlockOwnRef(ctx context.Context, ref string) error {
	return r.shell(ctx, `rm -f "$1"`, path.Join(r.gitDir, ref+".lock"))
}
