package layout

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/facts"
	"hmz.local/core/internal/machine/fence/pointers"
	"hmz.local/core/internal/machine/fence/toolhome"
)

// This file plans user = "tools". The home is hidden, and each thing in it that work needs is shown.

// ToolsWhy is the [fence.Rule.Why] of the rule that hides the home under user = "tools".
const ToolsWhy = `the grant has user = "tools", which shows only toolchains and what the project points at`

// showsOnlyTools reports whether the home is hidden but for tools. It never is for hmz's own git,
// which runs nothing that an agent wrote.
func (p *planner) showsOnlyTools() bool {
	return p.Grant.User == grant.Tools && p.Git == nil && p.home != "/"
}

// levelHome gives the home its level. A shared folder, such as ~/.cache, counts as home wherever it has been moved to.
func (p *planner) levelHome() {
	if !p.showsOnlyTools() {
		if p.home != "/" {
			p.level(p.home, "user", p.Grant.User.Outside())
		}
		return
	}
	p.add(fence.Rule{Path: p.home, Access: fence.Hidden, Why: ToolsWhy, Listable: true})
	for _, dir := range p.tools.Shared() {
		dir = p.real(dir)
		if fence.Within(p.home, dir) || filepath.Dir(dir) == "/" || fence.WithinAny(dir, p.trees) {
			continue
		}
		p.shared = append(p.shared, dir)
		if !fence.Within(dir, p.home) && p.disk.IsDir(dir) {
			p.add(fence.Rule{Path: dir, Access: fence.Hidden, Why: ToolsWhy, Listable: true})
		}
	}
}

// isShowable reports whether a resolved path exists and is hidden only by user = "tools". It is false
// for a path that contains the home or a shared folder.
func (p *planner) isShowable(real string) bool {
	holds := func(dir string) bool { return fence.Within(dir, real) }
	return p.ruleFor(real).Listable && !p.links[real].missing && !holds(p.home) && !slices.ContainsFunc(p.shared, holds)
}

// show opens a path for reading, if it is showable. It never opens a key store, and follows no link
// that an agent could have made.
func (p *planner) show(path, why string) {
	if real := p.real(path); p.isShowable(real) && !p.inOriginal(real) && p.open(path, fence.Read, why) == "" {
		p.windows[real] = true
	}
}

// showTools shows what work needs of the home: toolchains, the programs on PATH, the run's folders and
// the CLI's settings.
func (p *planner) showTools() {
	if !p.showsOnlyTools() {
		return
	}
	for _, dir := range slices.Concat(p.tools.Own(p.projectDir()), p.tools.Installs()) {
		p.show(dir, "a toolchain is kept there")
	}
	for _, dir := range append(filepath.SplitList(os.Getenv("PATH")), "/usr/local/bin") {
		if filepath.IsAbs(dir) {
			p.showPrograms(dir)
		}
	}
	p.showInherited()
	for _, path := range p.Named {
		p.showNamed(absolute(path, p.Workdir))
	}
	for _, tree := range p.trees {
		p.show(tree, "the run works there")
	}
	p.showOwnSettings()
}

// showInherited shows the files that tools look for above a project. It follows no link in a folder
// where agents have worked, since they could have made it.
func (p *planner) showInherited() {
	names := slices.Concat(toolhome.Inherited, p.instructionNames())
	for dir := filepath.Dir(p.projectDir()); fence.Within(dir, p.home); dir = filepath.Dir(dir) {
		for _, name := range names {
			path := filepath.Join(dir, name)
			if p.real(path) == path || !p.hasHadAgents(dir) {
				p.show(path, "tools look for it above a project")
			}
		}
	}
}

// showNamed shows a path that the user gave. A program comes with its installation, such as a virtualenv.
func (p *planner) showNamed(path string) {
	if dir := filepath.Dir(path); filepath.Base(dir) == "bin" && p.real(dir) == dir && p.isProgram(path) {
		p.showInstall(dir)
	}
	p.show(path, "you named it for this run")
}

// projectDir returns the workdir as the user knows it, which for a copy is the original.
func (p *planner) projectDir() string {
	if p.copy != nil {
		return p.copy.Original
	}
	return p.Workdir
}

// showPrograms shows a folder of PATH with its libraries, and the programs that its links lead to.
func (p *planner) showPrograms(dir string) {
	real := p.real(dir)
	if fence.WithinAny(real, p.trees) || fence.WithinAny(real, p.written) || p.access(real) == fence.Write {
		return // agents can write there, so its links cannot be trusted
	}
	if !fence.Within(dir, p.home) && !fence.Within(real, p.home) && dir != "/usr/local/bin" {
		return
	}
	p.showInstall(dir)
	for _, entry := range p.disk.List(real) {
		if entry.Type == fs.ModeSymlink {
			p.showProgram(filepath.Join(real, entry.Name))
		}
	}
}

