package landing_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/internal/envtest"
	"hmz.local/core/internal/env/landing"
	"hmz.local/core/internal/env/snapshot"
	"hmz.local/core/internal/env/workcopy"
	"hmz.local/sdk/plugin/failure"
)

func TestApplyCarriesEveryKindOfChange(t *testing.T) {
	const (
		files = `echo '*.bat eol=crlf' > .gitattributes; printf 'a\r\nb\r\n' > w.bat; seq 20 > old; printf '\0\1' > bin
			touch mode file gone; mkdir dir; touch dir/f; ln -s old link;`
		changes = `printf 'a\r\nc\r\n' > w.bat; mv old new; printf '\0\2' > bin; chmod +x mode; commit; rm -r file gone dir link
			mkdir file; touch file/f dir; ln -s new link; for name in -x '*' ':(top)' 'a b"' $'n\nl' $'\xff'; do echo odd > "./$name"; done`
	)
	for name, test := range map[string]struct {
		setup  string
		derive func(*testing.T, *environment.Environment) *environment.Environment
	}{
		"clone":     {files + "commit", envtest.Clone},
		"no commit": {files, envtest.Clone},
		"worktree":  {files + "commit", func(t *testing.T, e *environment.Environment) *environment.Environment { return envtest.Worktree(t, e) }},
	} {
		t.Run(name, func(t *testing.T) {
			e := envtest.Repo(t, test.setup)
			source := test.derive(t, e)
			envtest.Run(t, source, changes)
			const index = "git ls-files -s; git log --all --oneline main 2>/dev/null | tail -1"
			before := envtest.Run(t, e, index)
			applied, err := landing.Apply(t.Context(), e, source, false, &envtest.Memo{})
			if err != nil || len(applied.Files) != 17 || !slices.Contains(applied.Files, "\xff") {
				t.Errorf("got %q, %v", applied.Files, err)
			}
			envtest.Expect(t, e, envtest.ListFiles, envtest.Run(t, source, envtest.ListFiles))
			envtest.Expect(t, e, index, before)
		})
	}
}

func TestApplyMergesIntoADirtyTarget(t *testing.T) {
	e := envtest.Repo(t, "mkdir sub; seq 9 > sub/a; commit; echo mine > sub/notes")
	target := e.At(e.Dir+"/sub", false)
	source := envtest.Clone(t, target)
	envtest.Run(t, source, "mv a b; sed -i s/9/nine/ b; echo notes > ../.gitignore; mkdir ../.hmz; touch ../.hmz/f")
	envtest.Run(t, target, "sed -i s/1/one/ a")
	applied, err := landing.Apply(t.Context(), target, source, false, &envtest.Memo{})
	if err != nil || !slices.Equal(applied.Files, []string{"../.gitignore", "a", "b"}) {
		t.Errorf("got %q, %v", applied.Files, err)
	}
	envtest.Expect(t, target, "sed -n '1p;$p' b; cat notes; ls -A ..", "one\nnine\nmine\n.git\n.gitignore\nsub\n")
	_, err = landing.Apply(t.Context(), target, e, false, &envtest.Memo{})
	envtest.Refused(t, err, failure.Failed, "same worktree")
}

func TestApplyConflicts(t *testing.T) {
	e := envtest.Repo(t, "echo 1 > a; commit")
	source := envtest.Clone(t, e)
	envtest.Run(t, source, "echo theirs > a; echo new > b")
	before := envtest.Run(t, e, "echo ours > a;"+envtest.ListAll)
	_, err := landing.Apply(t.Context(), e, source, false, &envtest.Memo{})
	envtest.Refused(t, err, failure.Conflict, `changed "a"`)
	envtest.Expect(t, e, envtest.ListAll, before)

	plan := &envtest.Memo{Kill: true}
	if _, err := landing.Apply(t.Context(), e, source, true, plan); !errors.Is(err, envtest.ErrKilled) {
		t.Fatal(err)
	}
	envtest.Run(t, e, "echo since > c")
	for range 2 {
		applied, err := landing.Apply(t.Context(), e, source, true, plan)
		if err != nil || fmt.Sprint(applied) != "{[a b] [a]}" {
			t.Errorf("got %v, %v", applied, err)
		}
		envtest.Expect(t, e, `sed -E 's/ [0-9a-f]+/ /' a; cat b c`, "<<<<<<< ^{/target}\nours\n=======\ntheirs\n>>>>>>> ^{/source}\nnew\nsince\n")
	}
}

func TestApplyReplacesNoIgnoredFile(t *testing.T) {
	e := envtest.Repo(t, "printf '.env\nbuild\nlog\n' > .gitignore; commit; echo mine > .env; mkdir build; touch build/o log")
	before := envtest.Run(t, e, envtest.ListAll)
	for _, script := range []string{"echo theirs > .env", "touch build", "mkdir log; touch log/f"} {
		source, _, err := workcopy.Worktree(t.Context(), e, workcopy.WorktreeSpec{Ref: "HEAD", Bare: true}, &envtest.Memo{})
		envtest.Check(t, err)
		envtest.Run(t, source, "rm .gitignore;"+script)
		_, err = landing.Apply(t.Context(), e, source, true, &envtest.Memo{})
		envtest.Refused(t, err, failure.Conflict, "which git ignores")
	}
	envtest.Expect(t, e, envtest.ListAll, before)
}

