package snapshot_test

import (
	"errors"
	"strings"
	"testing"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/internal/envtest"
	"hmz.local/core/internal/env/snapshot"
	"hmz.local/sdk/plugin/failure"
)

// rewind returns what the user is told.
func rewind(t *testing.T, e *environment.Environment, ref string) string {
	t.Helper()
	var told strings.Builder
	envtest.Check(t, snapshot.Rewind(t.Context(), e, ref, &envtest.Memo{}, func(text string) { told.WriteString(text + "\n") }))
	return told.String()
}

// lastRewound names the snapshot of what the latest rewind replaced.
const lastRewound = `$(git for-each-ref --format='%(refname)' refs/hmz/rewound | tail -1)`

func TestRewindToACommitRefusesToReplaceAnIgnoredFile(t *testing.T) {
	e := envtest.Repo(t, `echo sample > .env; commit; git tag old; git rm -q .env; echo .env > .gitignore; commit; echo real > .env`)
	before := envtest.Run(t, e, envtest.ListAll+"; git for-each-ref")
	envtest.Refused(t, snapshot.Rewind(t.Context(), e, "old", &envtest.Memo{}, envtest.Unheard), failure.Conflict, `".env", which git ignores`)
	envtest.Expect(t, e, envtest.ListAll+"; git for-each-ref", before)
}

func TestRewindSetsAsideWhatGitDoesNotHold(t *testing.T) {
	e := envtest.Repo(t, `git config filter.strip.clean 'grep -v output'; echo 'book filter=strip' > .gitattributes; echo code > book; commit
		echo sample > .env; echo file > lib`)
	ref := envtest.TakeSnapshot(t, e)
	envtest.Run(t, e, `echo .env > .gitignore; echo real > .env; chmod 600 .env; printf 'more\noutput\n' > book
		rm lib; git init -q lib; cd lib; echo inner > f; commit; echo dirty > f`)
	if told := rewind(t, e, ref); !strings.Contains(told, `".env" "lib"`) || !strings.Contains(told, e.Dir+"/.git/hmz-replaced/") {
		t.Errorf("the user is told: %s", told)
	}
	envtest.Expect(t, e, "cat .env lib book", "sample\nfile\ncode\n")
	envtest.Expect(t, e, "cd .git/hmz-replaced; stat -c %a . */.env; cat */.env */book */lib/f; git -C */lib show HEAD:f", "700\n600\nreal\nmore\noutput\ndirty\ninner\n")
	envtest.Expect(t, e, "! git cat-file -e $(echo real | git hash-object --stdin)", "")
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
			e := envtest.Repo(t, "echo 1 > a; commit")
			before, ref := envtest.Run(t, e, envtest.ListAll), envtest.TakeSnapshot(t, e)
			envtest.Run(t, e, test.did)
			if told := rewind(t, e, ref); !strings.Contains(told, test.told) || test.told == "" && told != "" {
				t.Errorf("the user is told: %s", told)
			}
			envtest.Expect(t, e, envtest.ListAll, before)
			envtest.Expect(t, e, "git reflog expire --expire=now HEAD main; git prune;"+test.proof, test.want)
		})
	}
}

func TestRewindLeavesABranchThatIsNotItsOwn(t *testing.T) {
	e := envtest.Repo(t, "echo 1 > a; commit")
	ref := envtest.TakeSnapshot(t, e)
	envtest.Run(t, e, "echo 2 > a; commit; git switch -qc other")
	tree := envtest.Worktree(t, e)
	const where = "cat a; git branch --show-current; git show main:a other:a"
	rewind(t, tree, ref)
	envtest.Expect(t, tree, where, "1\n2\n2\n")

	envtest.Run(t, e, "git worktree add -q ~/elsewhere main")
	if told := rewind(t, e, ref); !strings.Contains(told, "is detached at") {
		t.Errorf("the user is told: %s", told)
	}
	envtest.Expect(t, e, where, "1\n2\n2\n")

	envtest.Run(t, e, "git switch -q other; echo 3 > a")
	rewind(t, e, "HEAD")
	envtest.Expect(t, e, where, "2\nother\n2\n2\n")
}

func TestRewindToBeforeTheFirstCommitKeepsTheReflog(t *testing.T) {
	e := envtest.Repo(t, "")
	ref := envtest.TakeSnapshot(t, e)
	amended := envtest.Run(t, e, "echo 1 > a; commit; git rev-parse HEAD; echo 2 > a; git commit -qam m --amend")
	rewind(t, e, ref)
	envtest.Expect(t, e, "git reflog expire --expire=now --all; git prune; ls; git branch; git show "+strings.TrimSpace(amended)+":a", "1\n")
}

func TestRewindKeepsModes(t *testing.T) {
	e := envtest.Repo(t, `for f in edited gone $'odd\n\xff' later; do echo 1 > "$f"; done; commit; chmod 600 edited gone odd*`)
	ref := envtest.TakeSnapshot(t, e)
	envtest.Run(t, e, "echo 2 | tee edited > later; rm gone odd*; chmod 640 later")
	rewind(t, e, ref)
	envtest.Expect(t, e, "stat -c %a edited gone odd* later; cat later", "600\n600\n600\n640\n1\n")
}

func TestRewindKeepsASparseCheckout(t *testing.T) {
	e := envtest.Repo(t, "mkdir in out; echo 1 | tee in/a > out/a; commit; git tag old; echo 2 | tee in/a out/a > out/b; commit; git sparse-checkout set in")
	rewind(t, e, "old")
	envtest.Expect(t, e, "ls; cat in/a; git status --short; git ls-files -v", "in\n1\nH in/a\nS out/a\n")
}

func TestAResumedRewindKeepsTheEditsInBetween(t *testing.T) {
	e := envtest.Repo(t, "echo 1 > a; commit")
	ref, plan := envtest.TakeSnapshot(t, e), &envtest.Memo{Kill: true}
	envtest.Run(t, e, "echo 2 > a; echo .env > .gitignore; echo key > .env")
	if err := snapshot.Rewind(t.Context(), e, ref, plan, envtest.Unheard); !errors.Is(err, envtest.ErrKilled) {
		t.Fatal(err)
	}
	envtest.Run(t, e, "rm .gitignore; echo mine > a") // as the first try may have, and then the user
	envtest.Check(t, snapshot.Rewind(t.Context(), e, ref, plan, envtest.Unheard))
	envtest.Expect(t, e, "cat a .env; git show "+lastRewound+":a", "1\nkey\nmine\n")
}

func TestASnapshotOfTheFirstReleaseRewinds(t *testing.T) {
	e := envtest.Repo(t, `echo 1 > a; commit; echo 2 > a; git add a; export GIT_AUTHOR_EMAIL=humanize@localhost
		staged=$(git commit-tree -p HEAD -m 'hmz index' HEAD^{tree})
		git update-ref refs/hmz/snapshots/s $(git commit-tree -p $staged -m 'hmz snapshot 2026-01-01T00:00:00.000000000Z' $(git write-tree))`)
	envtest.Run(t, e, "echo 3 > a")
	rewind(t, e, "s")
	envtest.Expect(t, e, "cat a; git status --short --branch", "2\n## main\n M a\n")
}
