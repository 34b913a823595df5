package environment

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"hmz.local/sdk/plugin/failure"
)

// repo returns a repository in which script has run.
func repo(t *testing.T, script string) *Environment {
	t.Helper()
	t.Parallel()
	e := fresh(t)
	e.Store = t.TempDir()
	run(t, e, `git config --global user.name t; git config --global user.email t@localhost; git init -qb main; `+script)
	return e
}

func run(t *testing.T, e *Environment, script string) string {
	t.Helper()
	return sh(t, e, `set -e; commit() { git add -A; git commit -qm m; }; `+script)
}

func expect(t *testing.T, e *Environment, script, want string) {
	t.Helper()
	if got := run(t, e, script); got != want {
		t.Errorf("%s:\ngot  %q\nwant %q", script, got, want)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, kind failure.Kind, text string) {
	t.Helper()
	if failure.KindOf(err) != kind || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %s: %s", err, kind, text)
	}
}

func clone(t *testing.T, e *Environment) *Environment {
	t.Helper()
	root := e.Place(Clones, randomHex(4))
	lock, err := e.Hold(t.Context(), root)
	check(t, err)
	defer lock.Close()
	derived, err := e.Clone(t.Context(), root)
	check(t, err)
	return derived
}

func worktree(t *testing.T, e *Environment, names ...string) *Environment {
	t.Helper()
	derived, _, err := e.Worktree(t.Context(), Worktree{Ref: "HEAD", Copy: names}, &memo{})
	check(t, err)
	return derived
}

func unheard(string) {}

var errKilled = errors.New("killed")

// A memo with kill set ends its operation just after the plan is safe.
type memo struct {
	kept []byte
	kill bool
}

func (m *memo) Recall(plan any) bool { return json.Unmarshal(m.kept, plan) == nil }

func (m *memo) Keep(plan any) (err error) {
	if m.kept, err = json.Marshal(plan); m.kill {
		m.kill, err = false, errKilled
	}
	return err
}

// The files with their kinds, modes and contents; then git's view too.
const (
	listFiles = `find . -name .git -prune -o -type l -printf '%p -> %l\n' -o -type f -printf '%p %m ' -exec cksum {} \; | sort;`
	listAll   = listFiles + `git status --short --branch; git ls-files -s; git rev-parse -q --verify HEAD || true`
)

func TestGitRunsNothingThatWasPlanted(t *testing.T) {
	e := repo(t, `echo 1 > a; echo '* diff=x' > .gitattributes; commit
		printf '#!/bin/sh\ntouch "$HOME/ran"\n' > ~/marker; chmod +x ~/marker
		for hook in post-checkout reference-transaction post-index-change; do cp ~/marker .git/hooks/$hook; done
		for key in core.fsmonitor diff.external diff.x.textconv diff.x.command gpg.program; do git config $key ~/marker; done
		git config commit.gpgSign true; echo 2 > a`)
	e.Vars = append(e.Vars, "GIT_DIR=/nowhere", "GIT_INDEX_FILE=/nowhere/index")
	ref, err := e.Snapshot(t.Context(), "")
	check(t, err)
	_, err = e.Diff(t.Context(), "")
	check(t, err)
	tree := worktree(t, clone(t, e))
	check(t, tree.Write("b", "new"))
	_, err = e.Apply(t.Context(), tree, false, &memo{})
	check(t, errors.Join(err, e.Rewind(t.Context(), ref, &memo{}, unheard)))
	expect(t, e, "ls ~", "marker\n")
}

func TestGitIsNotBorrowedFromAbove(t *testing.T) {
	home := repo(t, "echo project > .gitignore; mkdir project; echo 1 > project/a")
	home.Store = home.Dir + "/envs"
	scratch, err := home.Scratch(t.Context(), home.Place(Scratches, "s"))
	check(t, err)
	refused(t, scratch.Rewind(t.Context(), "HEAD", &memo{}, unheard), failure.Failed, "not in a git repository")
	project := home.At(home.Dir+"/project", false)
	refused(t, project.Rewind(t.Context(), "HEAD", &memo{}, unheard), failure.Failed, "ignores it")
	expect(t, clone(t, project), "ls -A", "a\n")
	_, err = home.Clone(t.Context(), home.Place(Clones, "c"))
	refused(t, err, failure.Failed, "set HUMANIZE_HOME")
}
