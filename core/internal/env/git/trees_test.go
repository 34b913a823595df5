package git_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/env/internal/envtest"
)

// plainTree prints the tree of the files, given that those of the tag and of the index count as tracked.
const plainTree = `
	{ git ls-files; git ls-tree -r --name-only since; git ls-files -o --exclude-standard; } >.git/names
	export GIT_INDEX_FILE=.git/plain; rm -f .git/plain
	git update-index --add --remove --stdin <.git/names; git write-tree`

func TestFilesTreeAgreesWithPlainGit(t *testing.T) {
	e := envtest.Repo(t, "touch 0 1 2; commit; git tag since")
	r, err := git.Open(t.Context(), e)
	envtest.Check(t, err)
	since, err := r.ResolveCommit(t.Context(), "since")
	envtest.Check(t, err)
	random := rand.New(rand.NewPCG(1, 0))
	steps := []string{"echo x >>$f", "rm -f $f", "git rm -qf --cached $f", "echo $f >>.gitignore", "git add -f $f", "git update-index --assume-unchanged $f; echo y >>$f"}
	for range 15 {
		var script strings.Builder
		for range 2 {
			fmt.Fprintf(&script, "f=%d; { %s; } 2>/dev/null || true; ", random.IntN(5), steps[random.IntN(len(steps))])
		}
		index := envtest.Run(t, e, script.String()+"cksum .git/index")
		tree, err := r.FilesTree(t.Context(), since)
		envtest.Check(t, err)
		envtest.Expect(t, e, "cksum .git/index*;"+plainTree, index+tree+"\n")
		changes, err := r.Changes(t.Context(), since, tree)
		envtest.Check(t, err)
		envtest.Expect(t, e, "git diff-tree --name-only since "+tree+" | xargs", strings.Join(git.Paths(changes), " ")+"\n")
	}
}
