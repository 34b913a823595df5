package layout

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/machine/copies"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/facts"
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
	// Unbelieved are the pointers at the top of the project whose targets stay hidden. Only [Resolve] sets it.
	Unbelieved []pointers.Pointer
	// Views come from [Fences.Prepare], and go to the fence's builder.
	Views []fence.View

	store       string         // where clones and worktrees are; a link may lead it out of hmz's home
	copy        *copies.Record // nil unless the workdir lies in a clone or a worktree
	mountPoints []string       // folders that must be made before the copy can be mounted

	layersDir string
	layers    []overlay.Layer
	unlayered map[string]fence.Rule // by a layered folder, the rule that it had before

	files map[string]string // by path, the content of each that stands in for the user's settings

	flowFolders []string          // those of a flow's own home, which must be made
	homeLinks   map[string]string // by path, where the links in that home lead

	seen links // what was at each path that the planner looked at

	guarding
}

// Present returns the policy without the hardening of paths that did not exist, on which nothing can be mounted.
func (p *Plan) Present() fence.Policy {
	present := p.Policy
	present.Rules = nil
	for _, rule := range p.Policy.Rules {
		if !rule.Hardening || !p.seen[rule.Path].missing {
			present.Rules = append(present.Rules, rule)
		}
	}
	return present
}

// LayeredFolders returns the folders of the workdir's copy that the plan's views show through a layer.
func (p *Plan) LayeredFolders() []string {
	if p.copy == nil {
		return nil
	}
	return p.copy.Layered
}

// A planner works out one plan. It adds rules in rounds, and a later rule overrides an earlier one:
// first the grant's levels, then what is hidden, what is opened, and what stays read-only.
//
// To open a path widens the fence there, whatever hid it. To show a path opens it for reading only if nothing but user
// = "tools" hides it; such an opening is called a window. A path called real has its links resolved.
type planner struct {
	Plan
	Request
	links
	disk           *facts.Log // may be nil; see [recentPlans]
	home, hmzHome  string
	trees, written []string        // Trees and Written, with their links resolved
	programs       []string        // where the CLI and its interpreter are installed
	restored       []string        // the CLI's folders that get an empty private layer
	warmLayersDir  string          // in a copy, the layers of its original
	named          map[string]bool // paths that a grant makes writable by name, which no hardening overrides
	guarded        map[string]bool
	latest         map[string]int // the index of each path's last rule
	tools          *toolhome.Finder
	settings       []settingsFile
	filesDir       string          // the folder for Plan.files
	shared         []string        // under user = "tools", the folders in which any program keeps its files
	windows        map[string]bool // the paths that are shown under user = "tools"
	ledger         pointers.Ledger
	faults         []error
}

// Resolve works out a plan, and changes nothing on the disk. The plan's scratch folder is only an example.
func Resolve(request Request) (*Plan, error) {
	return resolve(request, filepath.Join(os.TempDir(), scratchPrefix+"XXXXXXXX"), "", true, nil)
}

// resolve works out a plan. With onlyLook no process will be started, and so nothing is recorded. disk may be nil.
func resolve(request Request, scratch, files string, onlyLook bool, disk *facts.Log) (*Plan, error) {
	const room = 256 // the usual number of rules; growing the maps to that size would be much of the work
	p := &planner{
		Request: request, links: make(links, 2*room), disk: disk, tools: toolhome.NewLoggedFinder(toolhome.Parse(os.Environ()), disk),
		named: map[string]bool{}, windows: map[string]bool{}, guarded: make(map[string]bool, room), latest: make(map[string]int, room),
	}
	p.Plan = Plan{
		Policy: fence.Policy{Rules: make([]fence.Rule, 0, room)}, unlayered: map[string]fence.Rule{}, files: map[string]string{},
		seen: p.links, guarding: guarding{mounted: map[string]os.FileInfo{}},
	}
	p.home = p.real(absolute("~", "/"))
	hmzHome, err := paths.Home()
	if err != nil {
		return nil, err
	}
	disk.Note("", func() bool {
		now, _ := paths.Home() // an error gives ""
		return now == hmzHome
	})
	defer p.note(disk)
	p.hmzHome = p.real(hmzHome)
	p.store = p.real(filepath.Join(hmzHome, "envs"))
	p.ledger = pointers.Ledger{Dir: filepath.Join(p.hmzHome, "pointers"), ReadOnly: onlyLook}
	if err := p.resolveTrees(); err != nil {
		return nil, err
	}
	if p.Copy != "" {
		p.copy, err = copies.Load(p.Copy)
		if err != nil {
			return nil, err
		}
		side, record := p.Copy, p.copy
		disk.Note(side, func() bool { // a record is replaced as a whole
			now, err := copies.Load(side)
			return err == nil && reflect.DeepEqual(now, record)
		})
	}
	p.level("/", "system", p.Grant.System)
	p.levelHome()
	p.hideToolSecrets()
	p.hideSecrets(scratch)
	if p.isSealed() {
		p.planSealed(scratch)
		return &p.Plan, errors.Join(p.faults...)
	}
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
	p.openFlowHome()
	p.openFlowFolders()
	p.openForRun()
	p.recordProjects()
	p.showTools()
	p.openReadable(files)
	p.showCertificates()
	p.showPointed()
	p.guardRestored()
	p.guardSettings(repo.top)
	p.substituteSettings()
	p.guardGit(repo)
	p.openCopy()
	p.planLayers(scratch, repo)
	p.planTools(scratch)
	p.planAnnex(scratch)

	p.Policy.NoRuns = p.Delegated || p.isSealed()
	p.Policy.Online = p.Online()
	if !p.Policy.Online {
		p.Policy.Hosts = slices.Concat(p.Grant.Hosts, p.Extra.Hosts, cmp.Or(p.CLI, &CLI{}).Hosts)
	}
	p.restoreLinks()
	p.prune()
	p.planHomeLinks()
	p.planSweep(repo)
	p.showCopy()
	return &p.Plan, errors.Join(p.faults...)
}

