package layout

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/facts"
	"hmz.local/core/internal/machine/fence/safefile"
	"hmz.local/core/internal/machine/fence/strip"
	"hmz.local/core/internal/machine/fence/toolhome"
	"hmz.local/sdk/plugin/host/known"
)

// hide adds hardening that hides a path, after its links.
func (p *planner) hide(path, why string) {
	p.add(fence.Rule{Path: p.real(path), Access: fence.Hidden, Why: why, Hardening: true})
}

// hideSecrets hides key stores, other CLIs' sign-ins and settings, hmz's own folders, and the scratch
// folders of other fences.
func (p *planner) hideSecrets(scratch string) {
	for _, entry := range keyStores {
		p.hide(Places{}.locate(entry, p.Workdir), "a key store")
	}
	for _, name := range keyStoreVariables {
		if path := os.Getenv(name); filepath.IsAbs(path) && path != os.DevNull {
			p.hide(path, "a key store, by "+name)
		}
	}
	for _, path := range p.Private {
		p.hide(path, "the run keeps it private")
	}
	own := map[string]bool{}
	if p.CLI != nil {
		for _, entry := range p.CLI.Credentials {
			own[p.CLI.locate(entry, p.Workdir)] = true
		}
	}
	for _, cli := range slices.Concat(signIns(), p.Installed) {
		for _, entry := range cli.Credentials {
			if path := cli.locate(entry, p.Workdir); !own[path] && !p.inOwnState(path) {
				p.hide(path, "the sign-in of "+cli.Name)
			}
		}
	}
	p.hideOthersSettings()
	for _, name := range hmzFolders {
		p.hide(filepath.Join(p.home, name), "hmz's home")
	}
	p.hide(p.hmzHome, "hmz's home")
	for _, name := range []string{"providers", "secrets", "epics", "checkpoints", "envs"} {
		if moved := p.real(filepath.Join(p.hmzHome, name)); !fence.Within(moved, p.hmzHome) {
			p.hide(moved, "hmz's home, by a link")
		}
	}
	machine := facts.Ask(p.disk, func() string {
		dir, _ := paths.Machine() // one that cannot be used has no sockets
		return dir
	})
	if machine != "" {
		p.hide(machine, "hmz's folder for this machine, with its sockets")
	}
	for _, other := range append(slices.Clip(facts.AskOf(p.disk, os.TempDir(), scratchFolders)), scratch) {
		p.hide(other, "the scratch folder of other fences")
	}
}

// inOwnState reports whether path is in the CLI's own state. A CLI that the user added keeps its sign-in there.
func (p *planner) inOwnState(path string) bool {
	return p.CLI != nil && slices.ContainsFunc(p.CLI.State, func(entry string) bool {
		state := p.CLI.locate(entry, p.Workdir)
		return fence.Within(path, state) && !fence.Within(absolute("~", "/"), state)
	})
}

// prune drops overridden rules, and hardening that hides what is hidden anyway. A machine that cannot
// enforce such a rule would warn of it for nothing.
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
	if p.replacesOriginal() && path == p.copy.Original {
		return false // keep the rule, since its reason explains a failure best
	}
	around := p.ruleFor(filepath.Dir(path))
	return around.Access == fence.Hidden || around.Empty
}

// hideOthersSettings hides the settings of every CLI but the one that runs, and their backups.
// People keep providers' keys and MCP servers' tokens in those.
func (p *planner) hideOthersSettings() {
	clis := slices.Clone(p.Installed)
	for _, cli := range known.Settings() {
		clis = append(clis, Places{Name: cli.Name, Home: cli.Home, Config: cli.Config})
	}
	own := map[string]bool{}
	if p.CLI != nil {
		for _, entry := range slices.Concat(p.CLI.Config, p.CLI.Credentials) {
			own[p.real(p.CLI.locate(entry, p.Workdir))] = true
		}
	}
	folders := map[string][]facts.Entry{}
	for _, cli := range clis {
		if p.CLI != nil && (cli.Name == p.CLI.Name || cli.Name == filepath.Base(p.CLI.Program)) {
			continue
		}
		for _, entry := range cli.Config {
			if !mayHoldKeys(entry) {
				continue
			}
			for _, path := range p.withBackups(cli.locate(entry, p.Workdir), folders) {
				if target := p.real(path); !own[target] && !p.inOwnState(path) && !p.isWork(target) {
					p.add(fence.Rule{Path: target, Access: fence.Hidden, Why: "the settings of " + cli.Name + ", which may hold keys", Hardening: true})
				}
			}
		}
	}
}

