package layout

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/sweep"
	"hmz.local/core/internal/machine/fence/toolhome"
	"hmz.local/sdk/plugin/failure"
)

// A Runner is what the process of a flow in another language needs, whatever its grant.
type Runner struct {
	Program string   `json:"program"`
	Flow    string   `json:"flow"`            // the flow's file
	Reads   []string `json:"reads,omitempty"` // as in the runner's manifest
	// Folders are the flow's other environments, each with its level.
	Folders map[string]grant.Level `json:"folders,omitempty"`
	// Sealed leaves the process nothing to write but its scratch folder, and hides the workdir.
	Sealed bool `json:"sealed,omitempty"`
}

// SealedRequest asks for the fence of a runner that may change nothing and reach no host.
func SealedRequest(runner Runner, workspace string) Request {
	runner.Sealed = true
	sealed := grant.Grant{Local: grant.None, User: grant.Tools, System: grant.Read, Online: grant.None}
	return Request{Grant: sealed, Workdir: workspace, Runner: &runner}
}

func (p *planner) isSealed() bool { return p.Runner != nil && p.Runner.Sealed }

// planSealed adds the rules of a sealed fence to those that hide the home and the secrets. It has no layers, which would be slow to mount.
func (p *planner) planSealed(scratch string) {
	p.written = p.trees // agents may have made the links there
	p.trees = nil       // or they would be shown
	if !fence.Within(p.home, p.Workdir) && !fence.WithinAny(p.Workdir, systemPaths) {
		p.add(fence.Rule{Path: p.Workdir, Access: fence.Hidden, Why: "a sealed runner reads only the flow's own folder", Listable: true})
	}
	p.openWritable(scratch)
	p.showTools()
	p.showProjectTools()
	p.openReadable("")
	p.openRunner()
	p.filesDir = filepath.Join(p.real(scratch), "settings")
	p.showSettings()
	if len(p.files) > 0 {
		p.add(fence.Rule{Path: p.filesDir, Access: fence.Read, Why: "your settings, less your keys and what needs them"})
	}
	p.restoreLinks()
	p.prune()
}

// showProjectTools shows the toolchains that lie in a hidden workdir, such as a virtualenv, and the files that choose their versions.
func (p *planner) showProjectTools() {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(dir) && fence.Within(p.real(dir), p.Workdir) {
			p.showInstall(dir)
		}
	}
	for _, name := range toolhome.Inherited {
		p.show(filepath.Join(p.Workdir, name), "it chooses the versions of tools")
	}
}

// openRunner opens a runner's program, the flow's own files and what the runner's manifest names.
func (p *planner) openRunner() {
	p.open(p.real(p.Runner.Program), fence.Read, "it runs the flow")
	for _, path := range p.flowFiles(p.Runner.Flow) {
		p.open(path, fence.Read, "the flow's own files")
	}
	for _, entry := range p.Runner.Reads {
		p.open(absolute(entry, p.Workdir), fence.Read, "the flow's runner must read it")
	}
}

// flowFiles returns the folder of a flow's file. If that folder holds much else, as a project or the home
// does, it returns only the files of the same language in it, which the flow may import.
func (p *planner) flowFiles(flow string) []string {
	flow = p.real(flow)
	dir := filepath.Dir(flow)
	holds := func(other string) bool { return fence.Within(other, dir) }
	others := slices.Concat([]string{p.home, p.hmzHome, p.Workdir, p.projectDir(), p.real(os.TempDir())}, p.shared, p.trees)
	if !slices.ContainsFunc(others, holds) {
		return []string{dir}
	}
	files := []string{flow}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries[:min(len(entries), mostEntries)] {
		if path := filepath.Join(dir, entry.Name()); entry.Type().IsRegular() && filepath.Ext(path) == filepath.Ext(flow) {
			files = append(files, path)
		}
	}
	return files
}

// openForRun opens what a runner that is not sealed has besides its grant.
func (p *planner) openForRun() {
	if p.Runner == nil {
		return
	}
	for _, dir := range slices.Sorted(maps.Keys(p.Runner.Folders)) {
		if access := accessAt(p.Runner.Folders[dir]); access != fence.Hidden {
			p.open(dir, access, "it is one of the flow's environments")
		}
	}
	p.openRunner()
}

// guardFlowFiles keeps a runner from changing its own flow.
func (p *planner) guardFlowFiles() {
	if p.Runner == nil {
		return
	}
	for _, path := range p.flowFiles(p.Runner.Flow) {
		p.protect(sweep.Guard{Path: path, Why: "the flow's own files"})
	}
}

// runnerNeedsOfOriginal returns what a runner must still see of the original that its copy replaces. The flow is
// the one that the run has read, which the copy may lack or have in another version.
func (p *planner) runnerNeedsOfOriginal() (needed []string) {
	if p.Runner == nil {
		return nil
	}
	flow := p.real(p.Runner.Flow)
	for _, path := range p.flowFiles(flow) {
		switch {
		case !p.inOriginal(path):
		case p.disk.IsDir(path) || p.copyHas(path):
			needed = append(needed, path)
		case path == flow:
			p.faults = append(p.faults, failure.New(failure.Sandboxed, "the run's copy of the project lacks %s; commit that file, or move it to .hmz/flows", flow))
		}
	}
	for _, entry := range append(slices.Clone(p.Runner.Reads), filepath.Dir(p.real(p.Runner.Program))) {
		if path := absolute(entry, p.copy.Original); p.inOriginal(path) && p.real(path) == path && p.disk.IsDir(path) && !p.copyHas(path) {
			needed = append(needed, path)
		}
	}
	return needed
}

// planAnnex covers the folder of all copies with an empty one, in which the run's own can be mounted as they are made.
func (p *planner) planAnnex(scratch string) {
	if p.Runner == nil || !fence.Probe().Namespaces {
		return
	}
	empty := filepath.Join(p.real(scratch), "annex-"+randomName())
	p.mountPoints = append(p.mountPoints, empty, p.store)
	p.Policy.Annex = p.store
	p.add(fence.Rule{Path: p.store, Access: fence.Layered, From: empty, Why: "the run's copies appear there as they are made"})
}

// PrepareAnnex works out what a runner's fence gains with the copy at root: one view, and those rules of the request's own
// fence that lie in it. The caller closes the view. The plan is nil after an error, and for a folder that is not in hmz's store.
func (f *Fences) PrepareAnnex(root string, request Request) (*Plan, error) {
	plan, err := resolve(request, f.scratch, "", false, nil)
	if err != nil || !fence.Within(root, plan.store) {
		return nil, err
	}
	top := plan.Policy.RuleFor(root)
	rules := []fence.Rule{{Path: root, Access: top.Access}}
	for _, rule := range plan.Policy.Rules {
		if fence.Within(rule.Path, root) && rule.From == "" {
			rules = append(rules, rule)
		}
	}
	if rules[0].Access == fence.Hidden || rules[0].Access == fence.Layered {
		rules[0].Access = fence.Read // the workdir is a folder of the copy, and the rest is readable to its commands too
	}
	plan.Policy = fence.Policy{Rules: rules}
	plan.search.Lasting = true
	var view fence.View
	if plan.copy != nil {
		view, err = plan.copy.View(&f.Keeper)
	} else {
		view, _, err = f.Keeper.View(root, nil)
	}
	if err != nil {
		return nil, err
	}
	plan.Views = []fence.View{view}
	return plan, nil
}
