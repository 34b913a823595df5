package layout

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/sdk/plugin/host/known"
)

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
	folders := map[string][]os.DirEntry{}
	for _, cli := range clis {
		if p.CLI != nil && (cli.Name == p.CLI.Name || cli.Name == filepath.Base(p.CLI.Program)) {
			continue
		}
		for _, entry := range cli.Config {
			if !mayHoldKeys(entry) {
				continue
			}
			for _, path := range withBackups(cli.locate(entry, p.Workdir), folders) {
				if target := p.real(path); !own[target] && !p.keeps(path) && !p.isWork(target) {
					p.add(fence.Rule{Path: target, Access: fence.Hidden, Why: "the settings of " + cli.Name + ", which may hold keys", Hardening: true})
				}
			}
		}
	}
}

// mayHoldKeys picks the user's files of settings, and the folders in which a CLI saves those or the shell's variables.
func mayHoldKeys(entry string) bool {
	kinds := []string{".json", ".jsonc", ".toml", ".yaml", ".yml", ".env", "/backups", "snapshots", "/session-env"}
	return !strings.HasPrefix(entry, "work/") && slices.ContainsFunc(kinds, func(kind string) bool { return strings.HasSuffix(entry, kind) })
}

// isWork reports whether the agent is set to work on a file, as in a repository of dotfiles.
func (p *planner) isWork(path string) bool {
	workdir := p.real(p.Workdir)
	return fence.Within(path, workdir) && !fence.Within(p.home, workdir)
}

// withBackups returns the files whose names start as path's does. It notes in folders what it has listed.
func withBackups(path string, folders map[string][]os.DirEntry) (found []string) {
	folder, name := filepath.Split(path)
	if _, listed := folders[folder]; !listed {
		folders[folder], _ = os.ReadDir(folder) // most CLIs are not installed
	}
	for _, entry := range folders[folder] {
		if strings.HasPrefix(entry.Name(), name) {
			found = append(found, folder+entry.Name())
		}
	}
	return found
}
