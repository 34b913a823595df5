package snapshot_test

import (
	"errors"
	"slices"
	"testing"

	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/env/internal/envtest"
	"hmz.local/core/internal/env/snapshot"
	"hmz.local/sdk/plugin/failure"
)

func TestRewindRestoresASnapshot(t *testing.T) {
	const dirty = `echo staged > a; git add a; echo unstaged > a; echo u > 'un tracked'; mkdir d; echo x > d/x; ln -s a link; echo secret > .env;`
	for name, setup := range map[string]string{
		"commit":    `echo .env > .gitignore; echo 1 > a; echo 1 > gone; commit; rm gone;` + dirty,
		"no commit": `echo .env > .gitignore;` + dirty,
	} {
		t.Run(name, func(t *testing.T) {
			e := envtest.Repo(t, setup)
			before := envtest.Run(t, e, envtest.ListAll)
			ref, err := snapshot.Take(t.Context(), e, "")
			envtest.Check(t, err)
			envtest.Expect(t, e, envtest.ListAll, before)
			envtest.Run(t, e, `rm -r d link; ln -s /tmp d; mkdir link; touch link/f; chmod +x a; commit
				git checkout -qb side; echo side > a; commit; git checkout -q main; echo main > a; commit
				git merge side >/dev/null || true; rm .gitignore; mkdir -p new/deep; touch new/deep/f`)
			_, err = snapshot.Take(t.Context(), e, "in-conflict")
			envtest.Check(t, err)
			plan := &envtest.Memo{Kill: true}
			if err := snapshot.Rewind(t.Context(), e, ref, plan, envtest.Unheard); !errors.Is(err, envtest.ErrKilled) {
				t.Fatal(err)
			}
			for range 2 {
				envtest.Check(t, snapshot.Rewind(t.Context(), e, ref, plan, envtest.Unheard))
				envtest.Expect(t, e, envtest.ListAll, before)
			}
			envtest.Expect(t, e, "ls -d new .git/MERGE_HEAD .git/index.* 2>/dev/null || true", "")
		})
	}
}

func TestRewindToACommitSparesIgnoredFilesAndHmz(t *testing.T) {
	e := envtest.Repo(t, `echo 1 > a; mkdir .hmz; echo old > .hmz/f; commit; echo .env > .gitignore; echo new > .hmz/f; commit; touch .env .hmz/g extra`)
	envtest.Refused(t, snapshot.Rewind(t.Context(), e, "--hard", &envtest.Memo{}, envtest.Unheard), failure.NotFound, "no commit or snapshot")
	envtest.Check(t, snapshot.Rewind(t.Context(), e, "HEAD~1", &envtest.Memo{}, envtest.Unheard))
	envtest.Expect(t, e, "ls -A; ls .hmz; cat .hmz/f; git rev-list --count HEAD; git rev-list --count main", ".env\n.git\n.hmz\na\nf\ng\nnew\n1\n2\n")
}

func TestSnapshotsAreOldestFirst(t *testing.T) {
	e := envtest.Repo(t, "echo .hmz > .gitignore; mkdir .hmz; touch .hmz/f")
	for _, name := range []string{"m", "z", "a/b", "m"} {
		_, err := snapshot.Take(t.Context(), e, name)
		envtest.Check(t, err)
	}
	refs, err := snapshot.List(t.Context(), e)
	if want := []string{git.SnapshotRefs + "z", git.SnapshotRefs + "a/b", git.SnapshotRefs + "m"}; err != nil || !slices.Equal(refs, want) {
		t.Errorf("got %v, %v", refs, err)
	}
	_, err = snapshot.Take(t.Context(), e, "../../heads/main")
	envtest.Refused(t, err, failure.Failed, "cannot name a snapshot")
}
