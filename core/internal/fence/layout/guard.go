package layout

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/fence"
)

// guard keeps a path read-only, since it would run later outside the fence. No
// mount holds a file that is not there yet, nor a link, so those are watched.
func (p *planner) guard(path, why string) { p.guardUnless(path, why, nil) }

// guardUnless lets a new file stay if harmless says so.
func (p *planner) guardUnless(path, why string, harmless func(path string) bool) {
	if p.guarded[path] {
		return
	}
	p.guarded[path] = true
	real, passed := p.follow(path)
	for _, l := range passed {
		if rule := p.ruleFor(l.at); rule.Access == fence.Write && !p.named[l.at] {
			p.watches = append(p.watches, watch{tree: rule.Path, path: l.at, link: l.to, why: why})
		}
	}
	if p.named[real] {
		return
	}
	if above := p.ruleFor(filepath.Dir(real)); above.Access == fence.Write && p.links[real].missing {
		p.watches = append(p.watches, watch{tree: above.Path, path: real, gone: p.firstMissing(real), why: why, harmless: harmless})
	}
	if p.access(real) == fence.Write {
		p.add(fence.Rule{Path: real, Access: fence.Read, Why: why, Hardening: true})
		if p.links[real].missing {
			return
		}
		if info, err := os.Lstat(real); err == nil {
			p.mounted[real] = info
		}
	}
}

// isEmptyDir spares a folder that a CLI makes at its start. It stays watched.
// One in the place of a file would keep the CLI from reading or saving that.
func isEmptyDir(path string) bool {
	entries, err := os.ReadDir(path)
	return err == nil && len(entries) == 0 && !namesFile(path)
}

// namesFile tells state.json from plugins and .tool.
func namesFile(path string) bool { return strings.Contains(filepath.Base(path)[1:], ".") }

// projects returns the writable folders that a person may later run git, hmz or a CLI in.
func (p *planner) projects(more ...string) []string {
	dirs := slices.AppendSeq(slices.Concat(p.trees, more), maps.Keys(p.named))
	dirs = slices.DeleteFunc(dirs, func(dir string) bool { return !isDir(dir) || p.access(dir) != fence.Write })
	return slices.Compact(slices.Sorted(slices.Values(dirs)))
}

func (p *planner) guardSettings(top string) {
	clis := p.Installed
	if p.CLI != nil {
		clis = append(slices.Clone(clis), p.CLI.Places)
	}
	for _, dir := range p.projects(top) {
		for _, name := range hmzFolders {
			p.guard(filepath.Join(dir, name), "hmz's flows and defaults")
		}
		for _, cli := range clis {
			for _, entry := range cli.Config {
				if dir != p.Workdir && strings.HasPrefix(entry, "work/") {
					p.guard(cli.locate(entry, dir), "settings that "+cli.Name+" obeys")
				}
			}
		}
	}
	for _, cli := range clis {
		for _, entry := range cli.Config {
			p.guardUnless(cli.locate(entry, p.Workdir), "settings that "+cli.Name+" obeys", isEmptyDir)
		}
	}
	for _, name := range hmzFolders {
		p.guard(filepath.Join(p.home, name), "hmz's home")
	}
	for _, path := range p.Fixed {
		p.guard(path, "the run's checks rest on it")
	}
	for _, entry := range startupFiles {
		p.guard(Places{}.locate(entry, p.Workdir), "it runs when you log in")
	}
}
