package git

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/copies"
	"hmz.local/sdk/plugin/failure"
)

const (
	// BaseRef holds the tree that a clone or worktree began with.
	BaseRef = "refs/worktree/hmz/base"
	// Spared is the top-level folder that no snapshot, rewind, diff or apply touches.
	Spared = ".hmz"
	// NotSpared is a glob, since git add fails on the plain name of an ignored folder.
	NotSpared = ":(exclude,glob).hm[z]/**"
)

// A noRepositoryError says why git cannot serve an environment.
type noRepositoryError struct{ error }

func (e noRepositoryError) Unwrap() error { return e.error }

func IsNoRepository(err error) bool {
	_, plain := errors.AsType[noRepositoryError](err)
	return plain
}

// repoLocks holds a *semaphore.Weighted for each repository that this process has
// used. git refuses to wait for its own locks, so branches take turns here.
var repoLocks sync.Map

// The shares of a repository: any number may read it at once.
const (
	Reading = 1
	Writing = math.MaxInt32
)

func (r *Repo) Lock(ctx context.Context, share int64) (release func(), err error) {
	entry, _ := repoLocks.LoadOrStore(r.CommonDir, semaphore.NewWeighted(Writing))
	turn := entry.(*semaphore.Weighted)
	if turn.Acquire(ctx, share) != nil {
		return nil, context.Cause(ctx)
	}
	return func() { turn.Release(share) }, nil
}

// MayBeRepository saves a start of git where this machine can have no repository.
func MayBeRepository(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil || dir != filepath.Dir(dir) && MayBeRepository(filepath.Dir(dir))
}

// A Repo is the git worktree that an environment lies in. Its commands
// run at the top.
type Repo struct {
	Runner
	GitDir, CommonDir string
	Prefix            string // from the top to the environment: "" or "a/b/"
}

