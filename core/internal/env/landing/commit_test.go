package landing_test

import (
	"testing"

	"hmz.local/core/internal/env/internal/envtest"
	"hmz.local/core/internal/env/landing"
)

func TestCommitFindsAHookWhereverGitWould(t *testing.T) {
	const hook = `hook() { mkdir -p "${1%/*}"; printf '#!/bin/sh\nexit 1\n' >"$1"; chmod +x "$1"; }; `
	for name, script := range map[string]string{
		"the usual folder":       `hook "$(git rev-parse --git-common-dir)/hooks/commit-msg"`,
		"a global setting":       `hook ~/hooks/commit-msg; git config --global core.hooksPath '~/hooks'`,
		"the worktree's setting": `hook own/commit-msg; git config extensions.worktreeConfig true; git config --worktree core.hooksPath own`,
	} {
		t.Run(name, func(t *testing.T) {
			e := envtest.Repo(t, "touch a; commit")
			tree := envtest.Worktree(t, e)
			envtest.Run(t, tree, hook+script+"; echo 1 >a")
			made, err := landing.Commit(t.Context(), e, tree, landing.Draft{Base: "main", Message: "Work", Trailer: "Key: value", Hooks: true})
			if made.Hook != "commit-msg" || made.Commit != "" || err != nil {
				t.Errorf("got %+v, %v", made, err)
			}
		})
	}
}

func TestCommitWithoutHooksLeavesTheWorkUnstagedOnTheBase(t *testing.T) {
	e := envtest.Repo(t, "touch a; commit")
	tree := envtest.Worktree(t, e)
	envtest.Run(t, tree, `git switch -qc own; echo 1 >a; commit; echo 2 >b; touch "$(git rev-parse --git-dir)/index.lock"`)
	made, err := landing.Commit(t.Context(), e, tree, landing.Draft{Base: "main", Message: "Work \n\n\n\nWhy", Trailer: "Key: value", Hooks: true})
	envtest.Check(t, err)
	envtest.Expect(t, tree, "git status --porcelain --branch; git rev-list --count own; git show --format=%B --name-only "+made.Commit,
		"## HEAD (no branch)\n M a\n A b\n2\nWork\n\nWhy\n\nKey: value\n\n\na\nb\n")
}
