package gc

import (
	"context"
	"fmt"
	"os"
	"slices"

	"hmz.local/core/internal/env/snapshot"
	"hmz.local/core/internal/machine/fence"
)

// A repository is the one that a workdir lies in. Outside any, gitDir is "".
type repository struct {
	gitDir    string
	snapshots []snapshot.Kept
	unknown   bool // git failed there
}

func (c *collector) snapshots(ctx context.Context, workdirs []string) {
	known := map[string]repository{}
	at := func(dir string) repository {
		if _, asked := known[dir]; !asked {
			known[dir] = c.repositoryAt(ctx, dir)
		}
		return known[dir]
	}
	slices.Sort(workdirs)
	judged := map[string]bool{}
	for _, dir := range workdirs {
		repo := at(dir)
		if judged[repo.gitDir] || fence.Within(repo.gitDir, c.store) { // a clone's go with it
			continue
		}
		judged[repo.gitDir] = true
		worksThere := func(l *lineage) bool {
			return l.lost() || slices.ContainsFunc(l.workdirs(), func(dir string) bool { return at(dir).gitDir == repo.gitDir || at(dir).unknown })
		}
		for _, s := range repo.snapshots {
			size, _ := s.Size(ctx) // a repository that is damaged fails the inspection too
			c.judge(ctx, candidate{
				Item:    Item{Kind: Snapshots, Path: repo.gitDir, Ref: s.Ref, Bytes: size, Changed: s.Made.UTC()},
				usedBy:  func(l *lineage) bool { return l.mentions(s.Ref) && worksThere(l) },
				inReach: worksThere,
				inspect: func() error { return keptIf(s.Unsaved(ctx)) },
				// git's own lock on the refs must not be left behind by an interrupt.
				remove: func() error { return s.Delete(context.WithoutCancel(ctx)) },
			})
		}
	}
}

func (c *collector) repositoryAt(ctx context.Context, dir string) (repo repository) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return repo
	}
	env, err := c.git.at(c.store, dir, false)
	if err == nil {
		repo.gitDir, repo.snapshots, err = snapshot.ListKept(ctx, env)
	}
	if repo.unknown = err != nil; repo.unknown && ctx.Err() == nil {
		c.Warn(fmt.Errorf("cannot list the snapshots of %s: %w", dir, err))
	}
	return repo
}