func Open(ctx context.Context, e *environment.Environment) (*Repo, error) {
	found, err := In(e).Line(ctx, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir", "--show-prefix")
	lines := strings.SplitN(found, "\n", 4)
	switch {
	case environment.ExitStatus(err) == 127:
		return nil, noRepositoryError{failure.New(failure.Missing, "git is not on PATH; install it")}
	case environment.ExitStatus(err) != 0 && strings.Contains(err.Error(), "not a git repository"):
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
	r := &Repo{Runner{Env: e, Dir: lines[0]}, lines[1], lines[2], lines[3]}
	if r.Prefix != "" && r.Run(ctx, "check-ignore", "-q", "./"+strings.TrimSuffix(r.Prefix, "/")) == nil {
		return nil, noRepositoryError{fmt.Errorf("the repository at %s ignores it; run `git init` there", r.Dir)}
	}
	return r, nil
}

// OpenOrPlain is what a copy of e takes: its repository, or with no git folder, e itself.
func OpenOrPlain(ctx context.Context, e *environment.Environment) (*Repo, error) {
	r, err := Open(ctx, e)
	if IsNoRepository(err) {
		return &Repo{Runner: In(e)}, nil
	}
	return r, err
}

// OpenInert returns e's repository, for git commands that only look. Unlike those
// of a run, they start no filter and fetch no missing object.
func OpenInert(ctx context.Context, e *environment.Environment) (*Repo, error) {
	inert := *e
	inert.Vars = append(slices.Clip(e.Vars), "GIT_ALLOW_PROTOCOL=", "GIT_NO_LAZY_FETCH=1", "GIT_NO_REPLACE_OBJECTS=1")
	r, err := Open(ctx, &inert)
	if err != nil {
		return nil, err
	}
	keys, err := r.List(ctx, "config", "-z", "--name-only", "--get-regexp", `^filter\..*\.(clean|smudge|process|required)$`)
	if err != nil && environment.ExitStatus(err) != 1 {
		return nil, err
	}
	for i, key := range keys { // as variables, since -c would split a name at its "="
		inert.Vars = append(inert.Vars, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=", i))
	}
	inert.Vars = append(inert.Vars, fmt.Sprint("GIT_CONFIG_COUNT=", len(keys)))
	return r, nil
}

// OpenInertOrPlain is [Environment.tree] with a git that only looks.
func OpenInertOrPlain(ctx context.Context, e *environment.Environment) (*Repo, error) {
	r, err := OpenInert(ctx, e)
	if IsNoRepository(err) {
		return &Repo{Runner: In(e)}, nil
	}
	return r, err
}

// With calls work with the environment's repository to itself.
func With(ctx context.Context, e *environment.Environment, verb string, work func(*Repo) error) error {
	r, err := Open(ctx, e)
	if err != nil {
		return e.Cannot(verb, err)
	}
	release, err := r.Lock(ctx, Writing)
	if err != nil {
		return err
	}
	defer release()
	return e.Cannot(verb, r.BlameFullDisk(work(r)))
}

func (r *Repo) Relative(name string) string {
	relative, _ := filepath.Rel("/"+r.Prefix, "/"+name) // it cannot fail for two absolute paths
	return relative
}

func QuoteNames(names []string) string {
	const shown = 10
	text := strings.Trim(fmt.Sprintf("%q", names[:min(len(names), shown)]), "[]")
	if len(names) > shown {
		text += fmt.Sprintf(" and %d more", len(names)-shown)
	}
	return text
}

// LocationSettings returns those of git's settings that depend on where the repository lies.
func (r *Repo) LocationSettings(ctx context.Context) (git copies.Git, err error) {
	items, err := r.List(ctx, "config", "--list", "-z", "--show-origin")
	var included string // the file that the last setting names, if its condition holds
	for pair := range slices.Chunk(items, 2) {
		file, inFile := strings.CutPrefix(pair[0], "file:")
		if !inFile || len(pair) < 2 {
			continue
		}
		if included == path.Base(file) && path.IsAbs(file) {
			git.Includes = append(git.Includes, file)
		}
		included = ""
		switch key, value, _ := strings.Cut(pair[1], "\n"); {
		case key == "core.hookspath":
			git.HooksPath = value
		case strings.HasPrefix(key, "includeif.gitdir"):
			included = path.Base(value)
		}
	}
	return git, err
}

// Shows reports whether git would show path to an agent that works in e, hidden or
// not: it is tracked, or it is a file that `git add` would stumble over. Listing
// runs nothing of the repository's, so e need not be fenced.
func Shows(ctx context.Context, e *environment.Environment, name string, isFolder bool) bool {
	args := []string{"--literal-pathspecs", "ls-files", "-z", "--cached"}
	if !isFolder {
		args = append(args, "--others", "--exclude-standard")
	}
	listed, _ := In(e).List(ctx, append(args, "--", name)...) // it fails outside the repository
	return len(listed) > 0
}

// BlameFullDisk turns a failure that a full disk caused into one that ends the run.
// git often leaves the cause out, so this tries a write of its own.
func (r *Repo) BlameFullDisk(err error) error {
	if err == nil || failure.KindOf(err) != failure.Failed {
		return err
	}
	if SaysFullDisk(err.Error()) || environment.ExitStatus(err) != 0 && r.IsDiskFull() {
		return failure.New(failure.Storage, "the disk is full; free some space, then run hmz exec --resume (%v)", err)
	}
	return err
}

func (r *Repo) IsDiskFull() bool {
	dir, err := r.Env.Machine.OpenDir(r.GitDir)
	if err != nil {
		return false
	}
	defer dir.Close()
	name := fmt.Sprintf("hmz-probe.%d", os.Getpid())
	err = dir.WriteFile(name, make([]byte, 64<<10))
	_ = dir.RemoveAll(name) // it is not there if the write failed
	return err != nil && SaysFullDisk(err.Error())
}

func SaysFullDisk(text string) bool {
	text = strings.ToLower(text)
	return strings.Contains(text, "no space left on device") || strings.Contains(text, "quota exceeded")
}
