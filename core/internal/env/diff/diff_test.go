package diff_test

import (
	"slices"
	"strings"
	"testing"

	"hmz.local/core/internal/env/diff"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/internal/envtest"
	"hmz.local/core/internal/env/snapshot"
)

func TestFingerprintFollowsContent(t *testing.T) {
	e, last := envtest.Fresh(t), ""
	for _, step := range []struct {
		script  string
		changes bool
	}{
		{"echo 1 > a; echo '*.log' > .gitignore", true},
		{"echo 1 > a", false},
		{"git init -q; git add .; git -c user.name=t -c user.email=t@localhost commit -qm m", false},
		{"echo noise > build.log", false},
		{"echo 2 > a", true},
		{"mkdir d; touch d/untracked", true},
		{"chmod +x a", true},
		{"rm a", true},
	} {
		envtest.Sh(t, e, step.script)
		sum, err := diff.Fingerprint(t.Context(), e)
		if err != nil || (sum != last) != step.changes {
			t.Errorf("%s: changed %v, %v", step.script, sum != last, err)
		}
		last = sum
	}
}

func TestDiff(t *testing.T) {
	e := envtest.Repo(t, "echo 1 > a; commit; echo untracked > b")
	_, err := snapshot.Take(t.Context(), e, "s")
	envtest.Check(t, err)
	c := envtest.Clone(t, e)
	envtest.Run(t, c, "echo committed > c; commit")
	envtest.Run(t, e, "echo later > a")
	for _, test := range []struct {
		env         *environment.Environment
		since, want string
	}{{e, "", "+later +untracked"}, {e, "s", "+later"}, {c, "", "+committed"}, {c, "HEAD", ""}} {
		patch, err := diff.Patch(t.Context(), test.env, test.since)
		added := slices.DeleteFunc(strings.Fields(patch), func(word string) bool { return len(word) < 5 || word[0] != '+' })
		if err != nil || strings.Join(added, " ") != test.want {
			t.Errorf("since %q: got %s, %v; want %s", test.since, patch, err, test.want)
		}
	}
}
