package environment

import (
	"errors"
	"strings"
	"testing"

	"hmz.local/sdk/plugin/failure"
)

func snapshot(t *testing.T, e *Environment) string {
	t.Helper()
	ref, err := e.Snapshot(t.Context(), "")
	check(t, err)
	return ref
}

// rewind returns what the user is told.
func rewind(t *testing.T, e *Environment, ref string) string {
	t.Helper()
	var told strings.Builder
	check(t, e.Rewind(t.Context(), ref, &memo{}, func(text string) { told.WriteString(text + "\n") }))
	return told.String()
}

// lastRewound names the snapshot of what the latest rewind replaced.
const lastRewound = `$(git for-each-ref --format='%(refname)' refs/hmz/rewound | tail -1)`

func TestRewindToACommitRefusesToReplaceAnIgnoredFile(t *testing.T) {
	e := repo(t, `echo sample > .env; commit; git tag old; git rm -q .env; echo .env > .gitignore; commit; echo real > .env`)
	before := run(t, e, listAll+"; git for-each-ref")
	refused(t, e.Rewind(t.Context(), "old", &memo{}, unheard), failure.Conflict, `".env", which git ignores`)
	expect(t, e, listAll+"; git for-each-ref", before)
}

func TestRewindSetsAsideWhatGitDoesNotHold(t *testing.T) {
	e := repo(t, `git config filter.strip.clean 'grep -v output'; echo 'book filter=strip' > .gitattributes; echo code > book; commit
		echo sample > .env; echo file > lib`)
	ref := snapshot(t, e)
	run(t, e, `echo .env > .gitignore; echo real > .env; chmod 600 .env; printf 'more\noutput\n' > book
		rm lib; git init -q lib; cd lib; echo inner > f; commit; echo dirty > f`)
	if told := rewind(t, e, ref); !strings.Contains(told, `".env" "lib"`) || !strings.Contains(told, e.Dir+"/.git/hmz-replaced/") {
		t.Errorf("the user is told: %s", told)
	}
	expect(t, e, "cat .env lib book", "sample\nfile\ncode\n")
	expect(t, e, "cd .git/hmz-replaced; stat -c %a . */.env; cat */.env */book */lib/f; git -C */lib show HEAD:f", "700\n600\nreal\nmore\noutput\ndirty\ninner\n")
	expect(t, e, "! git cat-file -e $(echo real | git hash-object --stdin)", "")
}

func TestRewindKeepsWhatTheUserDidMeanwhile(t *testing.T) {
	for name, test := range map[string]struct{ did, told, proof, want string }{
		"a new file": {"echo mine > notes", "git restore", "git restore --overlay --source=" + lastRewound + " notes; cat notes", "mine\n"},
		"a commit":   {"echo mine > a; commit", "the commits of main", "git show " + lastRewound + "~2:a", "mine\n"},
		"staged":     {"echo mine > a; git add a; echo 1 > a", "git restore", "git show " + lastRewound + "~1:a", "mine\n"},
		"a switch":   {"git switch -qc other; echo mine > a; commit", "other stays as it was", "git show other:a", "mine\n"},
		"a commit and a switch": {
			"echo mine > a; commit; git switch -qc other HEAD~", "the commits of main", "git show " + lastRewound + "^2:a", "mine\n",
		},
		"a detached commit": {"git switch -qd; echo mine > a; commit", "of the detached HEAD", "git show " + lastRewound + "~2:a", "mine\n"},
		"a rebase": {
			"git switch -qc other; echo 2 > a; commit; git switch -q main; echo mine > a; commit; ! git rebase other >/dev/null", "the commits of main",
			"test ! -e .git/rebase-merge; git show " + lastRewound + "^2:a", "mine\n",
		},
		"assumed unchanged": {"git update-index --assume-unchanged a; echo mine > a", "git restore", "git show " + lastRewound + ":a; git ls-files -v", "mine\nh a\n"},
		"skipped":           {"git update-index --skip-worktree a; echo mine > a", "git restore", "git show " + lastRewound + ":a; git ls-files -v", "mine\nS a\n"},
		"a stash":           {"echo mine > a; git stash -q", "", "git show stash:a", "mine\n"},
	} {
		t.Run(name, func(t *testing.T) {
			e := repo(t, "echo 1 > a; commit")
			before, ref := run(t, e, listAll), snapshot(t, e)
			run(t, e, test.did)
			if told := rewind(t, e, ref); !strings.Contains(told, test.told) || test.told == "" && told != "" {
				t.Errorf("the user is told: %s", told)
			}
			expect(t, e, listAll, before)
			expect(t, e, "git reflog expire --expire=now HEAD main; git prune;"+test.proof, test.want)
		})
	}
}

