package checkpoint

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"hmz.local/core/internal/record/epic"
)

// A tester is a *testing.T or a *rapid.T.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A stage is a workspace in which shell scripts play the agent and the user.
type stage struct {
	lost []string // by the last run
	t    tester
	dir  string
	last epic.Summary
}

// TestMain gives all the tests one home, as all of a user's workspaces have.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "home")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	path := os.Getenv("PATH")
	os.Clearenv()
	for name, value := range map[string]string{
		"PATH": path, "HOME": home, "TMPDIR": home, "GIT_CONFIG_NOSYSTEM": "1", "GIT_TEMPLATE_DIR": "", "GIT_EDITOR": "true",
		"GIT_AUTHOR_NAME": "t", "GIT_AUTHOR_EMAIL": "t@localhost", "GIT_COMMITTER_NAME": "t", "GIT_COMMITTER_EMAIL": "t@localhost",
	} {
		os.Setenv(name, value)
	}
	m.Run()
}

func newStage(t tester, script string) *stage {
	t.Helper()
	outer, err := os.MkdirTemp("", "stage")
	s := &stage{t: t}
	s.check(err)
	outer, err = filepath.EvalSymlinks(outer)
	s.check(err)
	s.dir = filepath.Join(outer, "work")
	s.check(os.Mkdir(s.dir, 0o755))
	s.sh(script)
	return s
}

// project is a repository with a commit, an ignored file and an untracked one.
const project = `git init -q -b main; seq 20 >a; seq 20 >b; mkdir src; echo c >src/c; printf '.env\nbuild/\n' >.gitignore
git add .; git commit -qm first; echo PORT=1 >.env; chmod 600 .env; echo mine >notes;`

func (s *stage) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("%v", err)
	}
}

func (s *stage) sh(script string) string {
	s.t.Helper()
	cmd := exec.Command("sh", "-ec", `edit() { text=$(sed "$2s/.*/$3/" "$1") && echo "$text" >"$1"; }; `+script)
	var said strings.Builder
	cmd.Dir, cmd.Stderr = s.dir, &said
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s%s", script, err, out, &said)
	}
	return string(out)
}

func (s *stage) expect(script, want string) {
	s.t.Helper()
	if got := strings.TrimSpace(s.sh(script)); got != want {
		s.t.Fatalf("%s printed\n%s\nwant\n%s", script, got, want)
	}
}

// begin starts an epic, which is live until its writer is ended or its lock closed.
func (s *stage) begin(resumes string, secrets ...string) (*epic.Writer, Start) {
	s.t.Helper()
	time.Sleep(time.Millisecond) // names sort by the time
	w, err := epic.Create(epic.NewName(time.Now()), epic.Began{Workspace: s.dir, PickedUp: resumes})
	s.check(err)
	start, err := Begin(context.Background(), s.dir, w.Dir(), resumes, secrets)
	s.check(err)
	s.last, err = epic.Open(w.Dir())
	s.check(err)
	return w, start
}

func (s *stage) finish(w *epic.Writer) {
	s.t.Helper()
	var err error
	s.lost, err = End(context.Background(), s.dir, w.Dir())
	s.check(err)
	s.kill(w)
}

func (s *stage) run(script string) Start {
	s.t.Helper()
	w, start := s.begin("")
	s.sh(script)
	s.finish(w)
	return start
}

func (s *stage) resume(script string) Start {
	s.t.Helper()
	w, start := s.begin(s.last.Name)
	s.sh(script)
	s.finish(w)
	return start
}

func (s *stage) undo() Outcome {
	s.t.Helper()
	done, err := Undo(context.Background(), s.dir, s.last)
	s.check(err)
	return done
}

func (s *stage) diff() Diff {
	s.t.Helper()
	d, err := DiffOf(context.Background(), s.dir, s.last, false)
	s.check(err)
	return d
}

// files describes each path below the workspace, with or without those in git's folders.
func (s *stage) files(withGit bool) map[string]string {
	s.t.Helper()
	found := map[string]string{}
	s.check(filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, s.dir)
		if err != nil || !withGit && slices.Contains(strings.Split(name, "/"), ".git") {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			data, _ := os.ReadFile(path)
			content = string(data)
		}
		found[name] = fmt.Sprintf("%v %q", info.Mode(), content)
		return nil
	}))
	return found
}

// state is the files, and all that git says of a sound repository.
func (s *stage) state() map[string]string {
	s.t.Helper()
	state := s.files(false)
	state["git"] = s.sh(`test -e .git || exit 0; git fsck --no-dangling --no-progress 2>&1 | grep -v ^notice || :
		git symbolic-ref -q HEAD || git rev-parse HEAD; git for-each-ref; git ls-files --stage -v; git stash list; git config --local -l`)
	return state
}

func (s *stage) expectSame(what string, got, want map[string]string) {
	s.t.Helper()
	all := maps.Clone(got)
	maps.Copy(all, want)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if got[name] != want[name] {
			s.t.Fatalf("%s: %s is\n%.2000s\nwant\n%.2000s", what, name, got[name], want[name])
		}
	}
}

// kill ends an epic with no checkpoint. The child of another test may have its lock for a moment.
func (s *stage) kill(w *epic.Writer) {
	w.Held().Close()
	for epic.IsHeld(w.Dir()) {
		time.Sleep(time.Millisecond)
	}
}
