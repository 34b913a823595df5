package layout

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/toolhome"
)

// This file lays out user = "tools". The home is hidden, and each thing that work needs gets a window.

// ToolsWhy is the reason of the rule that hides the home.
const ToolsWhy = `the grant has user = "tools", which shows only toolchains and what the project points at`

// showsOnlyTools is false for hmz's own git, which runs nothing that an agent wrote.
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
		if fence.Within(p.home, dir) || filepath.Dir(dir) == "/" || inAny(dir, p.trees) {
			continue
		}
		p.shared = append(p.shared, dir)
		if !fence.Within(dir, p.home) && isDir(dir) {
			p.add(fence.Rule{Path: dir, Access: fence.Hidden, Why: ToolsWhy, Listable: true})
		}
	}
}

// isShowable reports whether only the level hides a resolved path, and it does not hold every program's files.
func (p *planner) isShowable(real string) bool {
	holds := func(dir string) bool { return fence.Within(dir, real) }
	return p.ruleFor(real).Listable && !p.links[real].missing && !holds(p.home) && !slices.ContainsFunc(p.shared, holds)
}

// show makes a window for reading. It never opens a key store, nor follows a link that an agent could have made.
func (p *planner) show(path, why string) {
	if real := p.real(path); p.isShowable(real) && !p.inOriginal(real) && p.open(path, fence.Read, why) == "" {
		p.windows[real] = true
	}
}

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

// showInherited shows the files that tools look for above a project. Where agents have worked, a link among them may be theirs.
func (p *planner) showInherited() {
	names := slices.Concat(toolhome.Inherited, p.instructionNames())
	for dir := filepath.Dir(p.projectDir()); fence.Within(dir, p.home); dir = filepath.Dir(dir) {
		for _, name := range names {
			path := filepath.Join(dir, name)
			if p.real(path) == path || !p.ledger.Covers(dir) {
				p.show(path, "tools look for it above a project")
			}
		}
	}
}

// showNamed shows a path that the user gave. A program comes with its installation, such as a virtualenv.
func (p *planner) showNamed(path string) {
	if dir := filepath.Dir(path); filepath.Base(dir) == "bin" && p.real(dir) == dir && isProgram(path) {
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
	if inAny(real, p.trees) || inAny(real, p.written) || p.access(real) == fence.Write {
		return // agents choose what is there
	}
	if !fence.Within(dir, p.home) && !fence.Within(real, p.home) && dir != "/usr/local/bin" {
		return
	}
	p.showInstall(dir)
	entries, _ := os.ReadDir(real)
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink {
			p.showProgram(filepath.Join(real, entry.Name()))
		}
	}
}

const installWhy = "a program on PATH is installed there"

// showProgram shows a program, and the installation that it is a part of.
func (p *planner) showProgram(path string) {
	real := p.real(path)
	if !p.isShowable(real) || !isProgram(real) {
		return
	}
	if before, _, isNodes := strings.Cut(real, "/node_modules/"); isNodes {
		p.show(before+"/node_modules", installWhy)
	} else if dir := filepath.Dir(real); filepath.Base(dir) == "bin" {
		p.showInstall(dir)
	}
	p.show(path, installWhy)
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// toolchainMarks are files beside a folder of programs which show that all there is a toolchain.
var toolchainMarks = []string{"pyvenv.cfg", "conda-meta", "go.env", "release", "lib/node_modules", "bin/m2.conf", "bin/flutter", "bin/gradle", "bin/kotlinc"}

// showInstall shows a folder of programs. Another program's folder may hold its token, so of that only the libraries come along.
func (p *planner) showInstall(programs string) {
	real := p.real(programs)
	if !p.isShowable(real) {
		return
	}
	if prefix := filepath.Dir(real); filepath.Base(real) == "bin" && prefix != p.home {
		if slices.ContainsFunc(toolchainMarks, func(mark string) bool { return exists(filepath.Join(prefix, mark)) }) {
			p.show(prefix, installWhy)
		}
		for _, name := range []string{"lib", "lib64", "libexec", "include", "share"} {
			p.show(filepath.Join(prefix, name), installWhy)
		}
	}
	p.show(programs, installWhy)
}

// namedCaches returns the folders in such as ~/.cache that the user has opened for reading. They count as a tool's.
func (p *planner) namedCaches() (dirs []string) {
	scratchpads := p.tools.Scratchpads()
	for _, path := range slices.Concat(p.Grant.Read, p.Extra.Read) {
		path = absolute(path, p.Workdir)
		if real := p.real(path); inAny(path, scratchpads) && p.ruleFor(real).Path == real {
			p.windows[real], dirs = true, append(dirs, real)
		}
	}
	return append(dirs, scratchpads...) // which can be read only if a folder above them is named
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

// restoreLinks has the fence make again each link that the layout went through, and that a cover would take away.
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
	isThere := func(name string) bool { return exists(filepath.Join(p.home, name)) }
	if p.showsOnlyTools() && slices.ContainsFunc([]string{".profile", ".bash_profile", ".bash_login"}, isThere) {
		p.Policy.LoginScript = p.keepFile("login.bash", loginScript)
	}
}
