package environment

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"hmz.local/sdk/plugin/failure"
)

func TestRewindRestoresASnapshot(t *testing.T) {
	const dirty = `echo staged > a; git add a; echo unstaged > a; echo u > 'un tracked'; mkdir d; echo x > d/x; ln -s a link; echo secret > .env;`
	for name, setup := range map[string]string{
		"commit":    `echo .env > .gitignore; echo 1 > a; echo 1 > gone; commit; rm gone;` + dirty,
		"no commit": `echo .env > .gitignore;` + dirty,
	} {
		t.Run(name, func(t *testing.T) {
			e := repo(t, setup)
			before := run(t, e, listAll)
			ref, err := e.Snapshot(t.Context(), "")
			check(t, err)
			expect(t, e, listAll, before)
			run(t, e, `rm -r d link; ln -s /tmp d; mkdir link; touch link/f; chmod +x a; commit
				git checkout -qb side; echo side > a; commit; git checkout -q main; echo main > a; commit
				git merge side >/dev/null || true; rm .gitignore; mkdir -p new/deep; touch new/deep/f`)
			_, err = e.Snapshot(t.Context(), "in-conflict")
			check(t, err)
			plan := &memo{kill: true}
			if err := e.Rewind(t.Context(), ref, plan, unheard); !errors.Is(err, errKilled) {
				t.Fatal(err)
			}
			for range 2 {
				check(t, e.Rewind(t.Context(), ref, plan, unheard))
				expect(t, e, listAll, before)
			}
			expect(t, e, "ls -d new .git/MERGE_HEAD .git/index.* 2>/dev/null || true", "")
		})
	}
}

func TestRewindToACommitSparesIgnoredFilesAndHmz(t *testing.T) {
	e := repo(t, `echo 1 > a; mkdir .hmz; echo old > .hmz/f; commit; echo .env > .gitignore; echo new > .hmz/f; commit; touch .env .hmz/g extra`)
	refused(t, e.Rewind(t.Context(), "--hard", &memo{}, unheard), failure.NotFound, "no commit or snapshot")
	check(t, e.Rewind(t.Context(), "HEAD~1", &memo{}, unheard))
	expect(t, e, "ls -A; ls .hmz; cat .hmz/f; git rev-list --count HEAD; git rev-list --count main", ".env\n.git\n.hmz\na\nf\ng\nnew\n1\n2\n")
}

func TestSnapshotsAreOldestFirst(t *testing.T) {
	e := repo(t, "echo .hmz > .gitignore; mkdir .hmz; touch .hmz/f")
	for _, name := range []string{"m", "z", "a/b", "m"} {
		_, err := e.Snapshot(t.Context(), name)
		check(t, err)
	}
	refs, err := e.Snapshots(t.Context())
	if want := []string{snapshotRefs + "z", snapshotRefs + "a/b", snapshotRefs + "m"}; err != nil || !slices.Equal(refs, want) {
		t.Errorf("got %v, %v", refs, err)
	}
	_, err = e.Snapshot(t.Context(), "../../heads/main")
	refused(t, err, failure.Failed, "cannot name a snapshot")
}

func TestDiff(t *testing.T) {
	e := repo(t, "echo 1 > a; commit; echo untracked > b")
	_, err := e.Snapshot(t.Context(), "s")
	check(t, err)
	c := clone(t, e)
	run(t, c, "echo committed > c; commit")
	run(t, e, "echo later > a")
	for _, test := range []struct {
		env         *Environment
		since, want string
	}{{e, "", "+later +untracked"}, {e, "s", "+later"}, {c, "", "+committed"}, {c, "HEAD", ""}} {
		patch, err := test.env.Diff(t.Context(), test.since)
		added := slices.DeleteFunc(strings.Fields(patch), func(word string) bool { return len(word) < 5 || word[0] != '+' })
		if err != nil || strings.Join(added, " ") != test.want {
			t.Errorf("since %q: got %s, %v; want %s", test.since, patch, err, test.want)
		}
	}
}