const installWhy = "a program on PATH is installed there"

// showProgram shows a program, and the installation that it is a part of.
func (p *planner) showProgram(path string) {
	real := p.real(path)
	if !p.isShowable(real) || !p.isProgram(real) {
		return
	}
	if before, _, isNodes := strings.Cut(real, "/node_modules/"); isNodes {
		p.show(before+"/node_modules", installWhy)
	} else if dir := filepath.Dir(real); filepath.Base(dir) == "bin" {
		p.showInstall(dir)
	}
	p.show(path, installWhy)
}

func (p *planner) isProgram(path string) bool {
	return facts.Ask(p.disk, func() bool {
		info, err := os.Stat(path)
		return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
	})
}

// hasHadAgents reports whether dir lies in a project that agents have worked in.
func (p *planner) hasHadAgents(dir string) bool {
	ledger := p.ledger
	return facts.Ask(p.disk, func() bool { return ledger.Covers(dir) })
}

// toolchainMarks are files which show that the whole folder above a bin is a toolchain.
var toolchainMarks = []string{"pyvenv.cfg", "conda-meta", "go.env", "release", "lib/node_modules", "bin/m2.conf", "bin/flutter", "bin/gradle", "bin/kotlinc"}

// showInstall shows a folder of programs. If the folder above it is a toolchain, all of that is shown.
// Otherwise only its libraries are, since a program's own folder may hold its token.
func (p *planner) showInstall(programs string) {
	real := p.real(programs)
	if !p.isShowable(real) {
		return
	}
	if prefix := filepath.Dir(real); filepath.Base(real) == "bin" && prefix != p.home {
		if slices.ContainsFunc(toolchainMarks, func(mark string) bool { return p.disk.Exists(filepath.Join(prefix, mark)) }) {
			p.show(prefix, installWhy)
		}
		for _, name := range []string{"lib", "lib64", "libexec", "include", "share"} {
			p.show(filepath.Join(prefix, name), installWhy)
		}
	}
	p.show(programs, installWhy)
}

// namedCaches returns the folders in shared ones, such as ~/.cache, that the user has opened for
// reading. They get a layer, as a tool's own folder does.
func (p *planner) namedCaches() (dirs []string) {
	scratchpads := p.tools.Scratchpads()
	for _, path := range slices.Concat(p.Grant.Read, p.Extra.Read) {
		path = absolute(path, p.Workdir)
		if real := p.real(path); fence.WithinAny(path, scratchpads) && p.ruleFor(real).Path == real {
			p.windows[real] = true
			dirs = append(dirs, real)
		}
	}
	return append(dirs, scratchpads...) // these get a layer only if the user has opened a folder above them
}

// layerShared gives each shared folder that programs expect to write a layer that starts empty.
func (p *planner) layerShared() {
	if !p.showsOnlyTools() {
		return
	}
	var dirs []string
	for _, dir := range p.tools.Scratchpads() {
		dirs = append(dirs, p.real(dir))
	}
	slices.Sort(dirs)
	for _, dir := range dirs {
		if rule := p.ruleFor(dir); rule.Listable && slices.Contains(p.shared, dir) {
			p.addEmptyLayer(dir)
		}
	}
}

// restoreLinks lists the links that the planner followed and that a mount will cover, for the fence to make again.
func (p *planner) restoreLinks() {
	for at, seen := range p.links {
		if rule := p.ruleFor(at); seen.to != "" && (rule.Listable || rule.Empty) {
			p.Policy.Links = append(p.Policy.Links, fence.Link{At: at, To: seen.to})
		}
	}
	slices.SortFunc(p.Policy.Links, func(a, b fence.Link) int { return strings.Compare(a.At, b.At) })
}

// loginScript is read by each bash that is not interactive, after any profile. On Debian,
// /etc/profile resets PATH, and the user's own profile, which would set it again, is hidden.
const loginScript = `if shopt -q login_shell; then
	case :$PATH: in *":$` + fence.LoginPath + `:"*) ;; *) PATH=$` + fence.LoginPath + `:$PATH ;; esac
fi
`

func (p *planner) keepLoginPath() {
	isThere := func(name string) bool { return p.disk.Exists(filepath.Join(p.home, name)) }
	if p.showsOnlyTools() && slices.ContainsFunc([]string{".profile", ".bash_profile", ".bash_login"}, isThere) {
		p.Policy.LoginScript = p.keepFile("login.bash", loginScript)
	}
}

