package environment

import (
	"testing"

	"hmz.local/sdk/plugin/failure"
)

func TestApplyMergesEditsThatGitDoesNotWatch(t *testing.T) {
	for _, mark := range []string{"--assume-unchanged", "--skip-worktree"} {
		t.Run(mark, func(t *testing.T) {
			e := repo(t, "seq 9 | tee a > b; commit; git update-index "+mark+" a b; sed -i s/1/mine/ a")
			marks := run(t, e, "git ls-files -v")
			source := worktree(t, e)
			run(t, source, "git update-index "+mark+" b; sed -i s/9/theirs/ a b")
			_, err := e.Apply(t.Context(), source, false, &memo{})
			check(t, err)
			expect(t, e, "grep -h '[a-z]' a b; git ls-files -v", "mine\ntheirs\ntheirs\n"+marks)

			clashing := worktree(t, e)
			run(t, clashing, "sed -i s/1/theirs/ a")
			_, err = e.Apply(t.Context(), clashing, false, &memo{})
			refused(t, err, failure.Conflict, `changed "a"`)
			expect(t, e, "head -1 a", "mine\n")
		})
	}
}

func TestApplyKeepsModes(t *testing.T) {
	e := repo(t, "for f in edited script renamed; do echo $f > $f; done; commit; chmod 600 edited script renamed")
	source := worktree(t, e)
	run(t, source, "echo 2 > edited; chmod +x script; mv renamed moved; echo key > new; chmod 600 new")
	_, err := e.Apply(t.Context(), source, false, &memo{})
	check(t, err)
	expect(t, e, "stat -c '%n %a' *; cat edited", "edited 600\nmoved 600\nnew 600\nscript 700\n2\n")
}

func TestApplyKeepsWhatAFilterWouldDrop(t *testing.T) {
	e := repo(t, `git config filter.strip.clean 'grep -v output'; printf 'book filter=strip\ndos eol=crlf\n' > .gitattributes
		printf 'code\noutput\n' > book; printf 'a\r\n' > dos; commit`)
	source := worktree(t, e)
	run(t, source, `echo new > book; printf 'b\r\n' > dos`)
	_, err := e.Apply(t.Context(), source, false, &memo{})
	check(t, err)
	expect(t, e, "cat book dos; cd .git/hmz-replaced/*; ls; cat book", "new\nb\r\nbook\ncode\noutput\n")
}
