package layout

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"hmz.local/core/internal/machine/copies"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/facts"
	"hmz.local/sdk/plugin/failure"
)

// replacesOriginal reports whether the process works in a copy that takes its original's place. That
// is never so for hmz's own git, which needs both, each at its own path.
func (p *planner) replacesOriginal() bool { return p.copy != nil && p.Git == nil && !p.copy.IsHome }

// inOriginal reports whether path lies in the original that the process's copy replaces.
func (p *planner) inOriginal(path string) bool {
	return p.replacesOriginal() && fence.Within(path, p.copy.Original) && !fence.Within(path, p.copy.Root)
}

// hideOriginal hides a copy's original, unless the copy is mounted over it. Otherwise a check could
// pass by testing the original's files.
func (p *planner) hideOriginal() {
	if !p.replacesOriginal() {
		return
	}
	// Hide in the copy whatever is hidden in the original, since it may have been copied.
	for _, rule := range slices.Clone(p.Policy.Rules) {
		if rule.Access == fence.Hidden && p.inOriginal(rule.Path) && !fence.Within(p.store, rule.Path) {
			rule.Path = copies.Move(rule.Path, p.copy.Original, p.copy.Root)
			p.add(rule)
		}
	}
	if p.copy.Mounted {
		return
	}
	// Some machines cannot enforce hardening inside a writable folder, and only warn. This rule must be enforced.
	mustHold := p.access(filepath.Dir(p.copy.Original)) == fence.Write
	p.add(fence.Rule{Path: p.copy.Original, Access: fence.Hidden, Why: "it is the original of this copy", Hardening: !mustHold})
}

// openShared lets a process in a subfolder of a copy write the ignored folders of the whole project.
// None of that reaches the user's files.
func (p *planner) openShared() {
	if !p.replacesOriginal() || p.access(p.Workdir) != fence.Write || p.access(p.copy.Root) == fence.Hidden {
		return
	}
	for _, name := range p.copy.Shared {
		if dir := filepath.Join(p.copy.Root, name); p.access(dir) != fence.Hidden {
			p.open(dir, fence.Write, "an ignored folder of the copy")
		}
	}
}

// openCopy shows the files with which git and Python take the copy for its original.
func (p *planner) openCopy() {
	if p.copy == nil {
		return
	}
	for _, path := range []string{p.copy.MainDir(), p.copy.GitSettings(), p.copy.PythonDir()} {
		if p.disk.Exists(path) && p.Git == nil {
			p.open(path, fence.Read, "hmz made it for this copy")
		}
	}
	if p.copy.GitDirs != "" && p.Git == nil {
		p.Policy.GitConfig = append(p.Policy.GitConfig, fence.GitSetting{Key: "includeIf.gitdir:" + p.copy.GitDirs + ".path", Value: p.copy.GitSettings()})
	}
	for _, name := range p.copy.Repositories {
		top := filepath.Join(p.copy.Root, name)
		p.guardGitDir(filepath.Join(top, ".git"), top)
	}
}

// sparesRefs reports whether the process is an agent in a worktree that may not move the user's refs.
// A command may move them, since hooks such as lint-staged keep a backup in the stash.
// In a delegated run it may not, since an agent wrote the flow.
func (p *planner) sparesRefs(repo repository) bool {
	return p.inWorktree(repo) && (p.copy.SparesRefs && p.CLI != nil || p.Delegated && p.Git == nil)
}

// inWorktree reports whether the process works in a worktree that hmz has made.
func (p *planner) inWorktree(repo repository) bool {
	return p.copy != nil && repo.top == p.copy.Root && repo.gitDir != repo.commonDir
}

// spareUsersBranches lets hmz's own git move only the branches under hmz/. A flow could otherwise
// switch a worktree to any branch, and then have hmz rewind that branch or land a commit on it.
func (p *planner) spareUsersBranches(repo repository) {
	refs := filepath.Join(repo.commonDir, "refs")
	own := filepath.Join(refs, "heads", "hmz")
	if !facts.Ask(p.disk, func() bool { return os.MkdirAll(own, 0o755) == nil }) { // git removes the folder when it packs refs
		return // the refs are not kept in files
	}
	for _, name := range []string{"heads", "tags", "remotes"} {
		if dir := filepath.Join(refs, name); p.disk.Exists(dir) {
			p.add(fence.Rule{Path: dir, Access: fence.Read, Why: "a run that another agent started may not change your branches or tags", Hardening: true})
		}
	}
	p.open(own, fence.Write, "hmz keeps its branches there")
}

// openBesideRefs lets git stage and commit in a worktree, but move no branch. It hides the stash, or
// `git stash; git stash pop` could bring the user's stashed changes into the work.
func (p *planner) openBesideRefs(repo repository) {
	const why = "your branches, tags and stash are not the agent's to change"
	p.add(fence.Rule{Path: repo.commonDir, Access: fence.Read, Why: why, Hardening: true})
	for _, dir := range []string{repo.gitDir, filepath.Join(repo.commonDir, "objects"), filepath.Join(repo.commonDir, "lfs")} {
		p.open(dir, fence.Write, "the git folder of the workdir")
	}
	for _, name := range []string{"refs/stash", "logs/refs/stash"} {
		if path := filepath.Join(repo.commonDir, name); p.disk.Exists(path) {
			p.add(fence.Rule{Path: path, Access: fence.Hidden, Why: why, Hardening: true})
		}
	}
}

