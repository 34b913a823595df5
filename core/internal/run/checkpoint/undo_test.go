package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestUndoAndItsUndo(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ before, run string }{
		"files and .git deleted": {project + "git gc -q; edit a 1 staged; git add a", "rm -rf ./* .git .env .gitignore"},
		"no git":                 {"mkdir -p d/empty; echo x >d/x; ln -s d/x link", "rm -r d; echo y >d; rm link; mkdir link; mkfifo pipe"},
		"git init":               {"echo x >x", "git init -q; git add .; git commit -qm x"},
		"commits and branches":   {project + "git branch old; git tag -am v v1; git pack-refs --all", "git checkout -qb new; edit a 1 x; git commit -qam x; git branch -qD old; git tag -d v1"},
		"history pruned": {project + "edit a 1 x; git stash -q; edit b 1 y; git commit -qam second",
			"git stash drop -q; git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now"},
		"a sparse index": {project + "mkdir far; echo x >far/x; git add far; git commit -qm far; git sparse-checkout set --sparse-index src", "git sparse-checkout disable; git rm -qr far; git commit -qm x"},
		"first commit":   {"git init -q; echo x >x", "git add .; git commit -qm x"},
		"sha256":         {strings.Replace(project, "init", "init --object-format=sha256", 1), "edit a 1 x; git commit -qam x"},
		"modes":          {project + "chmod 750 src; chmod 444 b", "chmod 755 a; chmod 644 .env; chmod 555 src; rm -f b"},
		"odd names":      {`printf x >"$(printf 'new\nline')"; printf y >./-rf; printf z >'*'`, "rm ./*"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t, test.before)
			start := s.state()
			s.run(test.run)
			end := s.state()
			for i, want := range []map[string]string{start, end, start} {
				if done := s.undo(); done.Redone != (i == 1) || len(done.Left) > 0 {
					t.Errorf("undo %d: %+v", i+1, done)
				}
				s.expectSame(fmt.Sprint("undo ", i+1), s.state(), want)
			}
		})
	}
}

func TestUndoKeepsLaterWork(t *testing.T) {
	t.Parallel()
	const commit = "edit a 1 run; echo new >new; git add a new; git commit -qm run;"
	for name, test := range map[string]struct{ run, later, probe, want string }{
		"an edit of the same file":   {commit, "edit a 20 user; chmod 700 a", "sed -n '1p;$p' a; test -x a; git status -s", "1\nuser\n M a\n?? notes"},
		"a file in the run's folder": {"mkdir d; echo x >d/x", "echo y >d/y", "ls d", "y"},
		"a staged edit":              {commit, "edit a 20 user; git add a", "git diff --cached | grep '^[-+][0-9a-z]'; git status -s", "-20\n+user\nM  a\n?? notes"},
		"a refreshed index":          {commit, "touch -t 200101010000 a b; git status", "git status -s", "?? notes"},
		"commits": {commit, "edit a 20 user; git commit -qam one --author='U <u@x>'; echo z >z; git add z; git commit -qm two; git gc -q",
			"git log --format='%s %an'; git show HEAD:a | sed -n '1p;$p'; git status -s; git fsck --no-dangling", "two t\none U\nfirst t\n1\nuser\n?? notes"},
		"a merge": {commit, "git checkout -qb side HEAD~; edit b 1 side; git commit -qam side; git checkout -q main; git merge -qm merged side",
			"git log --format=%s | sort; git status -s; head -1 b", "first\nmerged\nside\n?? notes\nside"},
		"a commit on the run's branch": {"git checkout -qb work;" + commit, "edit b 1 user; git commit -qam later", "git log --format=%s%d; git status -s", "later (HEAD -> work)\nfirst (main)\n?? notes"},
		"a stash":                      {"edit a 1 run; git stash push -qm run", "edit b 1 user; git stash push -qm user", "git stash list", "stash@{0}: On main: user"},
		"a cache":                      {"mkdir build; echo 1 >build/out", "echo 2 >build/out", "cat build/out", "2"},
		"a gc": {"git checkout -q --orphan other; git commit -qm other; git branch -qD main", "git reflog expire --expire=now --all; git gc -q --prune=now",
			"git log --format=%s%d; git fsck --no-dangling", "first (HEAD -> main)"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t, project)
			s.run(test.run)
			s.sh(test.later)
			before := s.state()
			s.undo()
			s.expect(test.probe, test.want)
			s.undo()
			s.expectSame("after a second undo", s.state(), before)
		})
	}
}

