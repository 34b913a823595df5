package environment

import (
	"context"
	"fmt"
	"slices"
)

// audited returns e's repository, for git commands that only look. Unlike those
// of a run, they start no filter and fetch no missing object.
func (e *Environment) audited(ctx context.Context) (*repository, error) {
	inert := *e
	inert.Vars = append(slices.Clip(e.Vars), "GIT_ALLOW_PROTOCOL=", "GIT_NO_LAZY_FETCH=1", "GIT_NO_REPLACE_OBJECTS=1")
	r, err := inert.repository(ctx)
	if err != nil {
		return nil, err
	}
	keys, err := r.list(ctx, "config", "-z", "--name-only", "--get-regexp", `^filter\..*\.(clean|smudge|process|required)$`)
	if err != nil && statusOf(err) != 1 {
		return nil, err
	}
	for i, key := range keys { // as variables, since -c would split a name at its "="
		inert.Vars = append(inert.Vars, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=", i))
	}
	inert.Vars = append(inert.Vars, fmt.Sprint("GIT_CONFIG_COUNT=", len(keys)))
	return r, nil
}

// sharedRefs are the refs that outlast a worktree, as rev-list takes them.
var sharedRefs = []string{"--exclude=refs/worktree/*", "--exclude=refs/bisect/*", "--exclude=refs/rewritten/*", "--glob=refs/*"}