const pointedWhy = "the project points at it"

// showRepository shows the whole project to a process that works in a folder of it.
func (p *planner) showRepository(repo repository) {
	if p.showsOnlyTools() {
		p.show(repo.top, "the repository that the workdir lies in")
	}
}

// recordProjects records what each writable project points at, before an agent can add a pointer. A
// fence of any level does so, because a later fence may depend on the record.
func (p *planner) recordProjects() {
	if p.ledger.ReadOnly || p.Git != nil {
		return
	}
	for _, dir := range slices.Compact(append(p.projects(), p.projectDir())) {
		if project, isProject := p.projectAt(dir); isProject {
			ledger := p.ledger
			p.faults = append(p.faults, facts.Ask(p.disk, func() error {
				_, err := ledger.Record(project)
				return err
			}))
		}
	}
}

// projectAt returns the project that dir lies in. The home is not a project, and nor is hmz's home or
// a folder directly under /.
func (p *planner) projectAt(dir string) (project pointers.Project, isProject bool) {
	if fence.Within(p.home, dir) || fence.WithinAny(dir, []string{p.hmzHome, p.store}) || filepath.Dir(dir) == "/" {
		return project, false
	}
	project.Dir = dir
	for top := dir; !fence.Within(p.home, top); top = filepath.Dir(top) {
		if !p.disk.Exists(filepath.Join(top, ".git")) {
			continue
		}
		repo, _ := p.repositoryAt(top)
		project.Dir = top
		if filepath.Base(repo.commonDir) == ".git" {
			project.Aliases = append(project.Aliases, filepath.Dir(repo.commonDir))
		}
		for _, s := range p.readConfig(filepath.Join(repo.commonDir, "config")) {
			if s.Name == "remote.url" {
				project.Aliases = append(project.Aliases, strings.TrimSuffix(strings.TrimSuffix(s.Value, ".git"), "/"))
			}
		}
		break
	}
	return project, true
}

// showPointed shows what the project pointed at before any agent worked in it, and what those packages need in turn.
func (p *planner) showPointed() {
	if !p.showsOnlyTools() {
		return
	}
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(append(slices.Clone(p.trees), p.projectDir())))) {
		project, isProject := p.projectAt(dir)
		if !isProject || !p.disk.IsDir(dir) {
			continue
		}
		p.showTargets(project)
		for above := filepath.Dir(project.Dir); p.ruleFor(above).Listable; above = filepath.Dir(above) {
			p.showWorkspace(above)
		}
	}
	if p.ledger.ReadOnly { // the run reports these once, as it begins
		p.Unbelieved = slices.DeleteFunc(pointers.AtTop(p.projectDir()), func(pointer pointers.Pointer) bool { return !p.isShowable(p.real(pointer.To)) })
	}
}

func (p *planner) showTargets(project pointers.Project) {
	ledger := p.ledger
	believed, err := ledger.Believed(project)
	p.faults = append(p.faults, err)
	p.disk.Note("", func() bool {
		now, err := ledger.Believed(project)
		return err == nil && slices.Equal(now, believed)
	})
	for _, pointer := range believed {
		p.real(filepath.Join(project.Dir, pointer.From)) // so that the links on the way are restored
		p.showTarget(pointer.To)
	}
}

// showWorkspace shows the modules of a go.work above the project, unless agents have worked up there.
func (p *planner) showWorkspace(dir string) {
	if file := filepath.Join(dir, "go.work"); p.disk.Exists(file) && !fence.WithinAny(dir, p.written) && !p.hasHadAgents(dir) {
		for _, target := range facts.Ask(p.disk, func() []string { return pointers.Targets(file) }) {
			p.showTarget(target)
		}
	}
}

// showTarget shows what a project points at. A project may be a stranger's, so it never shows the dot folders of the
// home, where programs keep their secrets. Nor does it show a folder that contains the project, and so may contain
// others.
func (p *planner) showTarget(target string) {
	if real := p.real(target); real != target || !p.isShowable(target) || fence.Within(p.projectDir(), target) {
		return
	}
	inHome, _ := strings.CutPrefix(target, p.home+"/")
	if inHome[0] == '.' || fence.WithinAny(target, p.shared) {
		return
	}
	if !p.disk.IsDir(target) {
		p.showProgram(target)
	}
	p.show(target, pointedWhy)
	isPackage := func() bool { return pointers.IsPackage(target) }
	if p.disk.IsDir(target) && facts.AskOf(p.disk, target, isPackage) && !p.ruleFor(target).Listable {
		p.showTargets(pointers.Project{Dir: target})
	}
}
