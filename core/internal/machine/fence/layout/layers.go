package layout

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"hmz.local/core/internal/machine/copies"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/facts"
	"hmz.local/core/internal/machine/fence/overlay"
)

const (
	temporaryFiles = "/tmp"
	layeredWhy     = "what is written there lands in a private layer"
	// mostEntries bounds a folder whose entries must be mounted one by one, as when /tmp cannot have an overlay.
	mostEntries = 500
)

// planLayers chooses the folders that get a private layer: /tmp and the homes of tools, where a level
// of the grant lets them be read and no other rule applies.
func (p *planner) planLayers(scratch string, repo repository) {
	if p.Git != nil || !fence.Probe().Namespaces {
		return
	}
	p.layersDir = p.chooseLayersDir(scratch)
	var dirs []string
	for _, dir := range append(p.toolFolders(), temporaryFiles) {
		dir = p.real(dir)
		if p.byLevel(dir, fence.Read) && !p.links[dir].missing && p.disk.IsDir(dir) && !fence.WithinAny(dir, p.trees) && dir != p.home {
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	for _, dir := range dirs {
		if p.access(dir) != fence.Layered {
			p.addLayer(dir, dir)
		}
	}
	if temp := p.real(temporaryFiles); p.byLevel(temp, fence.Hidden) && temp != p.home {
		p.addLayer(temp, "")
	}
	for _, dir := range p.restored {
		p.addLayer(dir, "")
	}
	// Take projects and CLIs out of any layer above them. An edit of a project must fail rather than
	// vanish, and no layer may change a CLI.
	for _, dir := range slices.Concat(p.trees, []string{repo.top, repo.commonDir}, p.programs) {
		if p.access(dir) == fence.Layered && p.ruleFor(dir).Path != dir {
			p.add(p.ruleUnderLayer(dir))
		}
	}
}

// byLevel reports whether it is one of the grant's levels that gives path this access.
func (p *planner) byLevel(path string, access fence.Access) bool {
	rule := p.ruleFor(path)
	return rule.Access == access && !rule.Hardening && (rule.Path == "/" || rule.Path == p.home || p.windows[rule.Path])
}

// ruleUnderLayer returns, for path alone, the rule that a layer has overruled.
func (p *planner) ruleUnderLayer(path string) fence.Rule {
	rule := p.unlayered[p.ruleFor(path).Path]
	rule.Path = path
	return rule
}

// chooseLayersDir returns the folder for this fence's layers. An agent and the commands that work in one
// folder under one grant share their layers, as they would share the user's own caches.
func (p *planner) chooseLayersDir(scratch string) string {
	name := p.nameLayers(p.Workdir)
	switch {
	case p.Scratch != "":
		return filepath.Join(filepath.Dir(p.real(p.Scratch)), name)
	case p.copy != nil:
		// A copy's layers are kept with it, and so outlast a resume. They start with what was built in the original.
		p.warmLayersDir = filepath.Join(p.real(scratch), p.nameLayers(copies.Move(p.Workdir, p.copy.Root, p.copy.Original)))
		return filepath.Join(p.copy.Side, name)
	}
	return filepath.Join(p.real(scratch), name)
}

func (p *planner) nameLayers(workdir string) string {
	sharing := []any{p.Grant, []byte(workdir)}
	if p.Runner != nil { // it must not import what an agent has put among its tools
		sharing = append(sharing, p.Runner.Flow)
	}
	facts, _ := json.Marshal(sharing) // plain data cannot fail to marshal
	return fmt.Sprintf("layers-%.5x", sha256.Sum256(facts))
}

// addLayer makes dir writable over lower, or over nothing if that is "".
func (p *planner) addLayer(dir, lower string) {
	folder := filepath.Join(p.layersDir, fmt.Sprintf("%.5x", sha256.Sum256([]byte(dir))))
	layer := overlay.Layer{At: filepath.Join(folder, "view"), Lower: lower, Dir: folder, Live: dir == p.real(temporaryFiles)}
	if p.warmLayersDir != "" && !layer.Live {
		layer.Between = overlay.Layer{Dir: filepath.Join(p.warmLayersDir, filepath.Base(folder))}.Upper()
	}
	p.layers = append(p.layers, layer)
	p.unlayered[dir] = p.ruleFor(dir)
	p.add(fence.Rule{Path: dir, Access: fence.Layered, Why: layeredWhy, From: layer.At})
}

// addEmptyLayer makes dir writable over an empty folder. It is an overlay all the same, so
// that a copy's layer can begin with what was written to its original's.
func (p *planner) addEmptyLayer(dir string) {
	p.addLayer(dir, "")
	layer, rule := &p.layers[len(p.layers)-1], &p.Policy.Rules[p.latest[dir]]
	layer.Lower = emptyLower(*layer)
	rule.Empty = true
	rule.Absent = !p.disk.Exists(dir)
	rule.Why = `user = "tools" hides your own files there, and ` + layeredWhy
}

func emptyLower(layer overlay.Layer) string { return filepath.Join(layer.Dir, "empty") }

// mountLayers gives the plan a view of its layers. A folder that overlayfs refuses goes back to
// its level, and tools are then pointed elsewhere by their variables.
func (f *Fences) mountLayers(plan *Plan) error {
	var overlays []overlay.Layer
	for _, layer := range plan.layers {
		if err := os.MkdirAll(layer.At, 0o700); err != nil {
			return err
		}
		if layer.Lower == emptyLower(layer) {
			if err := os.MkdirAll(layer.Lower, 0o700); err != nil {
				return err
			}
		}
		if layer.Lower != "" {
			overlays = append(overlays, layer)
		}
	}
	if len(overlays) == 0 {
		return nil
	}
	view, faults, err := f.Keeper.View(plan.layersDir, overlays)
	if err != nil {
		return err
	}
	plan.Views = append(plan.Views, view)
	for _, layer := range overlays {
		if _, failed := faults[layer.At]; failed && layer.Lower != emptyLower(layer) {
			plan.withoutOverlay(layer)
		}
	}
	return nil
}

// withoutOverlay replaces a layer that could not be mounted. Most folders go back to their level. No variable
// moves /tmp, so that stays a private folder, in which the user's entries are shown read-only.
func (p *Plan) withoutOverlay(layer overlay.Layer) {
	level := p.unlayered[layer.Lower]
	entries, err := os.ReadDir(layer.Lower)
	if !layer.Live || err != nil || len(entries) > mostEntries {
		level.Path = layer.Lower
		p.Policy.Rules = append(p.Policy.Rules, level)
		return
	}
	var shown []fence.Rule
	for _, entry := range entries {
		if entry.IsDir() || entry.Type().IsRegular() {
			shown = append(shown, fence.Rule{Path: filepath.Join(layer.Lower, entry.Name()), Access: fence.Read, Why: level.Why, Hardening: true})
		}
	}
	p.Policy.Rules = append(shown, p.Policy.Rules...) // first, so that any other rule for one of them wins
}

const daemonWhy = "a build daemon of yours is found there, and would run the build outside the fence"

// expectedInHome are folders that programs make in the home. Many ignore the variables that would move them.
var expectedInHome = []string{".cache", ".local"}

// toolFolders returns the folders that tools expect to write. They need not exist. It leaves out those
// in a copy's original, where the copy is shown instead.
func (p *planner) toolFolders() []string {
	if p.showsOnlyTools() {
		return slices.DeleteFunc(slices.Concat(p.tools.Own(p.projectDir()), p.namedCaches()), p.inOriginal)
	}
	return slices.DeleteFunc(p.tools.Folders(p.projectDir()), p.inOriginal)
}

// hideToolSecrets hides the credentials of tools, and the folders through which their daemons are found.
func (p *planner) hideToolSecrets() {
	p.hideCredentials()
	for _, path := range p.tools.Credentials() {
		p.hide(path, "a key store")
	}
	for _, dir := range p.tools.Daemons() {
		dir = p.real(dir)
		if p.disk.Exists(filepath.Dir(dir)) {
			p.add(fence.Rule{Path: dir, Access: fence.Hidden, Why: daemonWhy, Hardening: true})
		}
	}
}

// planTools adds what tools need beside the layers over their homes. hmz's own git runs none.
func (p *planner) planTools(scratch string) {
	if p.Git != nil {
		return
	}
	p.Policy.ToolHomes = filepath.Join(p.chooseLayersDir(scratch), "cache")
	p.add(fence.Rule{Path: p.Policy.ToolHomes, Access: fence.Write, Why: "the fence's own homes of tools"})
	p.filesDir = filepath.Join(p.real(scratch), "settings-"+p.reachDigest())
	p.rewriteGitSettings()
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
		if p.ruleFor(dir).Why == daemonWhy && (around == fence.Layered || around == fence.Write && p.disk.IsDir(dir)) {
			p.addLayer(dir, "")
		}
	}
}

func (p *planner) layerAbsentHomes() {
	for _, name := range expectedInHome {
		dir := filepath.Join(p.home, name)
		if p.home == "/" || !p.byLevel(dir, fence.Read) || p.disk.Exists(dir) {
			continue
		}
		home := p.home
		hasRoom := func() bool {
			entries, err := os.ReadDir(home)
			return err == nil && len(entries) <= mostEntries
		}
		if !facts.AskOf(p.disk, home, hasRoom) {
			return
		}
		p.addLayer(dir, "")
		p.Policy.Rules[p.latest[dir]].Absent = true
	}
}

// readyTools makes the folder and the files that planTools named.
func (p *Plan) readyTools() error {
	if p.Policy.ToolHomes == "" {
		return p.writeFiles()
	}
	if err := os.MkdirAll(p.Policy.ToolHomes, 0o700); err != nil {
		return err
	}
	return p.writeFiles()
}
