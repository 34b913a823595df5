// Package gittest makes git repositories for tests.
package gittest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Isolate gives the test a home and a temporary folder of its own.
func Isolate(t *testing.T) {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("TMPDIR", t.TempDir())
	t.Setenv("HUMANIZE_HOME", "")
	t.Setenv("HUMANIZE_FLOWVERSE", "off")
	t.Setenv("XDG_CONFIG_HOME", "")
}

// A Repo is a repository on this machine.
type Repo struct {
	Dir string
	t   *testing.T
}

// New makes an empty repository, on the branch main.
func New(t *testing.T) Repo {
	t.Helper()
	r := Repo{t.TempDir(), t}
	r.Git("init", "-q", "-b", "main")
	return r
}

// URL is the repository's file URL.
func (r Repo) URL() string { return "file://" + r.Dir }

// Git runs git, and returns what it printed.
func (r Repo) Git(args ...string) string {
	r.t.Helper()
	out, err := exec.Command("git", append([]string{"-C", r.Dir, "-c", "user.name=t", "-c", "user.email=t@localhost"}, args...)...).CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Commit writes files and returns the commit. A text "-> TARGET" makes a link.
func (r Repo) Commit(files map[string]string) string {
	r.t.Helper()
	for name, text := range files {
		path := filepath.Join(r.Dir, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.RemoveAll(path))
		if target, link := strings.CutPrefix(text, "-> "); link {
			err = errors.Join(err, os.Symlink(target, path))
		} else {
			err = errors.Join(err, os.WriteFile(path, []byte(text), 0o600))
		}
		if err != nil {
			r.t.Fatal(err)
		}
	}
	r.Git("add", "-A")
	r.Git("commit", "-q", "--allow-empty", "-m", "next")
	return r.Git("rev-parse", "HEAD")
}
