package layout

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/sweep"
)

// guard keeps a path read-only, because it would later run outside the fence. A mount cannot protect a
// link, or a file that does not exist yet, so those are left to the sweep.
func (p *planner) guard(guard sweep.Guard) {
	if real := p.protect(guard); real != "" && !fence.Within(p.Workdir, real) {
		guard.Path = real
		guard.Tree = p.outermost(real)
		p.held = append(p.held, guard)
	}
}

// protect is like guard, for a path that others may change meanwhile, and that a sweep must therefore
// not put back. It returns the path that it made read-only, if that exists.
func (p *planner) protect(guard sweep.Guard) (held string) {
	if p.guarded[guard.Path] {
		return ""
	}
	p.guarded[guard.Path] = true
	real, passed := p.follow(guard.Path)
	for _, l := range passed {
		if p.access(l.at) == fence.Write && !p.named[l.at] {
			p.watch(sweep.Guard{Path: l.at, Why: guard.Why, Kind: sweep.Link})
		}
	}
	if p.named[real] {
		return ""
	}
	if p.access(filepath.Dir(real)) == fence.Write && p.links[real].missing && real != p.hmzHome {
		guard.Path = real
		p.watch(guard)
	}
	if p.access(real) != fence.Write {
		return ""
	}
	p.add(fence.Rule{Path: real, Access: fence.Read, Why: guard.Why, Hardening: true})
	if p.links[real].missing {
		return ""
	}
	info, err := os.Lstat(real)
	if err == nil {
		p.mounted[real] = info
	}
	p.disk.Note(filepath.Dir(real), func() bool {
		now, _ := os.Lstat(real) // no file is the same as none
		return os.SameFile(info, now)
	})
	return real
}

func (p *planner) watch(guard sweep.Guard) {
	guard.Tree = p.outermost(guard.Path)
	p.watches = append(p.watches, guard)
}

// projects returns the writable folders that a person may later run git, hmz or a CLI in.
func (p *planner) projects(more ...string) []string {
	dirs := slices.AppendSeq(slices.Concat(p.trees, more), maps.Keys(p.named))
	dirs = slices.DeleteFunc(dirs, func(dir string) bool { return !p.disk.IsDir(dir) || p.access(dir) != fence.Write })
	return slices.Compact(slices.Sorted(slices.Values(dirs)))
}

// clis returns the places of every CLI, with those of the process's own account.
func (p *planner) clis() []Places {
	if p.CLI == nil {
		return p.Installed
	}
	return append(slices.Clip(p.Installed), p.CLI.Places)
}

// guardOf returns the guard for an entry of Config.
func (p Places) guardOf(entry, workdir string) sweep.Guard {
	return sweep.Guard{
		Path: p.locate(entry, workdir), Why: "settings that " + p.Name + " obeys", Kind: sweep.Settings,
		Keys: p.Rewrites[entry], Restored: p.restoredIn(entry),
	}
}

// guardSettings guards what hmz, a CLI or a login shell would later run or obey.
func (p *planner) guardSettings(top string) {
	clis := p.clis()
	projects := p.projects(top)
	entries := make([][]string, len(clis))
	for i, cli := range clis {
		entries[i] = cli.guarded(p.disk)
	}
	for _, dir := range projects {
		p.guardProject(dir)
		for i, cli := range clis {
			for _, entry := range entries[i] {
				if dir != p.Workdir && strings.HasPrefix(entry, "work/") {
					p.guard(sweep.Guard{Path: cli.locate(entry, dir), Why: "settings that " + cli.Name + " obeys"})
				}
			}
		}
	}
	for i, cli := range clis {
		for _, entry := range entries[i] {
			p.guard(cli.guardOf(entry, p.Workdir))
		}
	}
	p.guardForeignFlows(projects)
	p.guardFlowFiles()
	for _, name := range hmzFolders {
		p.guard(sweep.Guard{Path: filepath.Join(p.home, name), Why: "hmz's home"})
	}
	for _, path := range p.Fixed {
		p.protect(sweep.Guard{Path: path, Why: "the run's checks rest on it"}) // no sweep is needed, since the checks use a copy that the run has kept
	}
	for _, entry := range startupFiles {
		p.guard(sweep.Guard{Path: Places{}.locate(entry, p.Workdir), Why: "it runs when you log in"})
	}
}

// restoredIn returns the names of the files that the CLI writes anew in an entry of Config.
func (p Places) restoredIn(entry string) (names []string) {
	for _, file := range p.Restores {
		if name, inside := strings.CutPrefix(file, entry+"/"); inside {
			names = append(names, name)
		}
	}
	return names
}

// restoredFolders returns the entries of Config that hold such files.
func (p Places) restoredFolders() []string {
	return slices.DeleteFunc(slices.Clone(p.Config), func(entry string) bool { return p.restoredIn(entry) == nil })
}

// guardRestored guards the folders of Config that the CLI itself must write. Each gets a private layer,
// or else is swept. It must run before guardSettings, which would make them read-only.
func (p *planner) guardRestored() {
	if p.CLI == nil {
		return
	}
	for _, entry := range p.CLI.restoredFolders() {
		guard := p.CLI.guardOf(entry, p.Workdir)
		real := p.real(guard.Path)
		isLink := real != filepath.Join(p.real(filepath.Dir(guard.Path)), filepath.Base(guard.Path))
		if isLink || p.named[real] || p.access(real) != fence.Write {
			continue
		}
		p.guarded[guard.Path] = true
		p.guarded[real] = true
		if fence.Probe().Namespaces && p.disk.IsDir(real) {
			p.restored = append(p.restored, real)
			continue
		}
		guard.Path = real
		p.watch(guard)
	}
}

// guarding is what a plan knows of the files that would run outside its fence.
type guarding struct {
	watches []sweep.Guard          // what no mount can protect: links, and paths that do not exist yet
	held    []sweep.Guard          // what is mounted read-only, on a machine that can do that
	mounted map[string]os.FileInfo // the files under those mounts, as they were at the start
	search  sweep.Scope            // the parts of the scope that do not depend on the machine's features
	mounts  []string               // all that hardening makes read-only
}

// Scope returns what a sweep must guard on a machine with these features.
func (g *guarding) Scope(features fence.Features) sweep.Scope {
	scope := g.search
	if !features.Namespaces && !features.Seatbelt {
		scope.Guards = slices.Concat(g.watches, g.held)
		return scope
	}
	scope.Guards = g.watches
	scope.Skipped = maps.Clone(g.search.Skipped)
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

// planSweep works out the sweep's scope from the rules, so it must run after every step that adds one.
func (p *planner) planSweep(own repository) {
	p.search.Lasting = p.Runner != nil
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
	if p.replacesOriginal() && p.copy.Mounted {
		p.search.Shown = []string{p.copy.Original, p.copy.MainDir()}
	}
	for _, guard := range slices.Concat(p.held, p.watches) {
		name, inWorkdir := strings.CutPrefix(guard.Path, p.Workdir+"/")
		if inWorkdir && p.belongsAtTop(guard, name) {
			p.search.AtTop = append(p.search.AtTop, sweep.Guard{Path: name, Why: guard.Why, Kind: guard.Kind, Twin: guard.Path})
		}
	}
}

// isSearched reports whether the search from an earlier root reaches dir.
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
		return guard.Repo == "" // a folder of hooks that core.hooksPath names, which a worktree shares
	}
	isEntry := func(cli Places) bool { return slices.Contains(cli.Config, "work/"+name) }
	return guard.Kind != sweep.Link && (isObeyed(name) || slices.ContainsFunc(p.clis(), isEntry))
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
