package environment

import (
	"errors"
	"testing"

	"hmz.local/sdk/plugin/failure"
)

func TestACloneHasAGitOfItsOwn(t *testing.T) {
	for name, setup := range map[string]string{
		"main":      "git init -qb main w; cd w; touch a; commit; git worktree add -q ../other",
		"linked":    "touch a; commit; git worktree add -q w; cd w",
		"of a bare": "touch a; commit; git clone -q --bare . bare; git -C bare worktree add -q ../w; cd w",
		"submodule": "git init -q s; (cd s; touch a; commit); git -c protocol.file.allow=always submodule -q add ./s w; cd w",
	} {
		t.Run(name, func(t *testing.T) {
			top := repo(t, setup+"; echo staged > b; git add b; echo dirty > a; touch $(git rev-parse --git-dir)/index.lock")
			e := top.At(top.Dir+"/w", false)
			before := run(t, e, listAll+"; git branch")
			c := clone(t, e)
			expect(t, c, listAll, run(t, e, listAll))
			expect(t, c, "touch c; commit; git branch more; git worktree list | wc -l; git ls-files", "1\na\nb\nc\n")
			expect(t, e, listAll+"; git branch", before)
		})
	}
}

func TestAHeldFolder(t *testing.T) {
	e := repo(t, "echo 1 > a")
	root := e.Place(Clones, "../an id")
	lock, err := e.Hold(t.Context(), root)
	check(t, err)
	defer lock.Close()
	_, err = e.Hold(t.Context(), root)
	refused(t, err, failure.Contended, "another run")

	run(t, e, "mkdir "+root+".part.1; touch "+root+".part.1/half") // from a killed run
	for _, want := range []string{"a\n", "a\nro\n"} {
		c, err := e.Clone(t.Context(), root)
		check(t, err)
		expect(t, c, "ls; ls .. | wc -l; mkdir -p ro/d; chmod a-w ro", want+"2\n")
	}
	check(t, errors.Join(e.Destroy(t.Context(), root), e.Destroy(t.Context(), root)))
	expect(t, e, "ls "+e.folder(Clones), "")
}

func TestWorktree(t *testing.T) {
	e := repo(t, "mkdir -p sub/conf; echo .env > .gitignore; echo 1 > sub/a; commit; echo 2 > sub/a; echo k | tee sub/.env > sub/conf/.env; ln -s ~ sub/out")
	sub := e.At(e.Dir+"/sub", false)
	expect(t, worktree(t, sub, ".env", "conf/.env", "a", "absent"), "cat .env conf/.env a; git branch --show-current", "k\nk\n1\n")

	plan, wanted := &memo{}, Worktree{Ref: "main", Dir: t.TempDir() + "/tree"}
	for range 2 { // as after a kill
		tree, _, err := e.Worktree(t.Context(), wanted, plan)
		check(t, err)
		expect(t, tree, "cat sub/a; rm -r sub .git", "1\n")
	}
	_, _, err := e.Worktree(t.Context(), wanted, &memo{})
	refused(t, err, failure.Failed, "already there")
	check(t, errors.Join(e.RemoveWorktree(t.Context(), wanted.Dir), e.RemoveWorktree(t.Context(), wanted.Dir)))

	for _, name := range []string{"../.gitignore", "out/.gitconfig"} {
		if _, _, err = sub.Worktree(t.Context(), Worktree{Ref: "HEAD", Copy: []string{name}}, &memo{}); err == nil {
			t.Errorf("%s was copied", name)
		}
	}
	expect(t, e, "git worktree list | wc -l; git checkout -q --orphan empty", "2\n")
	_, _, err = e.Worktree(t.Context(), Worktree{Ref: "HEAD"}, &memo{})
	refused(t, err, failure.NotFound, "no commit yet")
}

func TestSubdirStaysInside(t *testing.T) {
	e := repo(t, "ln -s ~ out")
	sub, err := e.Subdir("a/b")
	check(t, err)
	expect(t, sub, "pwd", e.Dir+"/a/b\n")
	for _, name := range []string{"..", "/tmp", "out", "out/x"} {
		_, err := e.Subdir(name)
		refused(t, err, failure.Denied, name)
	}
}