func TestBranchesShareARepository(t *testing.T) {
	e := envtest.Repo(t, "touch a; commit")
	var branches errgroup.Group
	for i := range 4 {
		branches.Go(func() error {
			tree, root, err := workcopy.Worktree(t.Context(), e, workcopy.WorktreeSpec{Ref: "HEAD"}, &envtest.Memo{})
			if err != nil {
				return err
			}
			written := tree.Write(fmt.Sprint(i), "")
			_, snapped := snapshot.Take(t.Context(), tree, "same")
			_, applied := landing.Apply(t.Context(), e, tree, false, &envtest.Memo{})
			return errors.Join(written, snapped, applied, workcopy.RemoveWorktree(t.Context(), e, root))
		})
	}
	envtest.Check(t, branches.Wait())
	envtest.Expect(t, e, "ls; git worktree list | wc -l", "0\n1\n2\n3\na\n1\n")
}

func TestApplyAgainBringsTheRest(t *testing.T) {
	e := envtest.Repo(t, "echo 0 > a; commit")
	source := envtest.Clone(t, e)
	for _, round := range []string{"1", "2", "3"} {
		envtest.Run(t, source, "echo "+round+" > a")
		_, err := landing.Apply(t.Context(), e, source, false, &envtest.Memo{})
		envtest.Check(t, err)
		envtest.Expect(t, e, "cat a", envtest.Run(t, source, "cat a"))
	}
}

func TestApplyLeavesNoNestedWorkBehind(t *testing.T) {
	const nest = "git init -q %[1]s; (cd %[1]s; echo 0 > l; commit);"
	for work, lost := range map[string]bool{
		"": false, "echo 1 > lib/l": true, "(cd lib; echo 1 > l; commit)": true, fmt.Sprintf(nest, "app"): true,
	} {
		t.Run(work, func(t *testing.T) {
			e := envtest.Repo(t, fmt.Sprintf(nest, "lib")+"echo 0 > a; commit 2>/dev/null; echo mine > lib/dirty")
			source := envtest.Clone(t, e)
			envtest.Run(t, source, "echo 1 > a; "+work)
			if _, err := landing.Apply(t.Context(), e, source, false, &envtest.Memo{}); lost {
				envtest.Refused(t, err, failure.Conflict, "nested repository")
			} else {
				envtest.Check(t, err)
			}
		})
	}
}

func TestApplyMergesEditsThatGitDoesNotWatch(t *testing.T) {
	for _, mark := range []string{"--assume-unchanged", "--skip-worktree"} {
		t.Run(mark, func(t *testing.T) {
			e := envtest.Repo(t, "seq 9 | tee a > b; commit; git update-index "+mark+" a b; sed -i s/1/mine/ a")
			marks := envtest.Run(t, e, "git ls-files -v")
			source := envtest.Worktree(t, e)
			envtest.Run(t, source, "git update-index "+mark+" b; sed -i s/9/theirs/ a b")
			_, err := landing.Apply(t.Context(), e, source, false, &envtest.Memo{})
			envtest.Check(t, err)
			envtest.Expect(t, e, "grep -h '[a-z]' a b; git ls-files -v", "mine\ntheirs\ntheirs\n"+marks)

			clashing := envtest.Worktree(t, e)
			envtest.Run(t, clashing, "sed -i s/1/theirs/ a")
			_, err = landing.Apply(t.Context(), e, clashing, false, &envtest.Memo{})
			envtest.Refused(t, err, failure.Conflict, `changed "a"`)
			envtest.Expect(t, e, "head -1 a", "mine\n")
		})
	}
}

func TestApplyKeepsModes(t *testing.T) {
	e := envtest.Repo(t, "for f in edited script renamed; do echo $f > $f; done; commit; chmod 600 edited script renamed")
	source := envtest.Worktree(t, e)
	envtest.Run(t, source, "echo 2 > edited; chmod +x script; mv renamed moved; echo key > new; chmod 600 new")
	_, err := landing.Apply(t.Context(), e, source, false, &envtest.Memo{})
	envtest.Check(t, err)
	envtest.Expect(t, e, "stat -c '%n %a' *; cat edited", "edited 600\nmoved 600\nnew 600\nscript 700\n2\n")
}

func TestApplyKeepsWhatAFilterWouldDrop(t *testing.T) {
	e := envtest.Repo(t, `git config filter.strip.clean 'grep -v output'; printf 'book filter=strip\ndos eol=crlf\n' > .gitattributes
		printf 'code\noutput\n' > book; printf 'a\r\n' > dos; commit`)
	source := envtest.Worktree(t, e)
	envtest.Run(t, source, `echo new > book; printf 'b\r\n' > dos`)
	_, err := landing.Apply(t.Context(), e, source, false, &envtest.Memo{})
	envtest.Check(t, err)
	envtest.Expect(t, e, "cat book dos; cd .git/hmz-replaced/*; ls; cat book", "new\nb\r\nbook\ncode\noutput\n")
}

func TestApplyKeepsWhatGitDoesNotSee(t *testing.T) {
	e := envtest.Repo(t, "seq 9 | tee assumed private; chmod 600 private; commit")
	source := envtest.Worktree(t, e)
	envtest.Run(t, source, "sed -i s/1/one/ *")
	envtest.Run(t, e, "git update-index --assume-unchanged assumed; sed -i s/9/nine/ assumed")
	_, err := landing.Apply(t.Context(), e, source, false, &envtest.Memo{})
	envtest.Check(t, err)
	envtest.Expect(t, e, "sed -n '1p;$p' assumed; head -n 1 private; stat -c %a private", "one\nnine\none\n600\n")
}
