package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"crypto/rand"
	"crypto/sha256"

	"golang.org/x/crypto/blake2b"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/tree"
)

// patience bounds each git command.
const patience = 10 * time.Minute

// ErrFetch marks a failure of git's.
var ErrFetch = errors.New("cannot fetch")

var quiet = []string{
	"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "core.symlinks=true",
	"-c", "submodule.recurse=false", "-c", "fetch.recurseSubmodules=false", "-c", "gc.auto=0", "-c", "maintenance.auto=false",
	"-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=60",
}

// verbatim are attributes that check files out unchanged. They outrank a repository's own, which could start a
// filter of the user's.
const verbatim = "* -filter -text -ident -working-tree-encoding\n"

// strays are the variables that would send git to another repository, as when hmz runs in a hook.
var strays = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE", "GIT_SHALLOW_FILE"}

// ForbiddenVariable forbids every fetch if it is set. Its value is the reason to give.
const ForbiddenVariable = "HUMANIZE_NO_FETCH"

// git runs a command in the clone at dir, or in none for "".
func (u URL) git(ctx context.Context, dir string, args ...string) (string, error) {
	if why := os.Getenv(ForbiddenVariable); why != "" {
		return "", fmt.Errorf("%w %s: %s", ErrFetch, u, why)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "git", slices.Concat(quiet, args)...)
	cmd.Dir = cmp.Or(dir, "/") // not the workspace, whose git settings an agent may have written
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(strays, name)
	})
	cmd.Env = append(cmd.Env, "LC_ALL=C", "GIT_ALLOW_PROTOCOL="+protocols,
		"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never")
	if dir != "" {
		cmd.Env = append(cmd.Env, "GIT_DIR="+filepath.Join(dir, ".git"), "GIT_WORK_TREE="+dir)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // so ssh has no terminal to ask at
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	switch exit, exited := errors.AsType[*exec.ExitError](err); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay): // a shared ssh connection keeps the pipes
		return strings.TrimSpace(string(out)), nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("%w %s: %w", ErrFetch, u, context.Cause(ctx))
	case exited:
		said, _, _ := strings.Cut(strings.TrimSpace(u.scrub(string(exit.Stderr))), "\n\n")
		said = strings.Join(strings.Fields(strings.ReplaceAll(said, "fatal: ", "")), " ")
		return "", fmt.Errorf("%w %s: %.500s; check the address, and that git reaches it without a prompt", ErrFetch, u, cmp.Or(said, err.Error()))
	}
	return "", fmt.Errorf("%w %s: %w; install git", ErrFetch, u, err)
}

// clone fills the empty folder dir, and checks nothing out.
func (u URL) clone(ctx context.Context, dir string, options ...string) error {
	args := []string{"clone", "--quiet", "--no-checkout", "--no-local", "--template=", "--origin=origin"}
	if _, err := u.git(ctx, "", slices.Concat(args, options, []string{"--", u.full, dir})...); err != nil {
		return err
	}
	return makeVerbatim(dir)
}

func makeVerbatim(dir string) error {
	if err := os.Mkdir(filepath.Join(dir, ".git", "info"), 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return os.WriteFile(filepath.Join(dir, ".git", "info", "attributes"), []byte(verbatim), 0o600)
}

// Clone puts the newest commit at dir, in one rename. The clone keeps the URL's
// credentials for [Origin], so only its owner can read it.
func (u URL) Clone(ctx context.Context, dir string) error {
	staged, err := tree.Stage(dir, 0o700, time.Minute)
	if err != nil {
		return err
	}
	defer os.RemoveAll(staged)
	if err := u.clone(ctx, staged, "--depth=1"); err != nil {
		return err
	}
	if _, err := u.git(ctx, staged, "reset", "--quiet", "--hard"); err != nil {
		return err
	}
	return tree.Replace(staged, dir)
}

// Origin returns where the clone at dir came from.
func Origin(ctx context.Context, dir string) (URL, error) {
	text, err := URL{}.git(ctx, "", "config", "--file", filepath.Join(dir, ".git", "config"), "--get", "remote.origin.url")
	if errors.Is(err, exec.ErrNotFound) {
		return URL{}, errors.New("git is not on PATH; install it")
	}
	if err != nil {
		return URL{}, fmt.Errorf("%s is not a clone with an origin", dir)
	}
	return Parse(text)
}

// Refresh brings the clone at dir to the newest commit. The caller keeps other writers out.
func (u URL) Refresh(ctx context.Context, dir string) error {
	for _, left := range []string{"index.lock", "shallow.lock", "HEAD.lock"} { // by a killed git
		_ = os.Remove(filepath.Join(dir, ".git", left))
	}
	err := makeVerbatim(dir)
	if err == nil {
		_, err = u.git(ctx, dir, "fetch", "--quiet", "--depth=1", "--", u.full, "HEAD")
	}
	if err == nil {
		_, err = u.git(ctx, dir, "reset", "--quiet", "--hard", "FETCH_HEAD")
	}
	return err
}

// forget takes the credentials out of a clone's settings.
func (u URL) forget(ctx context.Context, dir string) (err error) {
	if u.full != u.shown {
		_, err = u.git(ctx, dir, "config", "remote.origin.url", u.shown)
	}
	return err
}

// Pinned returns where a commit's checkout belongs, and whether it is there.
func (u URL) Pinned(commit string) (dir string, there bool, err error) {
	machine, err := paths.Machine()
	if err != nil {
		return "", false, err
	}
	digest, _ := blake2b.New(8, nil) // fails only for a bad size
	digest.Write([]byte(u.shown))
	dir = filepath.Join(machine, "pinned", fmt.Sprintf("%x", digest.Sum(nil)), commit)
	_ = os.Chtimes(dir, time.Time{}, time.Now()) // marks it as used, for hmz gc; the folder may be missing
	return dir, isClone(dir), nil
}

func isClone(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, ".git", "HEAD"))
	return err == nil
}

