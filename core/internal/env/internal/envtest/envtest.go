// Package envtest makes repositories and copies for the tests of env.
package envtest

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/snapshot"
	"hmz.local/core/internal/env/unsaved"
	"hmz.local/core/internal/env/workcopy"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

// Fresh returns an empty folder with a home of its own.
func Fresh(t *testing.T) *environment.Environment {
	return &environment.Environment{Machine: machine.Local{}, Dir: t.TempDir(), Vars: []string{"PATH=/usr/bin:/bin", "HOME=" + t.TempDir(), "WHO=shell"}}
}

// Sh returns the output of a script that must succeed.
func Sh(t *testing.T, e *environment.Environment, script string) string {
	t.Helper()
	output, err := e.Exec(t.Context(), environment.Command{Argv: environment.Script(script), Vars: map[string]string{"WHO": "flow"}})
	if err != nil || output.Status != 0 {
		t.Fatalf("%s: %+v, %v", script, output, err)
	}
	return output.Stdout
}

// Repo returns a repository in which script has run.
func Repo(t *testing.T, script string) *environment.Environment {
	t.Helper()
	t.Parallel()
	e := Fresh(t)
	e.Store = t.TempDir()
	Run(t, e, `git config --global user.name t; git config --global user.email t@localhost; git init -qb main; `+script)
	return e
}

// Run is [Sh] that stops at the first failure, and defines the shell function commit.
func Run(t *testing.T, e *environment.Environment, script string) string {
	t.Helper()
	return Sh(t, e, `set -e; commit() { git add -A; git commit -qm m; }; `+script)
}

// Expect checks the output of a script.
func Expect(t *testing.T, e *environment.Environment, script, want string) {
	t.Helper()
	if got := Run(t, e, script); got != want {
		t.Errorf("%s:\ngot  %q\nwant %q", script, got, want)
	}
}

// Check ends the test on an error.
func Check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Refused checks an error's kind, and a part of its text.
func Refused(t *testing.T, err error, kind failure.Kind, text string) {
	t.Helper()
	if failure.KindOf(err) != kind || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %s: %s", err, kind, text)
	}
}

// Clone returns a new clone of e.
func Clone(t *testing.T, e *environment.Environment) *environment.Environment {
	t.Helper()
	root := e.StorePath(environment.Clones, environment.RandomHex(4))
	lock, err := workcopy.Hold(t.Context(), e, root)
	Check(t, err)
	defer lock.Close()
	derived, err := workcopy.Clone(t.Context(), e, root)
	Check(t, err)
	return derived
}

// Worktree returns a new worktree of e, with the named paths copied in.
func Worktree(t *testing.T, e *environment.Environment, names ...string) *environment.Environment {
	t.Helper()
	derived, _, err := workcopy.Worktree(t.Context(), e, workcopy.WorktreeSpec{Ref: "HEAD", Copy: names}, &Memo{})
	Check(t, err)
	return derived
}

// A Memo with Kill set fails its operation just after the plan has been kept, as a crash there would.
type Memo struct {
	kept []byte
	Kill bool
}

// Recall implements [environment.Memo].
func (m *Memo) Recall(plan any) bool { return json.Unmarshal(m.kept, plan) == nil }

// Keep implements [environment.Memo].
func (m *Memo) Keep(plan any) (err error) {
	m.kept, err = json.Marshal(plan)
	if m.Kill {
		m.Kill = false
		return ErrKilled
	}
	return err
}

// Unheard discards a notice.
func Unheard(string) {}

// ErrKilled is the error of a [Memo] with Kill set.
var ErrKilled = errors.New("killed")

// ListFiles is a script that prints the files with their kinds, modes and checksums. ListAll adds git's view.
const (
	ListFiles = `find . -name .git -prune -o -type l -printf '%p -> %l\n' -o -type f -printf '%p %m ' -exec cksum {} \; | sort;`
	ListAll   = ListFiles + `git status --short --branch; git ls-files -s; git rev-parse -q --verify HEAD || true`
)

// TakeSnapshot returns the ref of a new snapshot of e.
func TakeSnapshot(t *testing.T, e *environment.Environment) string {
	t.Helper()
	ref, err := snapshot.Take(t.Context(), e, "")
	Check(t, err)
	return ref
}

// SaveUnsaved saves what only a copy has, and returns the folder that it was saved in, or "".
func SaveUnsaved(t *testing.T, copied, origin *environment.Environment) string {
	t.Helper()
	into := filepath.Join(t.TempDir(), unsaved.Folder, "run")
	Check(t, unsaved.Save(t.Context(), copied, origin, unsaved.Commits{}, into))
	saved, _ := os.ReadDir(into)
	if len(saved) == 0 {
		return ""
	}
	return filepath.Join(into, saved[0].Name())
}
