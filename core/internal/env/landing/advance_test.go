package landing_test

import (
	"strings"
	"testing"

	"hmz.local/core/internal/env/internal/envtest"
	"hmz.local/core/internal/env/landing"
	"hmz.local/sdk/plugin/failure"
)

func TestAdvanceLosesNoCommit(t *testing.T) {
	e := envtest.Repo(t, `touch a; commit; git tag one; touch b; commit; git tag two; git checkout -q --detach one; touch c; commit; git tag fork
		git branch hmz/behind one; git branch hmz/ahead two; git branch hmz/other fork; git checkout -q -b hmz/in-use one
		git worktree add -q -b hmz/rebasing side one; GIT_SEQUENCE_EDITOR='echo break >' git -C side rebase -q -i HEAD`)
	id := func(name string) string { return strings.TrimSpace(envtest.Run(t, e, "git rev-parse "+name)) }
	for _, test := range []struct {
		branch, commit, endsAt string
		aside                  bool
	}{
		{"hmz/new", "two", "two", false},
		{"hmz/new", "two", "two", false},
		{"hmz/behind", "two", "two", false},
		{"hmz/ahead", "one", "two", false},
		{"hmz/other", "two", "fork", true},
		{"hmz/in-use", "two", "one", true},
		{"hmz/rebasing", "two", "one", true},
	} {
		commit, want := id(test.commit), test.branch
		if test.aside {
			want += "-" + commit[:12]
		}
		kept, err := landing.Advance(t.Context(), e, test.branch, commit)
		if err != nil || kept != want || id(test.branch) != id(test.endsAt) {
			t.Errorf("%+v: got %q, %v", test, kept, err)
		}
		envtest.Run(t, e, "git merge-base --is-ancestor "+commit+" "+want)
	}
	for _, commit := range []string{"two", id("two")[:12], strings.Repeat("a", 40), "--all"} {
		_, err := landing.Advance(t.Context(), e, "hmz/bad", commit)
		envtest.Refused(t, err, failure.NotFound, "is not the full hash of a commit")
	}
}
