package layout

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/machine/copies"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/overlay"
	"hmz.local/core/internal/machine/fence/pointers"
	"hmz.local/core/internal/machine/fence/toolhome"
	"hmz.local/sdk/plugin/failure"
)

// A Plan is one process's fence.
type Plan struct {
	Policy fence.Policy
	// Missing are paths to write that a grant names, and that are not there to be opened.
	Missing []string
	// Unbelieved, from [Resolve], are pointers at the top of the project whose targets stay hidden.
	Unbelieved []pointers.Pointer
	// Views come from [Site.Lay], and go to the fence's builder.
	Views []fence.View

	copy        *copies.Record // nil unless the workdir lies in a clone or a worktree
	mountPoints []string       // folders to make for that

	layersDir string
	layers    []overlay.Layer
	unlayered map[string]fence.Rule // by a layered folder, the rule that it had before

	files map[string]string // by path, the content of each that stands in for the user's settings

	guarding
}

// A planner adds rules in rounds: levels, what is hidden, what is opened, and
// what stays read-only.
type planner struct {
	Plan
	Request
	links
	home, hmzHome  string
	store          string          // where clones and worktrees are; a link may lead it out of hmzHome
	trees, written []string        // resolved
	programs       []string        // where the CLI and its interpreter are installed
	restored       []string        // the CLI's folders that get an empty private layer
	warmLayersDir  string          // in a copy, the layers of its original
	named          map[string]bool // made writable by name, which no hardening undoes
	guarded        map[string]bool
	latest         map[string]int // the index of each path's last rule
	tools          *toolhome.Finder
	settings       []settingsFile
	filesDir       string          // for the plan's files
	shared         []string        // under user = "tools", the folders in which any program keeps its files
	windows        map[string]bool // what that level shows
	ledger         pointers.Ledger
	faults         []error
}

// Resolve lays out a fence and changes nothing. Its scratch folder is only an example.
func Resolve(request Request) (*Plan, error) {
	return resolve(request, filepath.Join(os.TempDir(), scratchPrefix+"XXXXXXXX"), "", onlyLook)
}

// A purpose says whether a process will be started in a fence.
type purpose bool

const (
	onlyLook purpose = false
	toStart  purpose = true
)

func resolve(request Request, scratch, files string, why purpose) (*Plan, error) {
	const room = 256 // growing these to their usual size would be much of the work
	p := &planner{Request: request, links: make(links, 2*room), named: map[string]bool{}, guarded: make(map[string]bool, room), latest: make(map[string]int, room)}
	p.mounted, p.Policy.Rules = map[string]os.FileInfo{}, make([]fence.Rule, 0, room)
	p.unlayered, p.windows, p.files = map[string]fence.Rule{}, map[string]bool{}, map[string]string{}
	p.tools = toolhome.NewFinder(toolhome.Parse(os.Environ()))
	p.home = p.real(absolute("~", "/"))
	hmzHome, err := paths.Home()
	if err != nil {
		return nil, err
	}
	p.hmzHome, p.store = p.real(hmzHome), p.real(filepath.Join(hmzHome, "envs"))
	p.ledger = pointers.Ledger{Dir: filepath.Join(p.hmzHome, "pointers"), ReadOnly: why == onlyLook}
	if err := p.placeTrees(); err != nil {
		return nil, err
	}
	if p.Copy != "" {
		p.copy, err = copies.Load(p.Copy)
		if err != nil {
			return nil, err
		}
	}
	p.level("/", "system", p.Grant.System)
	p.levelHome()
	p.hideToolSecrets()
	p.hideSecrets(scratch)
	p.hideOriginal()
	p.level(p.Workdir, "local", p.Grant.Local)
	p.named[p.Workdir] = true

	repo, inRepo := p.findRepository()
	if inRepo {
		p.showRepository(repo)
		p.openRepository(repo)
	}
	p.openShared()
	p.openWritable(scratch)
	p.recordProjects()
	p.showTools()
	p.openReadable(files)
	p.showCertificates()
	p.showPointed()
	p.guardRestored()
	p.guardSettings(repo.top)
	p.guardGit(repo)
	p.openCopy()
	p.planLayers(scratch, repo)
	p.planTools(scratch)

	if p.Policy.Online = p.Online(); !p.Policy.Online {
		p.Policy.Hosts = slices.Concat(p.Grant.Hosts, p.Extra.Hosts, cmp.Or(p.CLI, &CLI{}).Hosts)
	}
	p.restoreLinks()
	p.prune()
	p.planSweep(repo)
	p.showCopy()
	return &p.Plan, errors.Join(p.faults...)
}

// placeTrees resolves the workdir, which no link may have moved out of its tree.
func (p *planner) placeTrees() error {
	for _, tree := range append(slices.Clone(p.Trees), p.Workdir) {
		p.trees = append(p.trees, p.real(tree))
	}
	for _, dir := range p.Written {
		p.written = append(p.written, p.real(absolute(dir, p.Workdir)))
	}
	real, passed := p.follow(p.Workdir)
	for _, l := range passed {
		if slices.ContainsFunc(p.trees, func(tree string) bool { return fence.Within(l.at, tree) && !fence.Within(real, tree) }) {
			return failure.New(failure.Sandboxed, "the folder %s now leads to %s, by the link %s; remove that link", p.Workdir, real, l.at)
		}
		if inAny(l.at, p.trees) && p.isHeld(real) {
			return failure.New(failure.Sandboxed, "the link %s leads into %s, which is no place to work in; remove that link", l.at, real)
		}
	}
	p.Workdir = real
	return nil
}

// isHeld reports whether a path lies in a dot folder of one of the trees, where
// all that is hidden or read-only is.
func (p *planner) isHeld(path string) bool {
	for ; path != "/"; path = filepath.Dir(path) {
		if filepath.Base(path)[0] == '.' && slices.Contains(p.trees, filepath.Dir(path)) {
			return true
		}
	}
	return false
}

func inAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return fence.Within(path, dir) })
}

func (p *planner) add(rule fence.Rule) {
	p.latest[rule.Path] = len(p.Policy.Rules)
	p.Policy.Rules = append(p.Policy.Rules, rule)
}

// ruleFor is [fence.Policy.RuleFor] without a look at every rule.
func (p *planner) ruleFor(path string) fence.Rule {
	for dir := filepath.Clean(path); filepath.IsAbs(dir); dir = dir[:max(strings.LastIndexByte(dir, '/'), 1)] {
		if i, ok := p.latest[dir]; ok { // as "/" always is
			return p.Policy.Rules[i]
		}
	}
	return fence.Rule{Access: fence.Hidden}
}

func (p *planner) access(path string) fence.Access { return p.ruleFor(path).Access }

func (p *planner) allows(path string, access fence.Access) bool {
	return p.access(path) == fence.Write || p.access(path) == access
}

func (p *planner) level(path, area string, level grant.Level) {
	access := map[grant.Level]fence.Access{grant.None: fence.Hidden, grant.Read: fence.Read, grant.All: fence.Write}[level]
	p.add(fence.Rule{Path: path, Access: access, Why: fmt.Sprintf("the grant has %s = %q", area, level)})
}
