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
	"hmz.local/core/internal/machine/fence/overlay"
)

const (
	temporaryFiles = "/tmp"
	layeredWhy     = "what is written there lands in a private layer"
	// mostEntries bounds the mounts that stand in for an overlay of /tmp.
	mostEntries = 500
)

// planLayers chooses the folders that get a private layer: /tmp and the homes of
// tools, where a level lets them be read and no other rule speaks of them.
func (p *planner) planLayers(scratch string, repo repository) {
	if p.Git != nil || !fence.Probe().Namespaces {
		return
	}
	p.layersDir = p.placeLayers(scratch)
	var dirs []string
	for _, dir := range append(p.toolFolders(), temporaryFiles) {
		dir = p.real(dir)
		if p.byLevel(dir, fence.Read) && !p.links[dir].missing && isDir(dir) && !inAny(dir, p.trees) && dir != p.home {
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
	// An edit of a project must fail rather than vanish, and no layer may change a CLI.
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

// placeLayers returns the folder of this fence's layers. An agent and the commands that work
// in one folder under one grant share them, as they would share the user's own.
func (p *planner) placeLayers(scratch string) string {
	name := p.nameLayers(p.Workdir)
	switch {
	case p.Scratch != "":
		return filepath.Join(filepath.Dir(p.real(p.Scratch)), name)
	case p.copy != nil:
		// They go with the copy, and so outlast a resume. They begin with what was built in the original.
		p.warmLayersDir = filepath.Join(p.real(scratch), p.nameLayers(copies.Move(p.Workdir, p.copy.Root, p.copy.Original)))
		return filepath.Join(p.copy.Side, name)
	}
	return filepath.Join(p.real(scratch), name)
}

func (p *planner) nameLayers(workdir string) string {
	facts, _ := json.Marshal([]any{p.Grant, []byte(workdir)}) // plain data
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
	rule.Empty, rule.Absent = true, !exists(dir)
	rule.Why = `user = "tools" hides your own files there, and ` + layeredWhy
}

func emptyLower(layer overlay.Layer) string { return filepath.Join(layer.Dir, "empty") }

// mountLayers gives the plan a view of its layers. A folder that overlayfs refuses goes back to
// its level, and tools are then pointed elsewhere by their variables.
func (s *Site) mountLayers(plan *Plan) error {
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
	view, faults, err := s.Keeper.View(plan.layersDir, overlays)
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

// withoutOverlay does what it can for a layer that could not be mounted. No variable moves
// /tmp, so that stays a private folder, in which what the user has there is shown read-only.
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
