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

// guard keeps a path read-only, since it would run later outside the fence. No
// mount holds a file that is not there yet, nor a link, so those are left to the sweep.
func (p *planner) guard(guard sweep.Guard) {
	if real := p.protect(guard); real != "" && !fence.Within(p.Workdir, real) {
		guard.Path, guard.Tree = real, p.outermost(real)
		p.held = append(p.held, guard)
	}
}

// protect is guard for a path that others may change meanwhile, so that no sweep may put
// it back. It returns the path that it has made read-only, if that is there.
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
	if info, err := os.Lstat(real); err == nil {
		p.mounted[real] = info
	}
	return real
}

func (p *planner) watch(guard sweep.Guard) {
	guard.Tree = p.outermost(guard.Path)
	p.watches = append(p.watches, guard)
}

// projects returns the writable folders that a person may later run git, hmz or a CLI in.
func (p *planner) projects(more ...string) []string {
	dirs := slices.AppendSeq(slices.Concat(p.trees, more), maps.Keys(p.named))
	dirs = slices.DeleteFunc(dirs, func(dir string) bool { return !isDir(dir) || p.access(dir) != fence.Write })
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

func (p *planner) guardSettings(top string) {
	clis := p.clis()
	for _, dir := range p.projects(top) {
		for _, name := range hmzFolders {
			p.guard(sweep.Guard{Path: filepath.Join(dir, name), Why: "hmz's flows and defaults"})
		}
		for _, cli := range clis {
			for _, entry := range cli.guarded() {
				if dir != p.Workdir && strings.HasPrefix(entry, "work/") {
					p.guard(sweep.Guard{Path: cli.locate(entry, dir), Why: "settings that " + cli.Name + " obeys"})
				}
			}
		}
	}
	for _, cli := range clis {
		for _, entry := range cli.guarded() {
			p.guard(cli.guardOf(entry, p.Workdir))
		}
	}
	for _, name := range hmzFolders {
		p.guard(sweep.Guard{Path: filepath.Join(p.home, name), Why: "hmz's home"})
	}
	for _, path := range p.Fixed {
		p.protect(sweep.Guard{Path: path, Why: "the run's checks rest on it"}) // though on a copy that the run has kept
	}
	for _, entry := range startupFiles {
		p.guard(sweep.Guard{Path: Places{}.locate(entry, p.Workdir), Why: "it runs when you log in"})
	}
}
