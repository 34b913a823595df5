package git_test

import (
	"strings"
	"testing"

	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/env/internal/envtest"
	"hmz.local/sdk/plugin/failure"
)

func TestNamesThatMoveAreAskedAgain(t *testing.T) {
	e := envtest.Repo(t, "touch a; commit; git branch side/deep")
	r, err := git.Open(t.Context(), e)
	envtest.Check(t, err)
	for i, change := range []string{"touch b; commit", "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),'in/a b'; git commit -qm nest"} {
		want := strings.Fields(envtest.Run(t, e, change+"; git tag -fam tag tag >/dev/null; git rev-parse HEAD HEAD^{tree} HEAD^"))
		for _, name := range []string{"HEAD", "main", "tag", want[0][:10], want[0]} {
			c, err := r.ReadCommit(t.Context(), name)
			if c != (git.Commit{ID: want[0], Tree: want[1], Parent: want[2]}) || err != nil {
				t.Errorf("%s is %+v, %v; want %q", name, c, err, want)
			}
			nested, err := r.NestedIn(t.Context(), name)
			if len(nested) != i || err != nil || i == 1 && nested[0] != (git.Nested{Path: "in/a b", Commit: want[2]}) {
				t.Errorf("%s has %+v, %v", name, nested, err)
			}
		}
		tip, err := r.Tip(t.Context(), "refs/heads/main")
		if tip != (git.Tip{Commit: want[0], IsOwn: true}) || err != nil {
			t.Errorf("main is at %+v, %v", tip, err)
		}
	}
	tip, err := r.Tip(t.Context(), "refs/heads/side/deep")
	if len(tip.Commit) != 40 || tip.IsOwn || err != nil {
		t.Errorf("side/deep is at %+v, %v", tip, err)
	}
	_, err = r.Tip(t.Context(), "refs/heads/side")
	envtest.Refused(t, err, failure.NotFound, "is gone")
	for _, name := range []string{"HEAD^{tree}", "x\nHEAD", "--all", strings.Repeat("1", 40)} {
		_, err = r.ReadCommit(t.Context(), name)
		envtest.Refused(t, err, failure.NotFound, "no commit or snapshot")
	}
}
