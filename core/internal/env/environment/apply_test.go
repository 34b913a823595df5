package environment

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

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
		derive func(*testing.T, *Environment) *Environment
	}{
		"clone":     {files + "commit", clone},
		"no commit": {files, clone},
		"worktree":  {files + "commit", func(t *testing.T, e *Environment) *Environment { return worktree(t, e) }},
	} {
		t.Run(name, func(t *testing.T) {
			e := repo(t, test.setup)
			source := test.derive(t, e)
			run(t, source, changes)
			const index = "git ls-files -s; git log --all --oneline main 2>/dev/null | tail -1"
			before := run(t, e, index)
			applied, err := e.Apply(t.Context(), source, false, &memo{})
			if err != nil || len(applied.Files) != 17 || !slices.Contains(applied.Files, "\xff") {
				t.Errorf("got %q, %v", applied.Files, err)
			}
			expect(t, e, listFiles, run(t, source, listFiles))
			expect(t, e, index, before)
		})
	}
}

func TestApplyMergesIntoADirtyTarget(t *testing.T) {
	e := repo(t, "mkdir sub; seq 9 > sub/a; commit; echo mine > sub/notes")
	target := e.At(e.Dir+"/sub", false)
	source := clone(t, target)
	run(t, source, "mv a b; sed -i s/9/nine/ b; echo notes > ../.gitignore; mkdir ../.hmz; touch ../.hmz/f")
	run(t, target, "sed -i s/1/one/ a")
	applied, err := target.Apply(t.Context(), source, false, &memo{})
	if err != nil || !slices.Equal(applied.Files, []string{"../.gitignore", "a", "b"}) {
		t.Errorf("got %q, %v", applied.Files, err)
	}
	expect(t, target, "sed -n '1p;$p' b; cat notes; ls -A ..", "one\nnine\nmine\n.git\n.gitignore\nsub\n")
	_, err = target.Apply(t.Context(), e, false, &memo{})
	refused(t, err, failure.Failed, "same worktree")
}

func TestApplyConflicts(t *testing.T) {
	e := repo(t, "echo 1 > a; commit")
	source := clone(t, e)
	run(t, source, "echo theirs > a; echo new > b")
	before := run(t, e, "echo ours > a;"+listAll)
	_, err := e.Apply(t.Context(), source, false, &memo{})
	refused(t, err, failure.Conflict, `changed "a"`)
	expect(t, e, listAll, before)

	plan := &memo{kill: true}
	if _, err := e.Apply(t.Context(), source, true, plan); !errors.Is(err, errKilled) {
		t.Fatal(err)
	}
	run(t, e, "echo since > c")
	for range 2 {
		applied, err := e.Apply(t.Context(), source, true, plan)
		if err != nil || fmt.Sprint(applied) != "{[a b] [a]}" {
			t.Errorf("got %v, %v", applied, err)
		}
		expect(t, e, `sed -E 's/ [0-9a-f]+/ /' a; cat b c`, "<<<<<<< ^{/target}\nours\n=======\ntheirs\n>>>>>>> ^{/source}\nnew\nsince\n")
	}
}

func TestApplyReplacesNoIgnoredFile(t *testing.T) {
	e := repo(t, "printf '.env\nbuild\nlog\n' > .gitignore; commit; echo mine > .env; mkdir build; touch build/o log")
	before := run(t, e, listAll)
	for _, script := range []string{"echo theirs > .env", "touch build", "mkdir log; touch log/f"} {
		source, _, err := e.Worktree(t.Context(), Worktree{Ref: "HEAD", Bare: true}, &memo{})
		check(t, err)
		run(t, source, "rm .gitignore;"+script)
		_, err = e.Apply(t.Context(), source, true, &memo{})
		refused(t, err, failure.Conflict, "which git ignores")
	}
	expect(t, e, listAll, before)
}

func TestBranchesShareARepository(t *testing.T) {
	e := repo(t, "touch a; commit")
	var branches errgroup.Group
	for i := range 4 {
		branches.Go(func() error {
			tree, root, err := e.Worktree(t.Context(), Worktree{Ref: "HEAD"}, &memo{})
			if err != nil {
				return err
			}
			written := tree.Write(fmt.Sprint(i), "")
			_, snapped := tree.Snapshot(t.Context(), "same")
			_, applied := e.Apply(t.Context(), tree, false, &memo{})
			return errors.Join(written, snapped, applied, e.RemoveWorktree(t.Context(), root))
		})
	}
	check(t, branches.Wait())
	expect(t, e, "ls; git worktree list | wc -l", "0\n1\n2\n3\na\n1\n")
}

func TestApplyAgainBringsTheRest(t *testing.T) {
	e := repo(t, "echo 0 > a; commit")
	source := clone(t, e)
	for _, round := range []string{"1", "2", "3"} {
		run(t, source, "echo "+round+" > a")
		_, err := e.Apply(t.Context(), source, false, &memo{})
		check(t, err)
		expect(t, e, "cat a", run(t, source, "cat a"))
	}
}

func TestApplyLeavesNoNestedWorkBehind(t *testing.T) {
	const nest = "git init -q %[1]s; (cd %[1]s; echo 0 > l; commit);"
	for work, lost := range map[string]bool{
		"": false, "echo 1 > lib/l": true, "(cd lib; echo 1 > l; commit)": true, fmt.Sprintf(nest, "app"): true,
	} {
		t.Run(work, func(t *testing.T) {
			e := repo(t, fmt.Sprintf(nest, "lib")+"echo 0 > a; commit 2>/dev/null; echo mine > lib/dirty")
			source := clone(t, e)
			run(t, source, "echo 1 > a; "+work)
			if _, err := e.Apply(t.Context(), source, false, &memo{}); lost {
				refused(t, err, failure.Conflict, "nested repository")
			} else {
				check(t, err)
			}
		})
	}
}
