package landing_test

import (
	"testing"

	"hmz.local/core/internal/env/diff"
	"hmz.local/core/internal/env/internal/envtest"
	"hmz.local/core/internal/env/landing"
	"hmz.local/core/internal/env/workcopy"
)

func TestAnUnchangedUntrackedFileIsNeitherStoredNorSalvaged(t *testing.T) {
	const stored = `git cat-file --batch-all-objects --batch-check='%(objectsize)' | awk '$1 > 1000000';`
	e := envtest.Repo(t, "seq 20 >a; commit; echo mine >notes; truncate -s 2M data")
	_, err := diff.List(t.Context(), e, "")
	envtest.Check(t, err)
	clone := envtest.Clone(t, e)
	_, err = workcopy.CommitAll(t.Context(), clone, "Uncommitted")
	envtest.Check(t, err)
	envtest.Run(t, clone, "echo 21 >>a")
	envtest.Run(t, e, "mv a moved")
	_, err = landing.Apply(t.Context(), e, clone, false, &envtest.Memo{})
	envtest.Check(t, err)
	envtest.Expect(t, e, "tail -1 moved; wc -c <data; mv moved a;"+stored, "21\n2097152\n")
	if saved := envtest.SaveUnsaved(t, clone, e); saved != "" {
		t.Errorf("the winner was saved in %s", saved)
	}

	// The agent's commits are kept, and so is a file that the user no longer has.
	envtest.Run(t, clone, "echo only >b; commit")
	envtest.Run(t, e, "rm notes")
	unbundle := "git bundle unbundle " + envtest.SaveUnsaved(t, clone, e) + "/commits-1.bundle"
	envtest.Expect(t, e, "for id in $("+unbundle+" | cut -d' ' -f1); do git ls-tree --name-only $id; done | sort -u;"+stored, "a\nb\nnotes\n")
}
