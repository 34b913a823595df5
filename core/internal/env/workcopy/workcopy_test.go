package workcopy_test

import (
	"errors"
	"testing"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/internal/envtest"
	"hmz.local/core/internal/env/workcopy"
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
			top := envtest.Repo(t, setup+"; echo staged > b; git add b; echo dirty > a; touch $(git rev-parse --git-dir)/index.lock")
			e := top.At(top.Dir+"/w", false)
			before := envtest.Run(t, e, envtest.ListAll+"; git branch")
			c := envtest.Clone(t, e)
			envtest.Expect(t, c, envtest.ListAll, envtest.Run(t, e, envtest.ListAll))
			envtest.Expect(t, c, "touch c; commit; git branch more; git worktree list | wc -l; git ls-files", "1\na\nb\nc\n")
			envtest.Expect(t, e, envtest.ListAll+"; git branch", before)
		})
	}
}

func TestAHeldFolder(t *testing.T) {
	e := envtest.Repo(t, "echo 1 > a")
	root := e.StorePath(environment.Clones, "../an id")
	lock, err := workcopy.Hold(t.Context(), e, root)
	envtest.Check(t, err)
	defer lock.Close()
	_, err = workcopy.Hold(t.Context(), e, root)
	envtest.Refused(t, err, failure.Contended, "another run")

	envtest.Run(t, e, "mkdir "+root+".part.1; touch "+root+".part.1/half") // from a killed run
	for _, want := range []string{"a\n", "a\nro\n"} {
		c, err := workcopy.Clone(t.Context(), e, root)
		envtest.Check(t, err)
		envtest.Expect(t, c, "ls; ls .. | wc -l; mkdir -p ro/d; chmod a-w ro", want+"2\n")
	}
	envtest.Check(t, errors.Join(workcopy.Destroy(t.Context(), e, root), workcopy.Destroy(t.Context(), e, root)))
	envtest.Expect(t, e, "ls "+e.StoreFolder(environment.Clones), "")
}

func TestWorktree(t *testing.T) {
	e := envtest.Repo(t, "mkdir -p sub/conf; echo .env > .gitignore; echo 1 > sub/a; commit; echo 2 > sub/a; echo k | tee sub/.env > sub/conf/.env; ln -s ~ sub/out")
	sub := e.At(e.Dir+"/sub", false)
	envtest.Expect(t, envtest.Worktree(t, sub, ".env", "conf/.env", "a", "absent"), "cat .env conf/.env a; git branch --show-current", "k\nk\n1\n")

	plan, wanted := &envtest.Memo{}, workcopy.WorktreeSpec{Ref: "main", Dir: t.TempDir() + "/tree"}
	for range 2 { // as after a kill
		tree, _, err := workcopy.Worktree(t.Context(), e, wanted, plan)
		envtest.Check(t, err)
		envtest.Expect(t, tree, "cat sub/a; rm -r sub .git", "1\n")
	}
	_, _, err := workcopy.Worktree(t.Context(), e, wanted, &envtest.Memo{})
	envtest.Refused(t, err, failure.Failed, "already there")
	envtest.Check(t, errors.Join(workcopy.RemoveWorktree(t.Context(), e, wanted.Dir), workcopy.RemoveWorktree(t.Context(), e, wanted.Dir)))

	for _, name := range []string{"../.gitignore", "out/.gitconfig"} {
		if _, _, err = workcopy.Worktree(t.Context(), sub, workcopy.WorktreeSpec{Ref: "HEAD", Copy: []string{name}}, &envtest.Memo{}); err == nil {
			t.Errorf("%s was copied", name)
		}
	}
	envtest.Expect(t, e, "git worktree list | wc -l; git checkout -q --orphan empty", "2\n")
	_, _, err = workcopy.Worktree(t.Context(), e, workcopy.WorktreeSpec{Ref: "HEAD"}, &envtest.Memo{})
	envtest.Refused(t, err, failure.NotFound, "no commit yet")
}
