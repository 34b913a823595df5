package env_test

import (
	"errors"
	"testing"

	"hmz.local/core/internal/env/diff"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/internal/envtest"
	"hmz.local/core/internal/env/landing"
	"hmz.local/core/internal/env/snapshot"
	"hmz.local/core/internal/env/workcopy"
	"hmz.local/sdk/plugin/failure"
)

func TestGitRunsNothingThatWasPlanted(t *testing.T) {
	e := envtest.Repo(t, `echo 1 > a; echo '* diff=x' > .gitattributes; commit
		printf '#!/bin/sh\ntouch "$HOME/ran"\n' > ~/marker; chmod +x ~/marker
		for hook in post-checkout reference-transaction post-index-change; do cp ~/marker .git/hooks/$hook; done
		for key in core.fsmonitor diff.external diff.x.textconv diff.x.command gpg.program; do git config $key ~/marker; done
		git config commit.gpgSign true; echo 2 > a`)
	e.Vars = append(e.Vars, "GIT_DIR=/nowhere", "GIT_INDEX_FILE=/nowhere/index")
	ref, err := snapshot.Take(t.Context(), e, "")
	envtest.Check(t, err)
	_, err = diff.Patch(t.Context(), e, "")
	envtest.Check(t, err)
	tree := envtest.Worktree(t, envtest.Clone(t, e))
	envtest.Check(t, tree.Write("b", "new"))
	_, err = landing.Apply(t.Context(), e, tree, false, &envtest.Memo{})
	envtest.Check(t, errors.Join(err, snapshot.Rewind(t.Context(), e, ref, &envtest.Memo{}, envtest.Unheard)))
	envtest.Expect(t, e, "ls ~", "marker\n")
}

func TestGitIsNotBorrowedFromAbove(t *testing.T) {
	home := envtest.Repo(t, "echo project > .gitignore; mkdir project; echo 1 > project/a")
	home.Store = home.Dir + "/envs"
	scratch, err := workcopy.Scratch(t.Context(), home, home.StorePath(environment.Scratches, "s"))
	envtest.Check(t, err)
	envtest.Refused(t, snapshot.Rewind(t.Context(), scratch, "HEAD", &envtest.Memo{}, envtest.Unheard), failure.Failed, "not in a git repository")
	project := home.At(home.Dir+"/project", false)
	envtest.Refused(t, snapshot.Rewind(t.Context(), project, "HEAD", &envtest.Memo{}, envtest.Unheard), failure.Failed, "ignores it")
	envtest.Expect(t, envtest.Clone(t, project), "ls -A", "a\n")
	_, err = workcopy.Clone(t.Context(), home, home.StorePath(environment.Clones, "c"))
	envtest.Refused(t, err, failure.Failed, "set HUMANIZE_HOME")
}