// Checkout returns a folder with the files of a branch, tag or commit, or for "" of the default branch. The folder
// is named after the commit. A full commit id that has been fetched before needs no network.
func (u URL) Checkout(ctx context.Context, rev string) (string, error) {
	commit, err := u.resolve(ctx, cmp.Or(rev, "HEAD"))
	if err != nil {
		return "", err
	}
	dir, there, err := u.Pinned(commit)
	if err != nil || there {
		return dir, err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return "", err
	}
	staged := filepath.Join(filepath.Dir(dir), "."+rand.Text())
	defer os.RemoveAll(staged)
	if commit, err = u.cloneAt(ctx, staged, commit); err != nil {
		return "", err
	}
	dir = filepath.Join(filepath.Dir(dir), commit)
	if isClone(dir) {
		return dir, nil
	}
	// Replace, since a cleaner of temporary files may have left empty folders at dir.
	if err := tree.Replace(staged, dir); err != nil && !isClone(dir) { // a clone there means that another hmz was first
		return "", err
	}
	return dir, nil
}

// cloneAt clones into dir and checks out a commit, which may be abbreviated. It returns the full id.
func (u URL) cloneAt(ctx context.Context, dir, commit string) (string, error) {
	if err := u.clone(ctx, dir); err != nil {
		return "", err
	}
	whole, err := u.git(ctx, dir, "rev-parse", "--verify", commit+"^{commit}")
	if err != nil { // it may be on no branch
		_, err = u.git(ctx, dir, "fetch", "--quiet", "--", u.full, commit)
		if err == nil {
			whole, err = u.git(ctx, dir, "rev-parse", "--verify", commit+"^{commit}")
		}
	}
	if err != nil && ctx.Err() == nil {
		return "", fmt.Errorf("%s has no commit %s; push it, or name another", u, commit)
	}
	if err != nil {
		return "", err
	}
	if _, err := u.git(ctx, dir, "checkout", "--quiet", "--force", "--detach", whole); err != nil {
		return "", err
	}
	return whole, u.forget(ctx, dir)
}

// resolve returns the commit that rev names now, or rev if it may be the start of one.
func (u URL) resolve(ctx context.Context, rev string) (string, error) {
	lower := strings.ToLower(rev)
	if IsCommit(lower) {
		return lower, nil
	}
	listing, err := u.git(ctx, "", "ls-remote", "--", u.full, rev, rev+"^{}")
	if err != nil {
		return "", err
	}
	commits := map[string]string{}
	for line := range strings.SplitSeq(listing, "\n") {
		commit, name, _ := strings.Cut(line, "\t")
		commits[name] = commit
	}
	for _, name := range []string{rev, "refs/tags/" + rev, "refs/heads/" + rev} {
		if commit := cmp.Or(commits[name+"^{}"], commits[name]); IsCommit(commit) {
			return commit, nil
		}
	}
	if len(rev) >= 7 && len(rev) < 40 && isHex(lower) {
		return lower, nil
	}
	return "", fmt.Errorf("%s has no branch, tag or commit %q; name one that it has", u, rev)
}

// Latest fetches the newest commit of a repository of skills, and calls use with its folder, which is locked
// meanwhile.
func (u URL) Latest(ctx context.Context, use func(dir string) error) error {
	machine, err := paths.Machine()
	if err != nil {
		return err
	}
	owner, repo := u.Names()
	digest := sha256.Sum256([]byte(u.shown))
	name := fmt.Sprintf("%.40s-%.40s-%x", owner, repo, digest[:6])
	name = strings.ReplaceAll(name, "/", "")
	unlock, err := tree.Lock(ctx, filepath.Join(machine, "skills", "."+name+".lock"))
	if err != nil {
		return err
	}
	defer unlock()
	dir := filepath.Join(machine, "skills", name)
	if !isClone(dir) || u.Refresh(ctx, dir) != nil { // the clone may be damaged
		if err := u.Clone(ctx, dir); err != nil {
			return err
		}
		if err := u.forget(ctx, dir); err != nil {
			return err
		}
	}
	return use(dir)
}
