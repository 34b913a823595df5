package landing_test

import (
	"slices"
	"testing"

	"hmz.local/core/internal/env/diff"
	"hmz.local/core/internal/env/internal/envtest"
	"hmz.local/core/internal/env/landing"
	"hmz.local/sdk/plugin/failure"
)

func TestPickOntoGivesWhatANewWorktreeWouldOrRefuses(t *testing.T) {
	for name, c := range map[string]struct{ theirs, afterwards, refusal string }{
		"a merge":                  {theirs: "sed -i s/9/nine/ both; rm theirs; mkdir in; touch in/new"},
		"a conflict":               {theirs: "sed -i s/1/uno/ both"},
		"an edit since the commit": {theirs: "rm theirs", afterwards: "echo later >>new", refusal: "other changes"},
		"an ignored file":          {theirs: "echo theirs >built; git add -f built", refusal: "cannot be replaced"},
		"no longer ignored":        {theirs: "rm .gitignore", refusal: "other changes"},
	} {
		t.Run(name, func(t *testing.T) {
			e := envtest.Repo(t, "seq 9 | tee both ours theirs; echo built >.gitignore; commit")
			own := envtest.Worktree(t, e)
			envtest.Run(t, own, "sed -i s/1/one/ both; rm ours; echo ours | tee new built")
			made, err := landing.Commit(t.Context(), e, own, landing.Draft{Base: "main", Message: "Work", Trailer: "Key: value", Hooks: true})
			envtest.Check(t, err)
			envtest.Run(t, e, c.theirs+"; commit")
			envtest.Run(t, own, c.afterwards)

			conflicts, err := landing.Pick(t.Context(), own, made.Commit, "main")
			envtest.Expect(t, own, "cat built; rm built", "ours\n")
			if c.refusal != "" {
				envtest.Refused(t, err, failure.Conflict, c.refusal)
				return
			}
			envtest.Check(t, err)
			fresh := envtest.Worktree(t, e)
			want, err := landing.Pick(t.Context(), fresh, made.Commit, "")
			envtest.Check(t, err)
			const state = "sed -i '/^[<>]/d' both;" + envtest.ListAll // the markers name commits of the moment
			envtest.Expect(t, own, state, envtest.Run(t, fresh, state))
			changes, err := diff.List(t.Context(), own, "")
			if !slices.Equal(conflicts, want) || len(changes) != 3 || err != nil {
				t.Errorf("got the conflicts %q, and the changes %v (%v); want %q", conflicts, changes, err, want)
			}
		})
	}
}
