package envs

import (
	"slices"

	"hmz.local/core/internal/env/unsaved"
	"hmz.local/core/internal/flow/effect"
)

// A work is the commits that have the work in one folder. None of them need be on a branch.
type work struct {
	picked string   // the last that was picked into it
	made   []string // those made of it since
	owed   []string // those of removed folders, whose files were not saved because this one has their work
	// overwritten are those that it owed when another commit was picked over them. Nothing made of it has their work.
	overwritten []string
	// leaving says that its removal has begun, so that it can take over no more.
	leaving bool
}

// FollowCommits notes where a step that has succeeded, now or in the run that this one resumes, has put a commit.
func (t *Table) FollowCommits(step effect.Step) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch e := step.Effect.(type) {
	case *effect.Commit:
		if f := t.entries[e.Source].folder; f != nil && e.Result.Commit != "" {
			f.work.made = append(f.work.made, e.Result.Commit)
		}
	case *effect.Pick:
		f := t.entries[e.Env].folder
		if f != nil && e.Onto != "" { // it had the commit's work already, and still has
			f.work.picked = e.Commit
		} else if f != nil {
			f.work = work{picked: e.Commit, overwritten: slices.Concat(f.work.overwritten, f.work.owed)}
		}
	case *effect.Land:
		t.delivered[e.Commit] = t.delivered[e.Commit] || e.Result.Commit != ""
	case *effect.ForgePublish:
		t.delivered[e.Commit] = true
	case *effect.Keep:
		t.followKeep(e)
	}
}

// followKeep notes a branch that the run has made or deleted. t.mu is held.
func (t *Table) followKeep(e *effect.Keep) {
	old, wasKept := t.kept[e.Name]
	if e.Drop && old != e.Commit {
		return
	}
	if wasKept {
		t.keepers[old]--
		delete(t.kept, e.Name)
	}
	if !e.Drop {
		t.keepers[e.Commit]++
		t.kept[e.Name] = e.Commit
	}
}

// isOnBranch reports whether the run has landed, published or kept a commit. t.mu is held.
func (t *Table) isOnBranch(commit string) bool {
	return t.delivered[commit] || t.keepers[commit] > 0
}

// heirOf returns another folder that a commit of f's has been picked into, or nil. t.mu is held.
func (t *Table) heirOf(f *folder, commit string) *folder {
	for _, other := range t.folders {
		if other != f && other.work.picked == commit && !other.work.leaving {
			return other
		}
	}
	return nil
}

// handOver returns the commits that matter to the removal of f. If f's work has only been picked into another
// folder, as for a merge, that one owes it from now on. So it is saved after all if it never reaches a branch.
func (t *Table) handOver(f *folder, discard bool) (commits unsaved.Commits) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f.work.leaving = true
	commits.Owed = slices.DeleteFunc(slices.Clone(f.work.overwritten), t.isOnBranch)
	owed := slices.DeleteFunc(slices.Clone(f.work.owed), t.isOnBranch)
	if slices.ContainsFunc(f.work.made, t.isOnBranch) {
		owed = nil
	}
	if discard && len(commits.Owed)+len(owed) == 0 {
		return commits
	}
	for _, commit := range f.work.made {
		if t.isOnBranch(commit) {
			commits.Safe = append(commits.Safe, commit)
		} else if heir := t.heirOf(f, commit); heir != nil {
			heir.work.owed = slices.Concat(heir.work.owed, owed, []string{commit})
			commits.Safe = append(commits.Safe, commit)
			owed = nil
		}
	}
	if t.isOnBranch(f.work.picked) {
		commits.Safe = append(commits.Safe, f.work.picked)
	}
	commits.Owed = append(commits.Owed, owed...)
	return commits
}
