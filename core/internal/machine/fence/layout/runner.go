package layout

import (
	"os"
	"path/filepath"
	"slices"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/safefile"
	"hmz.local/core/internal/machine/fence/toolhome"
)

// A Runner is what the process of a flow in another language needs, whatever its grant.
type Runner struct {
	Program string   `json:"program"`
	Flow    string   `json:"flow"`            // the flow's file
	Reads   []string `json:"reads,omitempty"` // as in the runner's manifest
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
	if p.Runner == nil {
		return
	}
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
		if path := filepath.Join(dir, entry.Name()); entry.Type().IsRegular() && filepath.Ext(path) == filepath.Ext(flow) && safefile.Exists(path) {
			files = append(files, path)
		}
	}
	return files
}
