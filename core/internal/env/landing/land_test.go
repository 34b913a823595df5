package landing_test

import (
	"errors"
	"testing"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/internal/envtest"
	"hmz.local/core/internal/env/landing"
	"hmz.local/sdk/plugin/failure"
)

func TestLandCarriesEveryKindOfChange(t *testing.T) {
	e := envtest.Repo(t, `echo '*.bat eol=crlf' > .gitattributes; printf 'a\r\n' > w.bat; touch mode file gone; mkdir dir; touch dir/f; ln -s gone link; commit`)
	const changes = `printf 'b\r\n' > w.bat; chmod +x mode; rm -r file gone dir link; mkdir file; touch file/f dir; ln -s mode link
		for name in -x '*' ':(top)' 'a b"' $'n\nl' $'\xff'; do echo odd > "./$name"; done`
	want := envtest.Run(t, envtest.Clone(t, e), changes+";"+envtest.ListFiles)
	_, err := landing.Land(t.Context(), e, request(t, e, changes), &envtest.Memo{})
	envtest.Check(t, err)
	envtest.Expect(t, e, envtest.ListFiles+"git status --porcelain; git log --format=%s", want+"Work\nm\n")
}

func TestLandKeepsTheUsersChanges(t *testing.T) {
	e := envtest.Repo(t, "seq 9 | tee edited staged assumed private; chmod 600 private; commit")
	work := request(t, e, "sed -i s/1/one/ *")
	envtest.Run(t, e, "sed -i s/9/nine/ edited staged assumed; git add staged; git update-index --assume-unchanged assumed")
	_, err := landing.Land(t.Context(), e, work, &envtest.Memo{})
	envtest.Check(t, err)
	envtest.Expect(t, e, "grep -c '^one$\\|^nine$' assumed edited staged; stat -c %a private; git status --porcelain; git ls-files -v assumed",
		"assumed:2\nedited:2\nstaged:2\n600\n M edited\nM  staged\nh assumed\n")
}

func TestLandChangesNothingOrAll(t *testing.T) {
	for cause, script := range map[string]string{
		"uncommitted changes to": "echo mine > a",
		"would replace":          "echo mine > b",
		"merge is in progress":   "git rev-parse HEAD > .git/MERGE_HEAD",
		"holds":                  "touch .git/refs/heads/main.lock",
	} {
		t.Run(cause, func(t *testing.T) {
			e := envtest.Repo(t, "echo 0 | tee a c; commit")
			work := request(t, e, "echo 1 | tee a b c")
			const state = "find .git -name '*.lock';" + envtest.ListAll
			before := envtest.Run(t, e, script+";"+state)
			_, err := landing.Land(t.Context(), e, work, &envtest.Memo{})
			envtest.Refused(t, err, failure.Conflict, cause)
			envtest.Expect(t, e, state, before)
		})
	}
}

func TestLandYieldsToANewerCommit(t *testing.T) {
	e := envtest.Repo(t, "echo 0 > a; commit")
	work, plan := request(t, e, "echo 1 > a"), &envtest.Memo{Kill: true}
	if _, err := landing.Land(t.Context(), e, work, plan); !errors.Is(err, envtest.ErrKilled) {
		t.Fatal(err)
	}
	before := envtest.Run(t, e, "touch b; commit;"+envtest.ListAll)
	landed, err := landing.Land(t.Context(), e, work, plan)
	if landed != "" || err != nil {
		t.Errorf("got %q, %v", landed, err)
	}
	envtest.Expect(t, e, envtest.ListAll, before)
}

// git switch -c takes no lock on the index, so it can come just as the files move.
func TestLandTakesItsFilesBackFromAnotherBranch(t *testing.T) {
	e := envtest.Repo(t, `echo 0 | tee a gone; commit; mkdir ~/bin
		printf '#!/bin/sh\ngit symbolic-ref HEAD refs/heads/other\nexec %s "$@"\n' "$(command -v mv)" > ~/bin/mv; chmod +x ~/bin/mv; git branch other`)
	work := request(t, e, "echo 1 | tee a new; rm gone")
	e.Vars = append(e.Vars, "PATH="+envtest.Run(t, e, `printf %s ~/bin:"$PATH"`))
	_, err := landing.Land(t.Context(), e, work, &envtest.Memo{})
	envtest.Check(t, err)
	envtest.Expect(t, e, "git status --porcelain --branch; cat a gone; git show main:a", "## other\n0\n0\n1\n")
}

// git dies with its locks held if it is killed while it moves the branch.
func TestLandClearsTheLocksOfItsOwnGit(t *testing.T) {
	e := envtest.Repo(t, "echo 0 > a; commit")
	work, plan := request(t, e, "echo 1 > a"), &envtest.Memo{Kill: true}
	if _, err := landing.Land(t.Context(), e, work, plan); !errors.Is(err, envtest.ErrKilled) {
		t.Fatal(err)
	}
	envtest.Run(t, e, "touch .git/HEAD.lock; echo "+work.Commit+" > .git/refs/heads/main.lock")
	_, err := landing.Land(t.Context(), e, work, plan)
	envtest.Check(t, err)
	envtest.Expect(t, e, "cat a; find .git -name '*.lock'; git status --porcelain", "1\n")
}

func TestLandUnderAnySettings(t *testing.T) {
	for _, setup := range []string{
		"git config core.splitIndex true", "git config feature.manyFiles true", "git config core.autocrlf true", "git config core.fileMode false",
		"rm -rf .git; git init -qb main --object-format=sha256", "git sparse-checkout set --sparse-index in",
	} {
		t.Run(setup, func(t *testing.T) {
			e := envtest.Repo(t, setup+"; mkdir in out; echo 0 | tee in/a out/b; git add --sparse .; commit; git sparse-checkout reapply || true")
			_, err := landing.Land(t.Context(), e, request(t, e, "mkdir -p out; echo 1 | tee in/a in/new out/c"), &envtest.Memo{})
			envtest.Check(t, err)
			envtest.Expect(t, e, `git status --porcelain; cat in/* | tr -d '\r'; git show :out/b :out/c`, "1\n1\n0\n1\n")
		})
	}
}

// request returns a commit of what script does, on top of main.
func request(t *testing.T, e *environment.Environment, script string) landing.Request {
	t.Helper()
	tree := envtest.Worktree(t, e)
	envtest.Run(t, tree, script)
	made, err := landing.Commit(t.Context(), e, tree, landing.Draft{Base: "HEAD", Message: "Work", Trailer: "Hmz-Epic: test"})
	envtest.Check(t, err)
	return landing.Request{Ref: "refs/heads/main", Commit: made.Commit}
}