// mayHoldKeys reports whether an entry is one of the user's settings files, or a folder in which a CLI
// saves backups of those or the shell's variables.
func mayHoldKeys(entry string) bool {
	kinds := []string{".json", ".jsonc", ".toml", ".yaml", ".yml", ".env", "/backups", "snapshots", "/session-env"}
	return !strings.HasPrefix(entry, "work/") && slices.ContainsFunc(kinds, func(kind string) bool { return strings.HasSuffix(entry, kind) })
}

// isWork reports whether the agent is set to work on a file, as in a repository of dotfiles.
func (p *planner) isWork(path string) bool {
	workdir := p.real(p.Workdir)
	return fence.Within(path, workdir) && !fence.Within(p.home, workdir)
}

// withBackups returns the files beside path whose names start with its name. folders caches the listings.
func (p *planner) withBackups(path string, folders map[string][]facts.Entry) (found []string) {
	folder, name := filepath.Split(path)
	if _, listed := folders[folder]; !listed && !p.links[p.real(folder)].missing { // most CLIs are not installed
		folders[folder] = p.disk.List(folder)
	}
	for _, entry := range folders[folder] {
		if strings.HasPrefix(entry.Name, name) {
			found = append(found, folder+entry.Name)
		}
	}
	return found
}

const strippedWhy = "a key store: the fence shows these settings without their credentials"

// hideCredentials hides each of the tools' settings files that holds a credential. showSettings later
// shows a copy without the credentials in its place.
func (p *planner) hideCredentials() {
	for _, file := range p.tools.Files() {
		real := p.real(file.Path)
		switch {
		case file.OnlyKeys:
			p.add(fence.Rule{Path: real, Access: fence.Hidden, Why: "a key store", Hardening: true})
			p.settings = append(p.settings, settingsFile{File: file})
		case p.links[real].missing, p.Git != nil, p.inProject(real):
		default:
			content := p.readStart(real, maxConfig)
			stripped, ok := strip.Credentials(file.Path, content, p.isSet)
			clean := ok && len(content) < maxConfig && bytes.Equal(stripped, content)
			if !clean {
				p.add(fence.Rule{Path: real, Access: fence.Hidden, Why: strippedWhy, Hardening: true})
			}
			p.settings = append(p.settings, settingsFile{File: file, clean: clean, hasCopy: ok && !clean, copy: string(stripped)})
		}
	}
}

// A settingsFile is a tool's settings file, with a copy that has no credentials if one could be made.
type settingsFile struct {
	toolhome.File
	clean   bool // it holds no credential
	hasCopy bool
	copy    string
}

// inProject reports whether a file is part of the work, as in a repository of dotfiles. A substitute
// for it would look like an edit.
func (p *planner) inProject(real string) bool {
	return slices.ContainsFunc(p.trees, func(tree string) bool { return fence.Within(real, tree) && !fence.Within(p.home, tree) })
}

func (p *planner) isSet(variable string) bool {
	return slices.ContainsFunc(p.Env, func(entry string) bool { return strings.HasPrefix(entry, variable+"=") })
}

// showSettings shows the settings of tools, or their copies, unless the user has opened the files themselves.
func (p *planner) showSettings() {
	for _, file := range p.settings {
		real := p.real(file.Path)
		if file.clean {
			p.show(file.Path, "a toolchain's settings")
			continue
		}
		rule := p.ruleFor(real)
		if p.links[real].missing || rule.Access != fence.Hidden && rule.From == "" {
			continue
		}
		p.Policy.Stripped = append(p.Policy.Stripped, file.File)
		around := p.ruleFor(filepath.Dir(real))
		if !file.hasCopy || rule.Why != strippedWhy || around.Access == fence.Hidden && !around.Listable {
			continue
		}
		// Keep the names of the file and its folder, since some tools are given only the folder above.
		kept := p.keepFile(filepath.Join(filepath.Base(filepath.Dir(file.Path)), filepath.Base(file.Path)), file.copy)
		if fence.Probe().Namespaces {
			p.add(fence.Rule{Path: real, Access: fence.Read, From: kept, Why: strippedWhy, Hardening: true})
		} else {
			p.Policy.StandIns = append(p.Policy.StandIns, toolhome.StandIn{File: file.File, Copy: kept})
		}
	}
}

// keepFile adds a file for the plan to write, and returns its path. The path has a digest of the
// content, so a file that exists never needs rewriting.
func (p *planner) keepFile(name, content string) string {
	path := filepath.Join(p.filesDir, fmt.Sprintf("%.8x", sha256.Sum256([]byte(content))), name)
	p.files[path] = content
	return path
}

func (p *Plan) writeFiles() error {
	for path, content := range p.files {
		if safefile.Exists(path) {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := atomicfile.Write(path, []byte(content), 0o700); err != nil {
			return err
		}
	}
	return nil
}