// showCopy puts the copy at its original's path, with the rules that it has at its own.
func (p *planner) showCopy() {
	if !p.replacesOriginal() || !p.copy.Mounted {
		return
	}
	root, original := p.copy.Root, p.copy.Original
	// shown maps each folder that is grafted to the path at which it is seen.
	shown := map[string]string{root: original}
	if repo, proven := p.repositoryAt(root); proven && p.inOriginal(repo.commonDir) && p.disk.Exists(p.copy.GitFile()) {
		shown[repo.commonDir] = filepath.Join(p.copy.MainDir(), ".git")
		p.graft(repo.commonDir, shown[repo.commonDir])
		p.graft(p.copy.GitFile(), filepath.Join(root, ".git"))
	}
	for _, path := range p.keptOfOriginal(slices.Collect(maps.Keys(shown))) {
		shown[path] = path
		p.keep(path)
	}
	p.graft(root, original)
	if above := p.firstMissing(p.real(original)); !p.disk.Exists(original) && p.access(filepath.Dir(above)) == fence.Write {
		p.mountPoints = append(p.mountPoints, original) // otherwise the fence would cover the writable folder above it with a tmpfs
	}

	var rules, moved []fence.Rule
	for _, rule := range p.Policy.Rules {
		if !fence.Within(rule.Path, original) {
			rules = append(rules, rule)
		}
	}
	for _, from := range slices.Sorted(maps.Keys(shown)) {
		top := p.ruleFor(from)
		top.Path = shown[from]
		top.From = ""
		if top.Access == fence.Layered {
			top.Access = fence.Read
		}
		moved = append(moved, top)
		for _, rule := range p.Policy.Rules {
			if rule.Path != from && fence.Within(rule.Path, from) {
				rule.Path = copies.Move(rule.Path, from, shown[from])
				moved = append(moved, rule)
			}
		}
	}
	p.Policy.Rules = slices.Concat(rules, moved)
}

func (p *planner) graft(from, at string) {
	p.Policy.Grafts = append(p.Policy.Grafts, fence.Graft{From: from, At: at})
}

// keptOfOriginal returns the paths in the original that the process still needs, outside the folders
// in shown. Those are what it may write by name, and its CLI if the copy lacks that.
func (p *planner) keptOfOriginal(shown []string) (kept []string) {
	needed := p.runnerNeedsOfOriginal()
	for _, rule := range p.Policy.Rules {
		if rule.Access == fence.Write {
			needed = append(needed, rule.Path)
		}
	}
	if p.CLI != nil && p.CLI.Program != "" {
		for _, program := range []string{p.CLI.Program, p.real(p.CLI.Program)} {
			if p.inOriginal(program) && !p.copyHas(program) {
				needed = append(needed, installTree(program))
			}
		}
	}
	slices.Sort(needed)
	for _, path := range needed {
		if p.inOriginal(path) && path != p.copy.Original && p.disk.Exists(path) && !fence.WithinAny(path, shown) && !fence.WithinAny(path, kept) {
			kept = append(kept, path)
		}
	}
	return kept
}

// copyHas reports whether the copy shows a file where the original has path.
func (p *planner) copyHas(path string) bool {
	name := copies.Move(path, p.copy.Original, ".")
	return p.disk.Exists(filepath.Join(p.copy.Root, name)) || copies.NamesOf(p.copy.Layered).Covering(name) != ""
}

// keep shows a file or a folder of the original in its place in the copy.
func (p *planner) keep(path string) {
	at := copies.Move(path, p.copy.Original, p.copy.Root)
	switch {
	case p.real(at) != at || !p.disk.IsDir(path) && !p.disk.Exists(at):
		p.faults = append(p.faults, failure.New(failure.Sandboxed,
			"%s (%s) cannot be shown, since this process sees a copy in place of %s; name a folder, or a file outside the project", path, p.ruleFor(path).Why, p.copy.Original))
	case !p.disk.Exists(at):
		p.mountPoints = append(p.mountPoints, at)
	}
	if access := p.access(path); access == fence.Read && p.access(at) == fence.Write { // the copy's own path leads there too
		p.add(fence.Rule{Path: at, Access: access, Why: p.ruleFor(path).Why})
	}
	p.graft(path, at)
}

// mountCopy makes the mount points that the plan needs, and gives it a view of the copy's layered folders.
func (f *Fences) mountCopy(plan *Plan) error {
	for _, dir := range plan.mountPoints {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return err
		}
	}
	if plan.copy == nil || len(plan.copy.Layered) == 0 {
		return nil
	}
	view, err := plan.copy.View(&f.Keeper)
	if err != nil {
		return fmt.Errorf("showing the ignored folders of %s: %w", plan.copy.Root, err)
	}
	plan.Views = append(plan.Views, view)
	return nil
}
