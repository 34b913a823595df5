package gitrepo

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/crypto/blake2b"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/tree"
)

// Pinned returns where a commit's checkout belongs, and whether it is there.
func (u URL) Pinned(commit string) (dir string, there bool, err error) {
	machine, err := paths.Machine()
	if err != nil {
		return "", false, err
	}
	digest, _ := blake2b.New(8, nil) // fails only for a bad size
	digest.Write([]byte(u.shown))
	dir = filepath.Join(machine, "pinned", fmt.Sprintf("%x", digest.Sum(nil)), commit)
	_ = os.Chtimes(dir, time.Time{}, time.Now()) // hmz gc goes by the last use; it may not be there
	return dir, isClone(dir), nil
}

func isClone(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, ".git", "HEAD"))
	return err == nil
}

// Checkout returns the folder of a branch, tag or commit, or for "" of the
// newest. Its last name is the commit. A whole commit that is there needs no network.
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
	if dir = filepath.Join(filepath.Dir(dir), commit); isClone(dir) {
		return dir, nil
	}
	// A cleaner of temporary files may have left the bare folders.
	if err := tree.Replace(staged, dir); err != nil && !isClone(dir) { // else another hmz was first
		return "", err
	}
	return dir, nil
}

func (u URL) cloneAt(ctx context.Context, dir, commit string) (string, error) {
	if err := u.clone(ctx, dir); err != nil {
		return "", err
	}
	whole, err := u.git(ctx, dir, "rev-parse", "--verify", commit+"^{commit}")
	if err != nil { // it may be on no branch
		if _, err = u.git(ctx, dir, "fetch", "--quiet", "--", u.full, commit); err == nil {
			whole, err = u.git(ctx, dir, "rev-parse", "--verify", commit+"^{commit}")
		}
	}
	if err != nil && ctx.Err() == nil {
		return "", fmt.Errorf("%s has no commit %s; push it, or name another", u, commit)
	} else if err != nil {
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

// Latest fetches the newest commit of a repository of skills, and lends its folder to use.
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
		if err = u.Clone(ctx, dir); err == nil {
			err = u.forget(ctx, dir)
		}
	}
	if err != nil {
		return err
	}
	return use(dir)
}
