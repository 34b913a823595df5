package git

import (
	"context"
	"math"
	"sync"

	"golang.org/x/sync/semaphore"

	"hmz.local/core/internal/env/environment"
)

// git fails at once when it meets one of its own locks, so the parallel steps of a flow wait here. A step takes
// the lock of its worktree first, and then that of its repository.
var worktreeLocks, repoLocks lockTable

// The ways to [Repo.Lock] a repository. Any number may read it at once, and one may write it.
const (
	Reading = 1
	Writing = math.MaxInt32
)

// A lockTable has a lock for each folder that is in use.
type lockTable struct {
	mu    sync.Mutex
	byDir map[string]*folderLock
}

type folderLock struct {
	shares *semaphore.Weighted
	users  int // those who hold it or wait for it
}

func (t *lockTable) acquire(ctx context.Context, dir string, share int64) (release func(), err error) {
	t.mu.Lock()
	if t.byDir == nil {
		t.byDir = map[string]*folderLock{}
	}
	lock := t.byDir[dir]
	if lock == nil {
		lock = &folderLock{shares: semaphore.NewWeighted(Writing)}
		t.byDir[dir] = lock
	}
	lock.users++
	t.mu.Unlock()

	leave := func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		lock.users--
		if lock.users == 0 {
			delete(t.byDir, dir)
		}
	}
	if lock.shares.Acquire(ctx, share) != nil {
		leave()
		return nil, context.Cause(ctx)
	}
	return func() {
		lock.shares.Release(share)
		leave()
	}, nil
}

// LockWorktree waits until no other goroutine uses the worktree whose top is dir.
func LockWorktree(ctx context.Context, dir string) (release func(), err error) {
	return worktreeLocks.acquire(ctx, dir, Writing)
}

// Lock waits until no other goroutine uses the repository in a way that conflicts. share is Reading or Writing.
func (r *Repo) Lock(ctx context.Context, share int64) (release func(), err error) {
	releaseWorktree, err := worktreeLocks.acquire(ctx, r.Dir, share)
	if err != nil {
		return nil, err
	}
	releaseRepo, err := repoLocks.acquire(ctx, r.CommonDir, share)
	if err != nil {
		releaseWorktree()
		return nil, err
	}
	return func() {
		releaseRepo()
		releaseWorktree()
	}, nil
}

// LockOwn is [Repo.Lock] for work that adds objects, and otherwise writes only this worktree's files, index and
// own refs. git shares none of those locks between worktrees, so the others need not wait. A worktree that may be
// on a branch still locks the repository, since a landing from elsewhere writes there.
func (r *Repo) LockOwn(ctx context.Context) (release func(), err error) {
	if r.Env.Derived && r.GitDir != r.CommonDir && r.looseID("HEAD") != "" {
		return LockWorktree(ctx, r.Dir)
	}
	return r.Lock(ctx, Writing)
}

// With opens e's repository, locks it for writing, and calls work. It words any error as "cannot VERB DIR".
func With(ctx context.Context, e *environment.Environment, verb string, work func(*Repo) error) error {
	lock := func(r *Repo, ctx context.Context) (func(), error) { return r.Lock(ctx, Writing) }
	return withLock(ctx, e, verb, lock, work)
}

// WithOwn is [With] for work that needs only [Repo.LockOwn].
func WithOwn(ctx context.Context, e *environment.Environment, verb string, work func(*Repo) error) error {
	return withLock(ctx, e, verb, (*Repo).LockOwn, work)
}

func withLock(ctx context.Context, e *environment.Environment, verb string, lock func(*Repo, context.Context) (func(), error), work func(*Repo) error) error {
	r, err := Open(ctx, e)
	if err != nil {
		return e.Cannot(verb, err)
	}
	release, err := lock(r, ctx)
	if err != nil {
		return err
	}
	defer release()
	return e.Cannot(verb, r.BlameFullDisk(work(r)))
}
