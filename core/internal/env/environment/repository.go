package environment

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

const (
	// baseRef holds the tree that a clone or worktree began with.
	baseRef = "refs/worktree/hmz/base"
	// spared is the top-level folder that no snapshot, rewind, diff or apply touches.
	spared = ".hmz"
	// notSpared is a glob, since git add fails on the plain name of an ignored folder.
	notSpared = ":(exclude,glob).hm[z]/**"
)

// A repository is the git worktree that an environment lies in. Its commands
// run at the top.
type repository struct {
	git
	gitDir, commonDir string
	prefix            string // from the top to the environment: "" or "a/b/"
}

// A noRepositoryError says why git cannot serve an environment.
type noRepositoryError struct{ error }

func (e noRepositoryError) Unwrap() error { return e.error }

func isPlain(err error) bool {
	_, plain := errors.AsType[noRepositoryError](err)
	return plain
}

func (e *Environment) repository(ctx context.Context) (*repository, error) {
	found, err := e.git().line(ctx, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir", "--show-prefix")
	lines := strings.SplitN(found, "\n", 4)
	switch {
	case statusOf(err) == 127:
		return nil, noRepositoryError{failure.New(failure.Missing, "git is not on PATH; install it")}
	case statusOf(err) != 0 && strings.Contains(err.Error(), "not a git repository"):
		advice := "run `git init` there"
		if _, isFar := e.Machine.(machine.Remote); isFar {
			advice = "a container sees only its workdir, so name the top of a repository that is no linked worktree, or " + advice
		}
		return nil, noRepositoryError{errors.New("it is not in a git repository; " + advice)}
	case err != nil:
		return nil, err
	case len(lines) < 4 || !strings.HasPrefix(lines[0], "/") || !strings.HasPrefix(lines[1], "/") || strings.HasPrefix(lines[3], "/"):
		return nil, failure.New(failure.Unsupported, "hmz needs git 2.38 or later, and no newline in the repository's own path")
	}
	r := &repository{git{env: e, dir: lines[0]}, lines[1], lines[2], lines[3]}
	if r.prefix != "" && r.run(ctx, "check-ignore", "-q", "./"+strings.TrimSuffix(r.prefix, "/")) == nil {
		return nil, noRepositoryError{fmt.Errorf("the repository at %s ignores it; run `git init` there", r.dir)}
	}
	return r, nil
}

// turns holds a *semaphore.Weighted for each repository that this process has
// used. git refuses to wait for its own locks, so branches take turns here.
var turns sync.Map

// The shares of a repository: any number may read it at once.
const (
	reading = 1
	writing = math.MaxInt32
)

func (r *repository) take(ctx context.Context, share int64) (release func(), err error) {
	entry, _ := turns.LoadOrStore(r.commonDir, semaphore.NewWeighted(writing))
	turn := entry.(*semaphore.Weighted)
	if turn.Acquire(ctx, share) != nil {
		return nil, context.Cause(ctx)
	}
	return func() { turn.Release(share) }, nil
}

// inRepository calls work with the environment's repository to itself.
func (e *Environment) inRepository(ctx context.Context, verb string, work func(*repository) error) error {
	r, err := e.repository(ctx)
	if err != nil {
		return e.cannot(verb, err)
	}
	release, err := r.take(ctx, writing)
	if err != nil {
		return err
	}
	defer release()
	return e.cannot(verb, r.blameFullDisk(work(r)))
}

func (e *Environment) cannot(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot %s %s: %w", verb, e.Dir, err)
}

// lookUp returns the object that name stands for, or "" if there is none.
func (r *repository) lookUp(ctx context.Context, name string) (string, error) {
	id, err := r.line(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", name)
	if statusOf(err) == 1 {
		return "", nil
	}
	return id, err
}

// commit resolves a flow's ref, which may be a snapshot's bare name.
func (r *repository) commit(ctx context.Context, ref string) (string, error) {
	for _, name := range []string{ref, snapshotRefs + ref} {
		if id, err := r.lookUp(ctx, name+"^{commit}"); id != "" || err != nil {
			return id, err
		}
	}
	if ref == "HEAD" {
		return "", failure.New(failure.NotFound, "the repository has no commit yet; make one, or use clone()")
	}
	return "", failure.New(failure.NotFound, "there is no commit or snapshot %.200q", ref)
}

// base returns the tree that the environment's changes are counted from.
func (r *repository) base(ctx context.Context) (string, error) {
	name := "HEAD"
	if r.env.Derived {
		name = baseRef
	}
	if tree, err := r.lookUp(ctx, name+"^{tree}"); tree != "" || err != nil {
		return tree, err
	}
	return r.line(ctx, "mktree")
}

func (r *repository) commitTree(ctx context.Context, tree, message string, parents ...string) (string, error) {
	args := []string{"commit-tree", tree}
	for _, parent := range parents {
		if parent != "" {
			args = append(args, "-p", parent)
		}
	}
	return r.fed([]string{strings.TrimSuffix(message, "\n")}, "\n").line(ctx, args...)
}

// belowGit saves a start of git where this machine can have no repository.
func belowGit(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil || dir != filepath.Dir(dir) && belowGit(filepath.Dir(dir))
}