func TestUndoRefusesAndChangesNothing(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ run, later, want string }{
		"the same line":       {"edit a 1 run; rm b", "edit a 1 user", "nothing was changed: a;"},
		"an ignored file":     {"echo PORT=2 >.env; rm b", "echo PORT=3 >.env", "nothing was changed: .env;"},
		"the run's new file":  {"echo run >new", "echo user >>new", "nothing was changed: new;"},
		"a deleted file":      {"rm notes", "echo other >notes", "nothing was changed: notes;"},
		"a later commit":      {"edit a 1 run; git commit -qam run", "edit a 1 user; git commit -qam one; edit a 1 run; git commit -qam two", "a in a later commit on refs/heads/main"},
		"a new repository":    {"rm -rf .git", "git init -q -b main; git add .; git commit -qm again", "refs/heads/main"},
		"a git that is going": {"rm a", "touch .git/index.lock", "git is at work here"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t, project)
			s.run(test.run)
			s.sh(test.later)
			before := s.files(true)
			_, err := Undo(t.Context(), s.dir, s.last)
			if _, refused := errors.AsType[RefusalError](err); !refused || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want a refusal with %q", err, test.want)
			}
			s.expectSame("after the refusal", s.files(true), before)
		})
	}
}

func TestUndoWaitsForEveryRunInTheWorkspace(t *testing.T) {
	t.Parallel()
	s := newStage(t, "echo x >x")
	s.run("rm x")
	first := s.last
	w, _ := s.begin("")
	if _, err := Undo(t.Context(), s.dir, first); err == nil || !strings.Contains(err.Error(), s.last.Name+" is still running") {
		t.Fatalf("got %v", err)
	}
	s.finish(w)
	s.last = first
	s.undo()
	s.expect("cat x", "x")
}

func TestNothingPlantedIsFollowedOrRun(t *testing.T) {
	t.Parallel()
	s := newStage(t, project+"mkdir ../outside; echo outside >../outside/c; echo outside >../outside/linked")
	start := s.state()
	s.run(`edit a 1 run; git commit -qam run
		rm -r src; ln -s ../outside src; rm b; ln ../outside/linked b; rm notes; ln -s ../outside/c notes
		printf '#!/bin/sh\ntouch %s/../ran\n' "$PWD" >trap; chmod +x trap; mkdir -p .git/hooks
		for hook in reference-transaction post-index-change post-checkout; do cp trap .git/hooks/$hook; done
		for key in core.fsmonitor filter.x.clean filter.x.smudge diff.external diff.x.textconv merge.x.driver; do git config $key "$PWD/trap"; done
		echo '* filter=x diff=x merge=x' >.gitattributes`)
	s.sh("edit a 20 user; git -c core.hooksPath=/dev/null -c core.fsmonitor= -c filter.x.clean= commit -qm user a; rm -f ../ran")
	s.diff()
	s.undo()
	s.expect("ls ..; cat ../outside/*", "outside\nwork\noutside\noutside")
	s.expect("git log --format=%s; git reset -q HEAD~; edit a 20 20; test ! -e ../ran", "user\nfirst")
	s.expectSame("less the user's commit", s.state(), start)
}

func TestAPlantedGitLinkIsNotFollowed(t *testing.T) {
	t.Parallel()
	s := newStage(t, project+"git init -q ../other")
	start := s.state()
	other := &stage{t: t, dir: filepath.Join(s.dir, "../other")}
	theirs := other.files(true)
	s.run("rm -rf .git; ln -s ../other/.git .git")
	s.resume("rm a")
	s.undo()
	s.expectSame("the workspace", s.state(), start)
	s.expectSame("the other repository", other.files(true), theirs)
}

func TestAnUndoThatIsCutOffAnywhereIsFinished(t *testing.T) {
	t.Parallel()
	s := newStage(t, project+"git branch old; git pack-refs --all")
	s.run("edit a 1 run; rm -r src b; echo f >src; mkdir b; echo x >b/x; git add -A; git commit -qm run; git branch -qD old")
	s.sh("edit a 20 user; git commit -qm user a")
	end := s.state()
	s.undo()
	start := s.state()
	cut := errors.New("cut off")
	for steps := 1; ; steps += 2 {
		s.undo()
		if steps == 1 {
			s.expectSame("brought back", s.state(), end)
		}
		left := steps
		_, err := undo(context.Background(), s.dir, s.last, always, func() error {
			if left--; left == 0 {
				return cut
			}
			return nil
		})
		if !errors.Is(err, cut) {
			if s.check(err); steps < 10 {
				t.Fatalf("the undo took under %d steps", steps)
			}
			return
		}
		if what, _ := OnlyCopy(t.Context(), s.last.Name); what == "" {
			t.Error("gc would free an undo that is half done")
		}
		if done := s.undo(); !done.Resumed || done.Redone {
			t.Fatalf("after %d steps: %+v", steps, done)
		}
		s.expectSame(fmt.Sprint("cut off after ", steps), s.state(), start)
	}
}

