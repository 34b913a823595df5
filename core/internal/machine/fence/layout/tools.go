package layout

import (
	"os"
	"path/filepath"
	"slices"

	"hmz.local/core/internal/machine/fence"
)

const daemonWhy = "a build daemon of yours is found there, and would run the build outside the fence"

// expectedInHome are folders that programs make for themselves, many with no heed to a variable.
var expectedInHome = []string{".cache", ".local"}

// toolFolders returns the folders that tools expect to write. They need not exist.
// Those in the original of a copy are the copy's to show.
func (p *planner) toolFolders() []string {
	if p.showsOnlyTools() {
		return slices.DeleteFunc(slices.Concat(p.tools.Own(p.projectDir()), p.namedCaches()), p.inOriginal)
	}
	return slices.DeleteFunc(p.tools.Folders(p.projectDir()), p.inOriginal)
}

// hideToolSecrets is the first round to look for the homes of tools.
func (p *planner) hideToolSecrets() {
	p.hideCredentials()
	for _, path := range p.tools.Credentials() {
		p.add(fence.Rule{Path: p.real(path), Access: fence.Hidden, Why: "a key store", Hardening: true})
	}
	for _, dir := range p.tools.Daemons() {
		if dir = p.real(dir); exists(filepath.Dir(dir)) {
			p.add(fence.Rule{Path: dir, Access: fence.Hidden, Why: daemonWhy, Hardening: true})
		}
	}
}

// planTools adds what tools need beside the layers over their homes. hmz's own git runs none.
func (p *planner) planTools(scratch string) {
	if p.Git != nil {
		return
	}
	p.Policy.ToolHomes = filepath.Join(p.placeLayers(scratch), "cache")
	p.add(fence.Rule{Path: p.Policy.ToolHomes, Access: fence.Write, Why: "the fence's own homes of tools"})
	p.filesDir = filepath.Join(p.real(scratch), "settings-"+p.reach())
	p.mendGitSettings()
	p.showSettings()
	p.keepLoginPath()
	if len(p.files) > 0 {
		p.add(fence.Rule{Path: p.filesDir, Access: fence.Read, Why: "your settings, less your keys and what needs them"})
	}
	if fence.Probe().Namespaces {
		p.keepProgramLink()
		p.layerDaemons()
		p.layerAbsentHomes()
		p.layerShared()
	}
}

// keepProgramLink takes the folder that the CLI is started from, such as ~/.local/bin, out of
// its layer. Another CLI may share that layer, and must not choose what this one runs as.
func (p *planner) keepProgramLink() {
	if p.CLI == nil || !filepath.IsAbs(p.CLI.Program) {
		return
	}
	if dir := p.real(filepath.Dir(p.CLI.Program)); p.access(dir) == fence.Layered && dir != p.real(temporaryFiles) {
		p.add(p.ruleUnderLayer(dir))
	}
}

// layerDaemons gives the fence's own daemons an empty folder in the place of the user's.
func (p *planner) layerDaemons() {
	for _, dir := range p.tools.Daemons() {
		dir = p.real(dir)
		around := p.access(filepath.Dir(dir))
		if p.ruleFor(dir).Why == daemonWhy && (around == fence.Layered || around == fence.Write && isDir(dir)) {
			p.addLayer(dir, "")
		}
	}
}

func (p *planner) layerAbsentHomes() {
	for _, name := range expectedInHome {
		dir := filepath.Join(p.home, name)
		if p.home == "/" || !p.byLevel(dir, fence.Read) || exists(dir) {
			continue
		}
		if entries, err := os.ReadDir(p.home); err != nil || len(entries) > mostEntries {
			return
		}
		p.addLayer(dir, "")
		p.Policy.Rules[p.latest[dir]].Absent = true
	}
}

// readyTools makes the folder and the files that planTools named.
func (p *Plan) readyTools() error {
	if p.Policy.ToolHomes == "" {
		return nil
	}
	if err := os.MkdirAll(p.Policy.ToolHomes, 0o700); err != nil {
		return err
	}
	return p.writeFiles()
}