// resolveTrees resolves the links in the run's folders. It refuses a workdir that a link leads out of
// its tree, or into a protected folder.
func (p *planner) resolveTrees() error {
	for _, tree := range slices.Concat(p.Trees, p.usableScratches(), []string{p.Workdir}) {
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
		if fence.WithinAny(l.at, p.trees) && p.inDotFolder(real) {
			return failure.New(failure.Sandboxed, "the link %s leads into %s, which is no place to work in; remove that link", l.at, real)
		}
	}
	p.Workdir = real
	return nil
}

// inDotFolder reports whether a path lies in a dot folder at the top of a tree. Those hold what the
// fence hides or keeps read-only.
func (p *planner) inDotFolder(path string) bool {
	for ; path != "/"; path = filepath.Dir(path) {
		if filepath.Base(path)[0] == '.' && slices.Contains(p.trees, filepath.Dir(path)) {
			return true
		}
	}
	return false
}

func (p *planner) add(rule fence.Rule) {
	p.latest[rule.Path] = len(p.Policy.Rules)
	p.Policy.Rules = append(p.Policy.Rules, rule)
}

// ruleFor is [fence.Policy.RuleFor], but uses the index instead of reading every rule.
func (p *planner) ruleFor(path string) fence.Rule {
	for dir := filepath.Clean(path); filepath.IsAbs(dir); dir = dir[:max(strings.LastIndexByte(dir, '/'), 1)] {
		if i, ok := p.latest[dir]; ok { // "/" always has a rule
			return p.Policy.Rules[i]
		}
	}
	return fence.Rule{Access: fence.Hidden}
}

func (p *planner) access(path string) fence.Access { return p.ruleFor(path).Access }

func (p *planner) allows(path string, access fence.Access) bool {
	return p.access(path) == fence.Write || p.access(path) == access
}

// level adds the rule for one of the grant's levels.
func (p *planner) level(path, area string, level grant.Level) {
	p.add(fence.Rule{Path: path, Access: accessAt(level), Why: fmt.Sprintf("the grant has %s = %q", area, level)})
}

func accessAt(level grant.Level) (access fence.Access) {
	switch level {
	case grant.None:
		access = fence.Hidden
	case grant.Read:
		access = fence.Read
	case grant.All:
		access = fence.Write
	}
	return access
}

// maxLinks is how many links the kernel follows in one path.
const maxLinks = 40

type link struct{ at, to string }

// links remembers what is at each path that was looked at.
type links map[string]linkInfo

type linkInfo struct {
	to      string // "" for no link
	missing bool   // nothing is there, or it cannot be reached
	behind  bool   // its path has a link in it, since there were too many to follow
}

// look returns what is at a name in a folder. It asks the system only if the folder exists, which for
// most guarded paths it does not.
func (known links) look(dir, name string) (path string, seen linkInfo) {
	if name == "" || name == "." || name == ".." {
		path = filepath.Join(dir, name)
		return path, known[path]
	}
	path = strings.TrimSuffix(dir, "/") + "/" + name
	seen, ok := known[path]
	if !ok {
		above := known[dir]
		seen.missing = above.missing
		if !seen.missing {
			seen = readLink(path)
		}
		seen.behind = above.behind || above.to != ""
		known[path] = seen
	}
	return path, seen
}

func readLink(path string) linkInfo {
	var buffer [unix.PathMax]byte
	for {
		switch n, err := unix.Readlink(path, buffer[:]); {
		case err == nil:
			return linkInfo{to: string(buffer[:n])}
		case !errors.Is(err, unix.EINTR):
			return linkInfo{missing: !errors.Is(err, unix.EINVAL)}
		}
	}
}

// note adds all that was looked at to a log.
func (known links) note(disk *facts.Log) {
	if disk == nil {
		return
	}
	for path, seen := range known {
		if dir := path[:max(strings.LastIndexByte(path, '/'), 1)]; !known[dir].missing {
			disk.Note(dir, func() bool { return readLink(path) == seen })
		}
	}
}

// follow resolves an absolute path that need not exist, and lists the links on the way.
func (known links) follow(path string) (real string, passed []link) {
	// A folder that was looked at before is resolved already, and need not be walked again.
	if slash := strings.LastIndexByte(path, '/'); slash > 0 {
		if dir, has := known[path[:slash]]; has && dir.to == "" && !dir.behind {
			if next, seen := known.look(path[:slash], path[slash+1:]); seen.to == "" {
				return next, nil
			}
		}
	}
	real = "/"
	for rest := strings.TrimPrefix(path, "/"); rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next, seen := known.look(real, name)
		if seen.to == "" || len(passed) == maxLinks {
			real = next
			continue
		}
		passed = append(passed, link{next, seen.to})
		rest = seen.to + "/" + rest
		if filepath.IsAbs(seen.to) {
			real = "/"
		}
	}
	return real, passed
}

func (known links) real(path string) string {
	real, _ := known.follow(path)
	return real
}

// firstMissing returns the shortest part of a resolved path that is not there.
func (known links) firstMissing(real string) string {
	for known[filepath.Dir(real)].missing {
		real = filepath.Dir(real)
	}
	return real
}
