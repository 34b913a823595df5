package gc

import (
	"context"
	"fmt"
	"os"
	"slices"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/snapshot"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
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
		if judged[repo.gitDir] || fence.Within(repo.gitDir, c.store) { // a clone's snapshots go with the clone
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
	repo.unknown = err != nil
	if repo.unknown && ctx.Err() == nil {
		c.Warn(fmt.Errorf("cannot list the snapshots of %s: %w", dir, err))
	}
	return repo
}

// gitVariables are the only variables that git gets. They are needed to find git, and the user's list of ignored
// files.
var gitVariables = []string{"PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"}

// A fencedGit runs git in folders that agents have written, in a fence that is read-only and offline.
type fencedGit struct{ fences *layout.Fences }

func (a *fencedGit) at(store, dir string, derived bool) (_ *environment.Environment, err error) {
	if a.fences == nil {
		if a.fences, err = layout.Open(); err != nil {
			return nil, err
		}
	}
	env := &environment.Environment{
		Machine: machine.Local{Fences: a.fences}, Fencer: a, Dir: dir, Root: dir, Store: store, Derived: derived,
		Grant: grant.Grant{Local: grant.Read, User: grant.Read, System: grant.Read, Online: grant.None},
	}
	for _, name := range gitVariables {
		if value, set := os.LookupEnv(name); set {
			env.Vars = append(env.Vars, name+"="+value)
		}
	}
	return env, nil
}

// Complete implements [environment.Fencer].
func (*fencedGit) Complete(request layout.Request) (layout.Request, error) { return request, nil }

// Tell implements [environment.Fencer]. It drops notices of the fence's gaps, since this git starts no program.
func (*fencedGit) Tell(machine.Notice) {}

func (a *fencedGit) close() {
	if a.fences != nil {
		_ = a.fences.Close() // the next run removes what stays
	}
}
