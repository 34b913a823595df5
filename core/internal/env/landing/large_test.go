package landing_test

import (
	"slices"
	"testing"

	"hmz.local/core/internal/env/diff"
	"hmz.local/core/internal/env/internal/envtest"
	"hmz.local/core/internal/env/landing"
	"hmz.local/core/internal/env/unsaved"
	"hmz.local/core/internal/env/workcopy"
)

func TestALargeUntrackedFileIsNeitherStoredNorLost(t *testing.T) {
	const (
		large  = "big [1].bin "
		stored = `git cat-file --batch-all-objects --batch-check='%(objectsize)' | awk '$1 > 1000000';`
		size   = `wc -c <'` + large + `'`
	)
	e := envtest.Repo(t, "echo 0 >a; commit; echo mine >small; truncate -s 32M '"+large+"'")
	changes, err := diff.List(t.Context(), e, "")
	if !slices.Equal(changes, []diff.Change{{Path: large, Status: "A"}, {Path: "small", Status: "A"}}) || err != nil {
		t.Errorf("got %v, %v", changes, err)
	}

	clone := envtest.Clone(t, e)
	_, err = workcopy.CommitAll(t.Context(), clone, "Uncommitted")
	envtest.Check(t, err)
	envtest.Expect(t, clone, "git clean -qfd; echo 1 >a; git add -A;"+stored+size, "33554432\n")
	ignored, err := unsaved.ListIgnored(t.Context(), clone, e)
	if len(ignored.New)+len(ignored.Modified) > 0 || err != nil {
		t.Errorf("got %+v, %v", ignored, err)
	}

	envtest.Run(t, clone, "sleep 0.02; echo more >>'"+large+"'")
	ignored, err = unsaved.ListIgnored(t.Context(), clone, e)
	if !slices.Equal(ignored.Modified, []string{large}) || err != nil {
		t.Errorf("got %+v, %v", ignored, err)
	}
	_, err = landing.Apply(t.Context(), e, clone, false, &envtest.Memo{})
	envtest.Check(t, err)
	envtest.Expect(t, e, "cat a small;"+stored+size, "1\nmine\n33554432\n")
	envtest.Expect(t, e, "cd "+envtest.SaveUnsaved(t, clone, e)+"/files;"+size, "33554437\n")

	// A snapshot is asked for so that files can be had back, so it keeps this one too.
	ref := envtest.TakeSnapshot(t, e)
	envtest.Expect(t, e, "git cat-file -s '"+ref+":"+large+"'", "33554432\n")
	changes, err = diff.List(t.Context(), e, ref)
	if len(changes) > 0 || err != nil {
		t.Errorf("got %v, %v", changes, err)
	}
}

func TestALargeFileThatAnAgentMadeIsAppliedAgain(t *testing.T) {
	e := envtest.Repo(t, "echo 0 >a; commit")
	clone := envtest.Clone(t, e)
	for _, step := range [][2]string{{"truncate -s 32M made", "33554432\n"}, {"echo more >>made", "33554437\n"}} {
		envtest.Run(t, clone, step[0])
		_, err := landing.Apply(t.Context(), e, clone, false, &envtest.Memo{})
		envtest.Check(t, err)
		envtest.Expect(t, e, "wc -c <made", step[1])
	}
}