func TestWorktreesAndSubfolders(t *testing.T) {
	t.Parallel()
	t.Run("a linked worktree", func(t *testing.T) {
		s := newStage(t, project+"git worktree add -q -b side ../side")
		main := s.dir
		s.dir = filepath.Join(main, "../side")
		s.run("edit a 1 run; git commit -qam run; cd ../work; edit b 1 user; git commit -qam beside")
		if d := s.diff(); d.Branch != "side" || len(d.Files) != 1 {
			t.Errorf("%+v", d.Changes)
		}
		if done := s.undo(); !slices.Equal(done.Left, []string{"refs/heads/main, which another worktree has checked out"}) {
			t.Errorf("left %q", done.Left)
		}
		s.expect("git log --format=%s; git status -s; cd ../work; git log --format=%s; git status -s", "first\nbeside\nfirst\n?? notes")
	})
	t.Run("a subfolder", func(t *testing.T) {
		s := newStage(t, project)
		s.dir = filepath.Join(s.dir, "src")
		s.run("echo run >c; git commit -qam run; echo PORT=2 >.env")
		if d, want := s.diff(), s.sh("git diff HEAD~"); d.Patch != want {
			t.Errorf("got\n%s\nwant\n%s", d.Patch, want)
		}
		s.undo()
		s.expect("git log --format=%s; git status -s; ls -A", "first\n?? ../notes\nc")
	})
	t.Run("a submodule", func(t *testing.T) {
		s := newStage(t, project+"git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm lib")
		s.run("cd lib; edit a 1 run; git commit -qam run; cd ..; git commit -qam bump")
		s.sh("cd lib; git status; edit b 1 user; git commit -qam user")
		s.undo()
		s.expect("git log --format=%s; cd lib; git log --format=%s; git status -s", "lib\nfirst\nuser\nfirst")
	})
	t.Run("a workspace that has moved", func(t *testing.T) {
		s := newStage(t, project)
		start := s.state()
		s.run("rm -rf a .git")
		s.check(os.Rename(s.dir, s.dir+"2"))
		s.dir += "2"
		s.undo()
		s.expectSame("after the move", s.state(), start)
	})
}

func TestADamagedPackRefusesTheUndo(t *testing.T) {
	t.Parallel()
	s := newStage(t, "echo x >x; head -c 5000000 /dev/zero >y")
	s.run("rm x y")
	dir, _ := Dir()
	spans, err := readRecord(dir, s.last.Name)
	s.check(err)
	large := openTrees(dir).at(spans[0].Before.root(), "work/y")
	s.check(os.Truncate(large.blob.pack.in(dir), 100))
	if _, err := Undo(t.Context(), s.dir, s.last); err == nil || !strings.Contains(err.Error(), "is damaged") {
		t.Errorf("got %v", err)
	}
	s.expect("ls", "")
}

func TestGitStillSeesAnEditAsOldAsTheIndex(t *testing.T) {
	t.Parallel()
	const old = "touch -t 200101010000 "
	s := newStage(t, "git init -q; git config core.trustctime false; echo 1 >x;"+old+"x; git add x; echo 2 >x;"+old+"x .git/index")
	s.run("echo y >y; git add y")
	s.undo()
	s.expect("git status -s", "AM x")
}

// Root is shut out of nothing, so it has another user run this test.
func TestFilesThatTheRunHasLockedComeBack(t *testing.T) {
	t.Parallel()
	if os.Geteuid() == 0 {
		runAsNobody(t)
		return
	}
	s := newStage(t, project+"mkdir fixed; echo x >fixed/x; chmod 555 fixed")
	start := s.state()
	s.run("echo run >>a; echo run >>src/c; chmod 0 a src .git; chmod 755 fixed; rm fixed/x; chmod 555 fixed; mkdir -p new/d; chmod 555 new/d new")
	s.expectChanges("modified a", "deleted fixed/x", "modified src/c")
	s.undo()
	s.expectSame("after the undo", s.state(), start)
	s.sh("chmod 755 fixed")
}

func runAsNobody(t *testing.T) {
	s := &stage{t: t}
	dir, err := os.MkdirTemp("/tmp", "nobody")
	s.check(err)
	defer os.RemoveAll(dir)
	program, err := os.ReadFile(os.Args[0])
	s.check(err)
	syscall.ForkLock.RLock() // a child that inherited the open file would keep it from being run
	err = os.WriteFile(dir+"/test", program, 0o755)
	syscall.ForkLock.RUnlock()
	s.check(errors.Join(err, os.Chmod(dir+"/test", 0o755), os.Chmod(dir, 0o777)))
	cmd := exec.Command(dir+"/test", "-test.run=^"+t.Name()+"$")
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/local/bin:/usr/bin:/bin", "TMPDIR=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
