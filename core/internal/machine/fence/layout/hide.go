package layout

import (
	"os"
	"path/filepath"
	"slices"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/machine/fence"
)

func (p *planner) hideSecrets(scratch string) {
	hide := func(path, why string) {
		p.add(fence.Rule{Path: p.real(path), Access: fence.Hidden, Why: why, Hardening: true})
	}
	for _, entry := range keyStores {
		hide(Places{}.locate(entry, p.Workdir), "a key store")
	}
	for _, name := range keyStoreVariables {
		if path := os.Getenv(name); filepath.IsAbs(path) && path != os.DevNull {
			hide(path, "a key store, by "+name)
		}
	}
	for _, path := range p.Private {
		hide(path, "the run keeps it private")
	}
	own := map[string]bool{}
	if p.CLI != nil {
		for _, entry := range p.CLI.Credentials {
			own[p.CLI.locate(entry, p.Workdir)] = true
		}
	}
	for _, cli := range slices.Concat(signIns(), p.Installed) {
		for _, entry := range cli.Credentials {
			if path := cli.locate(entry, p.Workdir); !own[path] && !p.keeps(path) {
				hide(path, "the sign-in of "+cli.Name)
			}
		}
	}
	p.hideOthersSettings()
	for _, name := range hmzFolders {
		hide(filepath.Join(p.home, name), "hmz's home")
	}
	hide(p.hmzHome, "hmz's home")
	for _, name := range []string{"providers", "secrets", "epics", "checkpoints", "envs"} {
		if moved := p.real(filepath.Join(p.hmzHome, name)); !fence.Within(moved, p.hmzHome) {
			hide(moved, "hmz's home, by a link")
		}
	}
	if machine, err := paths.Machine(); err == nil {
		hide(machine, "hmz's folder for this machine, with its sockets")
	}
	for _, other := range append(scratchFolders(), scratch) {
		hide(other, "the scratch folder of other fences")
	}
}

// keeps reports whether path is in the CLI's own state, as an added CLI's sign-in is.
func (p *planner) keeps(path string) bool {
	return p.CLI != nil && slices.ContainsFunc(p.CLI.State, func(entry string) bool {
		state := p.CLI.locate(entry, p.Workdir)
		return fence.Within(path, state) && !fence.Within(absolute("~", "/"), state)
	})
}

// prune drops the hardening that hides what is hidden anyway, or it would be
// announced as a gap where it cannot be held.
func (p *planner) prune() {
	var kept []fence.Rule
	for i, rule := range p.Policy.Rules {
		if p.latest[rule.Path] == i && (!rule.Hardening || rule.Access != fence.Hidden || !p.isHiddenAnyway(rule.Path)) {
			kept = append(kept, rule)
		}
	}
	p.Policy.Rules = p.Policy.Rules[:0]
	clear(p.latest)
	for _, rule := range kept {
		p.add(rule)
	}
}

func (p *planner) isHiddenAnyway(path string) bool {
	if p.standsIn() && path == p.copy.Original {
		return false // its own rule explains a failure better
	}
	around := p.ruleFor(filepath.Dir(path))
	return around.Access == fence.Hidden || around.Empty
}
