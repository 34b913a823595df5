package layout

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/sweep"
)

// guarding is what a plan knows of the files that would run outside its fence.
type guarding struct {
	watches []sweep.Guard          // no mount can hold these: links, and what is not there yet
	held    []sweep.Guard          // these are read-only, where the machine can do that
	mounted map[string]os.FileInfo // the same, as they were
	search  sweep.Scope            // the rest of the scope, but for what means decide
	mounts  []string               // all that hardening makes read-only
}

// Scope returns what is left for a sweep on a machine with these means.
func (g *guarding) Scope(means fence.Means) sweep.Scope {
	scope := g.search
	if !means.Namespaces && !means.Seatbelt {
		scope.Guards = slices.Concat(g.watches, g.held)
		return scope
	}
	scope.Guards, scope.Skipped = g.watches, map[string]bool{}
	for path := range g.search.Skipped {
		scope.Skipped[path] = true
	}
	for _, path := range g.mounts {
		scope.Skipped[path] = true
	}
	return scope
}

// Lapsed returns the guarded files that were replaced from outside, as an editor
// does in saving. The kernel has then dropped the mount that kept them read-only.
func (g *guarding) Lapsed() (paths []string) {
	for path, was := range g.mounted {
		if now, err := os.Lstat(path); err == nil && !os.SameFile(was, now) {
			paths = append(paths, path)
		}
	}
	return paths
}

// planSweep goes by the rules, and so follows all that adds one.
func (p *planner) planSweep(own repository) {
	p.search.Skipped = map[string]bool{}
	for i, rule := range p.Policy.Rules {
		switch {
		case p.latest[rule.Path] != i || p.links[rule.Path].missing && rule.Hardening:
		case rule.Access == fence.Read && rule.Hardening:
			p.mounts = append(p.mounts, rule.Path)
		case rule.Access != fence.Write:
			p.search.Skipped[rule.Path] = true
		case p.named[rule.Path] && rule.Path != p.Workdir:
			p.search.Granted = append(p.search.Granted, rule.Path)
		case rule.Path != p.Workdir && p.ruleFor(filepath.Dir(rule.Path)).Hardening:
			p.search.Skipped[rule.Path] = true // such as a CLI's state among its plugins
		}
	}
	if p.Git == nil { // hmz's own git makes repositories, and runs nothing in a nested one
		p.planSearch(own)
	}
}

// planSearch says where to look for nested repositories, and what to guard in each.
func (p *planner) planSearch(own repository) {
	roots := append(slices.Clone(p.trees), p.Workdir, own.commonDir, own.gitDir)
	slices.Sort(roots)
	for _, root := range roots {
		if root != "" && p.access(root) == fence.Write && !p.isSearched(root) {
			p.search.Roots = append(p.search.Roots, root)
		}
	}
	if len(p.search.Roots) == 0 {
		return
	}
	if p.standsIn() && p.copy.Mounted {
		p.search.Shown = []string{p.copy.Original, p.copy.MainDir()}
	}
	for _, guard := range slices.Concat(p.held, p.watches) {
		name, inWorkdir := strings.CutPrefix(guard.Path, p.Workdir+"/")
		if inWorkdir && p.belongsAtTop(guard, name) {
			p.search.AtTop = append(p.search.AtTop, sweep.Guard{Path: name, Why: guard.Why, Kind: guard.Kind, Twin: guard.Path})
		}
	}
}

// isSearched reports whether the search of an earlier root comes to dir.
func (p *planner) isSearched(dir string) bool {
	for ; !slices.Contains(p.search.Roots, dir); dir = filepath.Dir(dir) {
		if dir == "/" || p.access(dir) != fence.Write {
			return false
		}
	}
	return true
}

// belongsAtTop reports whether what is guarded in the workdir would run at the top of a nested repository too.
func (p *planner) belongsAtTop(guard sweep.Guard, name string) bool {
	if guard.Kind == sweep.GitHooks {
		return guard.Repo == "" // by core.hooksPath, which a worktree shares
	}
	isEntry := func(cli Places) bool { return slices.Contains(cli.Config, "work/"+name) }
	return guard.Kind != sweep.Link && (slices.Contains(hmzFolders, name) || slices.ContainsFunc(p.clis(), isEntry))
}

// outermost returns the top of the writable folders above path.
func (p *planner) outermost(path string) string {
	top := filepath.Dir(path)
	for top != "/" && p.access(top) == fence.Write {
		top = p.ruleFor(top).Path
		if p.access(filepath.Dir(top)) != fence.Write {
			break
		}
		top = filepath.Dir(top)
	}
	return top
}
