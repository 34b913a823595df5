package layout

import (
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/pointers"
)

const pointedWhy = "the project points at it"

// showRepository shows the whole project to a process that works in a folder of it.
func (p *planner) showRepository(repo repository) {
	if p.showsOnlyTools() {
		p.show(repo.top, "the repository that the workdir lies in")
	}
}

// recordProjects notes what each folder that agents may write points at, before they can add to that.
// A fence of any level does so, for the sake of later ones.
func (p *planner) recordProjects() {
	if p.ledger.ReadOnly || p.Git != nil {
		return
	}
	for _, dir := range slices.Compact(append(p.projects(), p.projectDir())) {
		if project, isProject := p.projectAt(dir); isProject {
			_, err := p.ledger.Record(project)
			p.faults = append(p.faults, err)
		}
	}
}

// projectAt returns the project that dir lies in. The home is none, nor is a folder of hmz's or of a CLI's.
func (p *planner) projectAt(dir string) (project pointers.Project, isProject bool) {
	if fence.Within(p.home, dir) || inAny(dir, []string{p.hmzHome, p.store}) || filepath.Dir(dir) == "/" {
		return project, false
	}
	project.Dir = dir
	for top := dir; !fence.Within(p.home, top); top = filepath.Dir(top) {
		if !exists(filepath.Join(top, ".git")) {
			continue
		}
		repo, _ := p.repositoryAt(top)
		project.Dir = top
		if filepath.Base(repo.commonDir) == ".git" {
			project.Aliases = append(project.Aliases, filepath.Dir(repo.commonDir))
		}
		for _, s := range readConfig(filepath.Join(repo.commonDir, "config")) {
			if s.name == "remote.url" {
				project.Aliases = append(project.Aliases, strings.TrimSuffix(strings.TrimSuffix(s.value, ".git"), "/"))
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
		if !isProject || !isDir(dir) {
			continue
		}
		p.showTargets(project)
		for above := filepath.Dir(project.Dir); p.ruleFor(above).Listable; above = filepath.Dir(above) {
			p.showWorkspace(above)
		}
	}
	if p.ledger.ReadOnly { // the run tells of these once, as it begins
		p.Unbelieved = slices.DeleteFunc(pointers.AtTop(p.projectDir()), func(pointer pointers.Pointer) bool { return !p.isShowable(p.real(pointer.To)) })
	}
}

func (p *planner) showTargets(project pointers.Project) {
	believed, err := p.ledger.Believed(project)
	p.faults = append(p.faults, err)
	for _, pointer := range believed {
		p.real(filepath.Join(project.Dir, pointer.From)) // so that the links on the way are restored
		p.showTarget(pointer.To)
	}
}

// showWorkspace shows the modules of a go.work above the project, unless agents have worked up there.
func (p *planner) showWorkspace(dir string) {
	if file := filepath.Join(dir, "go.work"); exists(file) && !inAny(dir, p.written) && !p.ledger.Covers(dir) {
		for _, target := range pointers.Targets(file) {
			p.showTarget(target)
		}
	}
}

// showTarget passes over the hidden folders of the home, where programs keep their secrets, since
// a project may be a stranger's. It also passes over a folder that holds this project among others.
func (p *planner) showTarget(target string) {
	if real := p.real(target); real != target || !p.isShowable(target) || fence.Within(p.projectDir(), target) {
		return
	}
	inHome, _ := strings.CutPrefix(target, p.home+"/")
	if inHome[0] == '.' || inAny(target, p.shared) {
		return
	}
	if !isDir(target) {
		p.showProgram(target)
	}
	p.show(target, pointedWhy)
	if isDir(target) && pointers.IsPackage(target) && !p.ruleFor(target).Listable {
		p.showTargets(pointers.Project{Dir: target})
	}
}
