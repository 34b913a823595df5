package git_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/env/internal/envtest"
)

func TestOnlyADetachedCopyWorksBesideALockedRepository(t *testing.T) {
	e := envtest.Repo(t, "touch a; commit; git worktree add -q --detach loose; git worktree add -q -b side tied")
	open := func(name string, derived bool) *git.Repo {
		copied := *e
		copied.Dir += name
		copied.Derived = derived
		r, err := git.Open(t.Context(), &copied)
		envtest.Check(t, err)
		return r
	}
	waits := func(what string, lock func(context.Context) (func(), error)) {
		brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		if _, err := lock(brief); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("%s did not wait: %v", what, err)
		}
	}
	main, loose, tied := open("", false), open("/loose", true), open("/tied", true)
	releaseMain, err := main.Lock(t.Context(), git.Writing)
	envtest.Check(t, err)
	waits("a copy on a branch", tied.LockOwn)
	waits("the user's worktree", open("/loose", false).LockOwn)
	releaseLoose, err := loose.LockOwn(t.Context())
	envtest.Check(t, err)
	releaseMain()

	waits("a second step", loose.LockOwn)
	waits("a reader", func(ctx context.Context) (func(), error) { return loose.Lock(ctx, git.Reading) })
	waits("a removal", func(ctx context.Context) (func(), error) { return git.LockWorktree(ctx, loose.Dir) })
	releaseLoose()
	for _, r := range []*git.Repo{main, loose, tied} { // those who gave up hold nothing
		release, err := r.Lock(t.Context(), git.Writing)
		envtest.Check(t, err)
		release()
	}
}