func TestRewindLeavesABranchThatIsNotItsOwn(t *testing.T) {
	e := repo(t, "echo 1 > a; commit")
	ref := snapshot(t, e)
	run(t, e, "echo 2 > a; commit; git switch -qc other")
	tree := worktree(t, e)
	const where = "cat a; git branch --show-current; git show main:a other:a"
	rewind(t, tree, ref)
	expect(t, tree, where, "1\n2\n2\n")

	run(t, e, "git worktree add -q ~/elsewhere main")
	if told := rewind(t, e, ref); !strings.Contains(told, "is detached at") {
		t.Errorf("the user is told: %s", told)
	}
	expect(t, e, where, "1\n2\n2\n")

	run(t, e, "git switch -q other; echo 3 > a")
	rewind(t, e, "HEAD")
	expect(t, e, where, "2\nother\n2\n2\n")
}

func TestRewindToBeforeTheFirstCommitKeepsTheReflog(t *testing.T) {
	e := repo(t, "")
	ref := snapshot(t, e)
	amended := run(t, e, "echo 1 > a; commit; git rev-parse HEAD; echo 2 > a; git commit -qam m --amend")
	rewind(t, e, ref)
	expect(t, e, "git reflog expire --expire=now --all; git prune; ls; git branch; git show "+strings.TrimSpace(amended)+":a", "1\n")
}

func TestRewindKeepsModes(t *testing.T) {
	e := repo(t, `for f in edited gone $'odd\n\xff' later; do echo 1 > "$f"; done; commit; chmod 600 edited gone odd*`)
	ref := snapshot(t, e)
	run(t, e, "echo 2 | tee edited > later; rm gone odd*; chmod 640 later")
	rewind(t, e, ref)
	expect(t, e, "stat -c %a edited gone odd* later; cat later", "600\n600\n600\n640\n1\n")
}

func TestRewindKeepsASparseCheckout(t *testing.T) {
	e := repo(t, "mkdir in out; echo 1 | tee in/a > out/a; commit; git tag old; echo 2 | tee in/a out/a > out/b; commit; git sparse-checkout set in")
	rewind(t, e, "old")
	expect(t, e, "ls; cat in/a; git status --short; git ls-files -v", "in\n1\nH in/a\nS out/a\n")
}

func TestAResumedRewindKeepsTheEditsInBetween(t *testing.T) {
	e := repo(t, "echo 1 > a; commit")
	ref, plan := snapshot(t, e), &memo{kill: true}
	run(t, e, "echo 2 > a; echo .env > .gitignore; echo key > .env")
	if err := e.Rewind(t.Context(), ref, plan, unheard); !errors.Is(err, errKilled) {
		t.Fatal(err)
	}
	run(t, e, "rm .gitignore; echo mine > a") // as the first try may have, and then the user
	check(t, e.Rewind(t.Context(), ref, plan, unheard))
	expect(t, e, "cat a .env; git show "+lastRewound+":a", "1\nkey\nmine\n")
}

func TestASnapshotOfTheFirstReleaseRewinds(t *testing.T) {
	e := repo(t, `echo 1 > a; commit; echo 2 > a; git add a; export GIT_AUTHOR_EMAIL=humanize@localhost
		staged=$(git commit-tree -p HEAD -m 'hmz index' HEAD^{tree})
		git update-ref refs/hmz/snapshots/s $(git commit-tree -p $staged -m 'hmz snapshot 2026-01-01T00:00:00.000000000Z' $(git write-tree))`)
	run(t, e, "echo 3 > a")
	rewind(t, e, "s")
	expect(t, e, "cat a; git status --short --branch", "2\n## main\n M a\n")
}
