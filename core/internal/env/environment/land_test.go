package environment

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"hmz.local/sdk/plugin/failure"
)

// landing returns a commit of what script does, on top of main.
func landing(t *testing.T, e *Environment, script string) Landing {
	t.Helper()
	tree := worktree(t, e)
	run(t, tree, script)
	made, err := e.Commit(t.Context(), tree, Draft{Base: "HEAD", Message: "Work", Trailer: "Hmz-Epic: test"})
	check(t, err)
	return Landing{Ref: "refs/heads/main", Commit: made.Commit}
}

func TestLandCarriesEveryKindOfChange(t *testing.T) {
	e := repo(t, `echo '*.bat eol=crlf' > .gitattributes; printf 'a\r\n' > w.bat; touch mode file gone; mkdir dir; touch dir/f; ln -s gone link; commit`)
	const changes = `printf 'b\r\n' > w.bat; chmod +x mode; rm -r file gone dir link; mkdir file; touch file/f dir; ln -s mode link
		for name in -x '*' ':(top)' 'a b"' $'n\nl' $'\xff'; do echo odd > "./$name"; done`
	want := run(t, clone(t, e), changes+";"+listFiles)
	_, err := e.Land(t.Context(), landing(t, e, changes), &memo{})
	check(t, err)
	expect(t, e, listFiles+"git status --porcelain; git log --format=%s", want+"Work\nm\n")
}

func TestLandKeepsTheUsersChanges(t *testing.T) {
	e := repo(t, "seq 9 | tee edited staged assumed private; chmod 600 private; commit")
	work := landing(t, e, "sed -i s/1/one/ *")
	run(t, e, "sed -i s/9/nine/ edited staged assumed; git add staged; git update-index --assume-unchanged assumed")
	_, err := e.Land(t.Context(), work, &memo{})
	check(t, err)
	expect(t, e, "grep -c '^one$\\|^nine$' assumed edited staged; stat -c %a private; git status --porcelain; git ls-files -v assumed",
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
			e := repo(t, "echo 0 | tee a c; commit")
			work := landing(t, e, "echo 1 | tee a b c")
			const state = "find .git -name '*.lock';" + listAll
			before := run(t, e, script+";"+state)
			_, err := e.Land(t.Context(), work, &memo{})
			refused(t, err, failure.Conflict, cause)
			expect(t, e, state, before)
		})
	}
}

func TestLandYieldsToANewerCommit(t *testing.T) {
	e := repo(t, "echo 0 > a; commit")
	work, plan := landing(t, e, "echo 1 > a"), &memo{kill: true}
	if _, err := e.Land(t.Context(), work, plan); !errors.Is(err, errKilled) {
		t.Fatal(err)
	}
	before := run(t, e, "touch b; commit;"+listAll)
	landed, err := e.Land(t.Context(), work, plan)
	if landed != "" || err != nil {
		t.Errorf("got %q, %v", landed, err)
	}
	expect(t, e, listAll, before)
}

// git switch -c takes no lock on the index, so it can come just as the files move.
func TestLandTakesItsFilesBackFromAnotherBranch(t *testing.T) {
	e := repo(t, `echo 0 | tee a gone; commit; mkdir ~/bin
		printf '#!/bin/sh\ngit symbolic-ref HEAD refs/heads/other\nexec %s "$@"\n' "$(command -v mv)" > ~/bin/mv; chmod +x ~/bin/mv; git branch other`)
	work := landing(t, e, "echo 1 | tee a new; rm gone")
	e.Vars = append(e.Vars, "PATH="+run(t, e, `printf %s ~/bin:"$PATH"`))
	_, err := e.Land(t.Context(), work, &memo{})
	check(t, err)
	expect(t, e, "git status --porcelain --branch; cat a gone; git show main:a", "## other\n0\n0\n1\n")
}

// git dies with its locks held if it is killed while it moves the branch.
func TestLandClearsTheLocksOfItsOwnGit(t *testing.T) {
	e := repo(t, "echo 0 > a; commit")
	work, plan := landing(t, e, "echo 1 > a"), &memo{kill: true}
	if _, err := e.Land(t.Context(), work, plan); !errors.Is(err, errKilled) {
		t.Fatal(err)
	}
	run(t, e, "touch .git/HEAD.lock; echo "+work.Commit+" > .git/refs/heads/main.lock")
	_, err := e.Land(t.Context(), work, plan)
	check(t, err)
	expect(t, e, "cat a; find .git -name '*.lock'; git status --porcelain", "1\n")
}

func TestApplyKeepsWhatGitDoesNotSee(t *testing.T) {
	e := repo(t, "seq 9 | tee assumed private; chmod 600 private; commit")
	source := worktree(t, e)
	run(t, source, "sed -i s/1/one/ *")
	run(t, e, "git update-index --assume-unchanged assumed; sed -i s/9/nine/ assumed")
	_, err := e.Apply(t.Context(), source, false, &memo{})
	check(t, err)
	expect(t, e, "sed -n '1p;$p' assumed; head -n 1 private; stat -c %a private", "one\nnine\none\n600\n")
}

func TestIgnoredFilesOfACopy(t *testing.T) {
	e := repo(t, `printf 'out\nnode_modules\n' > .gitignore; mkdir -p app/out node_modules; touch app/a; commit
		touch -d 2020-01-01 app/out/same app/out/edited app/out/users node_modules/a`)
	app := e.At(e.Dir+"/app", false)
	for _, copied := range []*Environment{worktree(t, app), clone(t, app)} {
		run(t, copied, "touch -d 'now + 1 minute' out/edited out/new ../node_modules/b")
		run(t, app, "touch out/users")
		ignored, err := copied.Ignored(t.Context(), app)
		if got := fmt.Sprint(ignored); err != nil || got != "{[out/new] [out/edited] [../node_modules]}" {
			t.Errorf("got %s, %v", got, err)
		}
	}
}

func TestLandUnderAnySettings(t *testing.T) {
	for _, setup := range []string{
		"git config core.splitIndex true", "git config feature.manyFiles true", "git config core.autocrlf true", "git config core.fileMode false",
		"rm -rf .git; git init -qb main --object-format=sha256", "git sparse-checkout set --sparse-index in",
	} {
		t.Run(setup, func(t *testing.T) {
			e := repo(t, setup+"; mkdir in out; echo 0 | tee in/a out/b; git add --sparse .; commit; git sparse-checkout reapply || true")
			_, err := e.Land(t.Context(), landing(t, e, "mkdir -p out; echo 1 | tee in/a in/new out/c"), &memo{})
			check(t, err)
			expect(t, e, `git status --porcelain; cat in/* | tr -d '\r'; git show :out/b :out/c`, "1\n1\n0\n1\n")
		})
	}
}

func TestIgnoredFilesAreSorted(t *testing.T) {
	names := strings.Fields(`../node_modules/a/b app/node_modules env/CACHEDIR.TAG env/lib/x env/pyvenv.cfg src/__pycache__/a.pyc
		src/a.egg-info/PKG-INFO src/build/gen.py target/CACHEDIR.TAG target/debug/deps/x`)
	for range 2 {
		got := fmt.Sprint(sortIgnored(names))
		if want := "{[src/build/gen.py] [] [../node_modules app/node_modules env src/a.egg-info]}"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		slices.Reverse(names)
	}
}
