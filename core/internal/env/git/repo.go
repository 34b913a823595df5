package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/fsutil/fulldisk"
	"hmz.local/core/internal/machine/copies"
	"hmz.local/sdk/plugin/failure"
)

const (
	// BaseRef holds the tree that a clone or worktree began with.
	BaseRef = "refs/worktree/hmz/base"
	// HmzDir is the top-level folder that no snapshot, rewind, diff or apply touches.
	HmzDir = ".hmz"
	// OutsideHmzDir is a pathspec for all but that folder. It is a glob, since git add fails on the plain name of an ignored folder.
	OutsideHmzDir = ":(exclude,glob).hm[z]/**"
)

// A Repo is the git worktree that an environment lies in. Its commands run at the worktree's top.
type Repo struct {
	Runner
	GitDir, CommonDir string
	Prefix            string // from the top to the environment: "" or "a/b/"
}

// Open finds the repository that e lies in. [IsNoRepository] tells the error for a folder that is in none, or that
// its repository ignores.
func Open(ctx context.Context, e *environment.Environment) (*Repo, error) {
	found, err := In(e).location(ctx)
	lines := strings.SplitN(found, "\n", 4)
	switch {
	case environment.ExitStatus(err) == 127:
		return nil, noRepositoryError{failure.New(failure.Missing, "git is not on PATH; install it")}
	case environment.ExitStatus(err) != 0 && strings.Contains(err.Error(), "not a git repository"):
		advice := "run `git init` there"
		if !e.Machine.IsLocal() {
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

// A noRepositoryError says why git cannot serve an environment.
type noRepositoryError struct{ error }

func (e noRepositoryError) Unwrap() error { return e.error }

// IsNoRepository reports whether err says that a folder must be treated as plain files.
func IsNoRepository(err error) bool {
	_, plain := errors.AsType[noRepositoryError](err)
	return plain
}

// MayBeRepository reports whether a folder of this machine, or one above it, has a .git. That is much quicker than
// asking git.
func MayBeRepository(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil || dir != filepath.Dir(dir) && MayBeRepository(filepath.Dir(dir))
}

// OpenOrPlain calls open, which is [Open] or [OpenInert]. Outside a repository it returns [Plain] of e.
func OpenOrPlain(ctx context.Context, e *environment.Environment, open func(context.Context, *environment.Environment) (*Repo, error)) (*Repo, error) {
	r, err := open(ctx, e)
	if IsNoRepository(err) {
		return Plain(e), nil
	}
	return r, err
}

// Plain returns a Repo with no GitDir, which stands for e's folder as plain files.
func Plain(e *environment.Environment) *Repo { return &Repo{Runner: In(e)} }

// OpenInert is [Open] for commands that only inspect. Those start no filter, and fetch no missing object.
func OpenInert(ctx context.Context, e *environment.Environment) (*Repo, error) {
	inert := e.WithVars("GIT_ALLOW_PROTOCOL=", "GIT_NO_LAZY_FETCH=1", "GIT_NO_REPLACE_OBJECTS=1")
	r, err := Open(ctx, inert)
	if err != nil {
		return nil, err
	}
	settings, err := r.settings(ctx)
	if err != nil {
		return nil, err
	}
	var keys []string
	for _, given := range settings {
		if strings.HasPrefix(given.key, "filter.") && slices.Contains([]string{".clean", ".smudge", ".process", ".required"}, given.key[strings.LastIndexByte(given.key, '.'):]) {
			keys = append(keys, given.key)
		}
	}
	for i, key := range keys { // each is emptied by a variable, since -c would split a name at its "="
		inert.Vars = append(inert.Vars, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=", i))
	}
	inert.Vars = append(inert.Vars, fmt.Sprint("GIT_CONFIG_COUNT=", len(keys)))
	return r, nil
}

// Relative turns a path from the repository's top into one from the environment.
func (r *Repo) Relative(name string) string {
	relative, _ := filepath.Rel("/"+r.Prefix, "/"+name) // it cannot fail for two absolute paths
	return relative
}

// QuoteNames quotes the first ten names for a message, and counts the others.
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
	settings, err := r.settings(ctx)
	var included string // the file that the last setting names, if its condition holds
	for _, given := range settings {
		if given.file == "" {
			continue
		}
		if included == path.Base(given.file) && path.IsAbs(given.file) {
			git.Includes = append(git.Includes, given.file)
		}
		included = ""
		switch {
		case given.key == "core.hookspath":
			git.HooksPath = given.value
		case strings.HasPrefix(given.key, "includeif.gitdir"):
			included = path.Base(given.value)
		}
	}
	return git, err
}

// Shows reports whether git would tell an agent in e of a path, even if the fence hides it. That is so if the path
// is tracked, or is an untracked file that `git add` would fail on. Listing files runs nothing of the
// repository's, so e need not be fenced.
func Shows(ctx context.Context, e *environment.Environment, name string, isFolder bool) bool {
	args := []string{"--literal-pathspecs", "ls-files", "-z", "--cached"}
	if !isFolder {
		args = append(args, "--others", "--exclude-standard")
	}
	listed, _ := In(e).List(ctx, append(args, "--", name)...) // it fails outside the repository
	return len(listed) > 0
}

// BlameFullDisk returns a storage failure, which ends the run, if a full disk caused err. Otherwise it returns
// err. git often leaves that cause out of its message, so this also tries a write.
func (r *Repo) BlameFullDisk(err error) error {
	if err == nil || failure.KindOf(err) != failure.Failed {
		return err
	}
	if fulldisk.IsNamedIn(err.Error()) || environment.ExitStatus(err) != 0 && r.IsDiskFull() {
		return fulldisk.Failure(err)
	}
	return err
}

// IsDiskFull reports whether a small write to the git folder fails for lack of space.
func (r *Repo) IsDiskFull() bool {
	dir, err := r.Env.Machine.OpenDir(r.GitDir)
	if err != nil {
		return false
	}
	defer dir.Close()
	name := fmt.Sprintf("hmz-probe.%d", os.Getpid())
	err = dir.WriteFile(name, make([]byte, 64<<10))
	_ = dir.RemoveAll(name) // it is not there if the write failed
	return err != nil && fulldisk.IsNamedIn(err.Error())
}
