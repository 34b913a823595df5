package layout

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/sweep"
)

// This file plans where a flow that uses files freely may keep its data: beside hmz's own files in a project, and in a home of its own.

// guardProject guards what hmz obeys in a project. With a FlowHome, the rest of hmz's folder there stays writable.
func (p *planner) guardProject(dir string) {
	const why = "hmz's flows and defaults"
	for _, folder := range hmzFolders {
		folder = filepath.Join(dir, folder)
		if !p.holdsFlowData(dir) {
			p.guard(sweep.Guard{Path: folder, Why: why})
			continue
		}
		for _, name := range obeyedInProject {
			p.guard(sweep.Guard{Path: filepath.Join(folder, name), Why: why, Kind: sweep.Settings})
		}
	}
}

func (p *planner) holdsFlowData(dir string) bool {
	return p.FlowHome != "" && !fence.Within(p.home, dir)
}

// guardForeignFlows guards the folders of other programs from which hmz takes flows, whether or not those have an adapter here.
func (p *planner) guardForeignFlows(dirs []string) {
	for _, dir := range append(slices.Clip(dirs), p.home) {
		for _, name := range foreignFlowFolders() {
			p.guard(sweep.Guard{Path: absolute(name, dir), Why: "flows that hmz runs", Kind: sweep.Settings})
		}
	}
}

// isObeyed reports whether hmz reads flows or settings from a path, which is relative to a project.
func isObeyed(name string) bool {
	first, _, _ := strings.Cut(name, "/")
	return slices.Contains(hmzFolders, first) || slices.Contains(foreignFlowFolders(), name)
}

// makeFlowsFolder makes the workdir's folder of flows if the process could, so that a mount can keep it read-only.
// It reports whether it has made one.
func (p *Plan) makeFlowsFolder(request Request) bool {
	workdir := links{}.real(request.Workdir)
	folder := filepath.Join(workdir, hmzFolders[0])
	flows := filepath.Join(folder, obeyedInProject[0])
	if request.Runner == nil || p.Policy.RuleFor(folder).Access != fence.Write || p.Policy.RuleFor(flows).Access != fence.Read {
		return false
	}
	root, err := os.OpenRoot(workdir)
	if err != nil {
		return false // the sweep guards it instead
	}
	defer root.Close()
	_ = root.Mkdir(hmzFolders[0], 0o777) // it may be there already
	return root.Mkdir(filepath.Join(hmzFolders[0], obeyedInProject[0]), 0o777) == nil
}

// openFlowHome gives a runner the home of its flow, and the flow's commands the .hmz of that home. That is a folder of
// its own, so that the runner cannot put a link in its place. Agents and hmz's git get neither.
func (p *planner) openFlowHome() {
	if p.FlowHome == "" || p.CLI != nil || p.Git != nil {
		return
	}
	top := filepath.Join(p.real(filepath.Join(p.hmzHome, "flowhomes")), filepath.Base(p.FlowHome))
	data, home := filepath.Join(top, "hmz"), filepath.Join(top, "home")
	access := accessAt(p.Grant.Local)
	p.flowFolders = []string{data}
	p.Policy.Variables = map[string]string{paths.HomeVariable: data}
	if p.Runner != nil {
		access = fence.Write
		p.flowFolders = append(p.flowFolders, home)
		p.Policy.Variables["HOME"] = home
		p.homeLinks = map[string]string{filepath.Join(home, hmzFolders[0]): "../hmz"}
	}
	for _, dir := range p.flowFolders {
		p.add(fence.Rule{Path: dir, Access: access, Why: "the flow's own home"})
	}
}

// usableScratches returns the flow's scratch folders, unless the process is not to have them. A runner gets its own as they are made.
func (p *planner) usableScratches() []string {
	if p.Git != nil || p.Runner != nil || p.Grant.Local == grant.None {
		return nil
	}
	return p.Scratches
}

// openFlowFolders opens the flow's scratch folders, and to a command the flow's own folder. What is private stays hidden.
func (p *planner) openFlowFolders() {
	for _, dir := range p.usableScratches() {
		p.openAroundPrivate(dir, accessAt(p.Grant.Local), "it is one of the flow's scratch folders")
	}
	if p.FlowFolder == "" || p.CLI != nil || p.Git != nil || p.Runner != nil {
		return
	}
	dir := p.real(p.FlowFolder)
	holdsMore := slices.ContainsFunc(slices.Concat([]string{p.home, p.hmzHome}, p.trees), func(other string) bool { return fence.Within(other, dir) })
	if !holdsMore && !fence.WithinAny(dir, p.trees) && !p.inOriginal(dir) { // in a project, the grant decides
		p.openAroundPrivate(dir, fence.Read, "the flow's own files")
	}
}

func (p *planner) openAroundPrivate(dir string, access fence.Access, why string) {
	real := p.real(dir)
	if slices.ContainsFunc(p.Private, func(path string) bool { return fence.Within(real, p.real(path)) }) {
		return
	}
	p.open(dir, access, why)
	for _, path := range p.Private {
		if fence.Within(p.real(path), real) {
			p.hide(path, "the run keeps it private")
		}
	}
}

// planHomeLinks chooses the entries of the user's home that the flow's own home links to, so that tools and granted
// paths are found under ~. The fence still decides what a link leads to. It must run after every step that adds a rule.
func (p *planner) planHomeLinks() {
	own := p.Policy.Variables["HOME"]
	if own == "" {
		return
	}
	entries, _ := os.ReadDir(p.home) // a home that cannot be listed gets no links
	for _, entry := range entries {
		name := entry.Name()
		real := p.real(filepath.Join(p.home, name))
		isOpenedIn := func(rule fence.Rule) bool { return rule.Access != fence.Hidden && fence.Within(rule.Path, real) }
		// A dot folder that is readable only by a level may be the flow's own, from a run without a fence.
		isPlain := p.access(real) != fence.Hidden && (name[0] != '.' || slices.Contains(settingsInHome, name))
		if !slices.Contains(hmzFolders, name) && (isPlain || slices.ContainsFunc(p.Policy.Rules, isOpenedIn)) {
			p.homeLinks[filepath.Join(own, name)] = filepath.Join(p.home, name)
		}
	}
}

// settingsInHome are the dot files that a flow's home links to whenever they can be read.
var settingsInHome = []string{".gitconfig", ".config", ".local"}

// readyFlowHome makes the flow's home and its links. It replaces nothing that the flow has put there.
func (p *Plan) readyFlowHome() error {
	for _, dir := range p.flowFolders {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	for path, target := range p.homeLinks {
		_ = os.Symlink(target, path) // it is usually there already
	}
	return nil
}
