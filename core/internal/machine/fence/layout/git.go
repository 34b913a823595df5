package layout

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/facts"
	"hmz.local/core/internal/machine/fence/gitconfig"
	"hmz.local/core/internal/machine/fence/safefile"
	"hmz.local/core/internal/machine/fence/sweep"
)

// A repository is the folders of a git repository. They are found without running git, which would
// obey settings that an agent wrote.
type repository struct {
	top, gitDir, commonDir string
}

// findRepository returns the repository that the workdir lies in, and whether its git folder is proven
// to belong to it.
func (p *planner) findRepository() (repo repository, proven bool) {
	top := p.Workdir
	for !p.disk.Exists(filepath.Join(top, ".git")) {
		top = filepath.Dir(top)
		// A scratch folder in hmz's home is in no repository, even if the user's home is one.
		if top == "/" || top == p.hmzHome || top == p.store {
			return repository{}, false
		}
	}
	return p.repositoryAt(top)
}

// repositoryAt reads the .git at top. An agent could have written a .git file or link, so that is proven only
// if the git folder which it names, and which the agent could not change, names top in return.
func (p *planner) repositoryAt(top string) (repo repository, proven bool) {
	dotGit := filepath.Join(top, ".git")
	repo = repository{top, p.real(dotGit), p.real(dotGit)}
	if repo.gitDir == dotGit && p.disk.IsDir(dotGit) {
		return repo, true
	}
	if named := p.pointer(dotGit, "gitdir: "); named != "" {
		repo.gitDir, repo.commonDir = named, named
	}
	if common := p.pointer(filepath.Join(repo.gitDir, "commondir"), ""); common != "" {
		repo.commonDir = common
		return repo, filepath.Dir(repo.gitDir) == filepath.Join(common, "worktrees") && p.disk.IsDir(filepath.Join(common, "objects")) &&
			p.pointer(filepath.Join(repo.gitDir, "gitdir"), "") == dotGit
	}
	return repo, p.worktreeOf(repo.gitDir) == top
}

// pointer returns the path that one of git's one-line files holds, or "".
func (p *planner) pointer(file, prefix string) string {
	path, ok := strings.CutPrefix(strings.TrimRight(string(p.readStart(file, 4096)), "\r\n"), prefix)
	if !ok || path == "" {
		return ""
	}
	path = absolute(path, filepath.Dir(file))
	if filepath.Base(path) == ".git" { // do not follow a link that has replaced the .git itself
		return filepath.Join(p.real(filepath.Dir(path)), ".git")
	}
	return p.real(path)
}

// worktreeOf returns the working tree that a submodule's git folder names, or "".
func (p *planner) worktreeOf(gitDir string) (top string) {
	for _, s := range p.readConfig(filepath.Join(gitDir, "config")) {
		if s.Name == "core.worktree" {
			top = p.real(absolute(s.Value, gitDir))
		}
	}
	return top
}

// openRepository lets git work in the workdir as far as the grant lets anything.
func (p *planner) openRepository(repo repository) {
	access := p.access(p.Workdir)
	switch {
	case p.Git != nil:
		access = fence.Write
		p.open(repo.top, fence.Read, "hmz's git reads the files")
		if p.Git.Files {
			p.open(repo.top, fence.Write, "hmz's git restores files there")
		}
		if p.Git.Worktree != "" {
			p.require(p.Git.Worktree, fence.Write, "hmz's git makes this worktree")
		}
	case repo.top == p.Workdir:
	case fence.WithinAny(repo.top, []string{p.hmzHome, p.store}) && p.Grant.User != grant.None:
		p.open(repo.top, fence.Read, "the clone or worktree that the workdir lies in")
	case fence.Within(p.home, repo.top), p.access(repo.top) == fence.Hidden:
		return // the repository holds the whole home, or git would take its hidden files for deleted
	}
	if access == fence.Write && p.sparesRefs(repo) {
		p.openBesideRefs(repo)
	} else if access != fence.Hidden {
		p.open(repo.commonDir, access, "the git folder of the workdir")
		p.open(repo.gitDir, access, "the git folder of the workdir")
	}
	if p.Delegated && p.Git != nil && p.inWorktree(repo) {
		p.spareUsersBranches(repo)
	}
}

// readStart returns the start of a regular file, or nil.
func readStart(path string, limit int64) []byte { return safefile.Start(path, 0, limit) }

const maxConfig = gitconfig.MaxSize

func (p *planner) readStart(path string, limit int64) []byte {
	return p.disk.Read(path, func() []byte { return readStart(path, limit) })
}

func (p *planner) readConfig(path string) []gitconfig.Line {
	return gitconfig.Split(string(p.readStart(path, maxConfig)))
}

// guardGit guards the files from which git takes programs to run: the global settings, and the
// settings, hooks and pointers of each repository that the process can write.
func (p *planner) guardGit(own repository) {
	globals := []string{"~/.gitconfig", Places{}.locate("config/git/config", p.Workdir), "/etc/gitconfig"}
	if path := os.Getenv("GIT_CONFIG_GLOBAL"); path != "" {
		globals = append(globals, path)
	}
	for _, path := range globals {
		p.guardConfig(absolute(path, p.Workdir), own.top, "")
	}
	if own.top != "" {
		p.guardRepository(own, own)
	}
	for _, tree := range p.projects() {
		if tree == own.top {
			continue
		}
		dotGit := filepath.Join(tree, ".git")
		if p.disk.Exists(dotGit) {
			other, _ := p.repositoryAt(tree)
			p.guardRepository(other, own)
		} else if p.Git == nil {
			// The process may make a repository with `git init`, but may put nothing in it that git would run.
			p.watch(pointerAt(dotGit))
			p.watch(pointerAt(filepath.Join(dotGit, "commondir")))
			p.watch(sweep.Guard{Path: filepath.Join(dotGit, "hooks"), Why: sweep.WhyHooks, Kind: sweep.GitHooks, Repo: dotGit})
			for _, name := range []string{"config", "config.worktree"} {
				p.watch(sweep.Guard{Path: filepath.Join(dotGit, name), Why: sweep.WhyConfig, Kind: sweep.GitConfig, Repo: dotGit})
			}
		}
	}
}

func pointerAt(path string) sweep.Guard {
	return sweep.Guard{Path: path, Why: sweep.WhyPointer, Kind: sweep.GitPointer}
}

func (p *planner) guardRepository(repo, own repository) {
	if dotGit := filepath.Join(repo.top, ".git"); !p.disk.IsDir(p.real(dotGit)) {
		p.guard(pointerAt(dotGit))
	} else {
		p.guard(pointerAt(filepath.Join(dotGit, "commondir"))) // this also watches .git itself, if that is a link
		if p.access(repo.top) == fence.Write && p.real(dotGit) == dotGit {
			p.watch(pointerAt(dotGit))
		}
	}
	p.guardGitDir(repo.commonDir, repo.top)

	for _, gitDir := range p.guardOtherWorktrees(repo, own) {
		dotGit := p.pointer(filepath.Join(gitDir, "gitdir"), "")
		switch {
		case dotGit == "", p.Git != nil && p.Git.Worktree != "" && filepath.Dir(dotGit) == p.real(p.Git.Worktree):
		case gitDir != repo.gitDir && gitDir != own.gitDir && p.access(dotGit) != fence.Write:
			// Keep another worktree's whole git folder read-only, or `git worktree prune` would take a hidden
			// worktree for deleted.
			p.protect(sweep.Guard{Path: gitDir, Why: "the git folder of another worktree"})
		default:
			for _, pointer := range []string{dotGit, filepath.Join(gitDir, "gitdir"), filepath.Join(gitDir, "commondir")} {
				if p.disk.Exists(pointer) { // a missing one means that hmz is adding or removing the worktree right now
					p.guard(pointerAt(pointer))
				}
			}
			p.guardConfig(filepath.Join(gitDir, "config.worktree"), filepath.Dir(dotGit), gitDir)
		}
	}
}

// guardOtherWorktrees returns the git folders of the worktrees that need guards of their own. Usually that is all.
// For a git command of hmz's that adds or removes none, it keeps the others read-only with one rule. That plan then
// stays right while worktrees come and go.
func (p *planner) guardOtherWorktrees(repo, own repository) (left []string) {
	dir := filepath.Join(repo.commonDir, "worktrees")
	if p.Git == nil || p.Git.Worktree != "" || !fence.Probe().Namespaces || p.real(dir) != dir || !p.disk.IsDir(dir) || p.access(dir) != fence.Write || p.named[dir] {
		for _, entry := range p.disk.List(dir) {
			left = append(left, filepath.Join(dir, entry.Name))
		}
		return left
	}
	var writable []string
	for _, rule := range p.Policy.Rules {
		if rule.Access == fence.Write {
			writable = append(writable, rule.Path)
		}
	}
	for _, gitDir := range []string{repo.gitDir, own.gitDir} {
		if filepath.Dir(gitDir) == dir {
			rule := p.ruleFor(gitDir)
			rule.Path = gitDir
			p.add(rule)
		}
	}
	p.add(fence.Rule{Path: dir, Access: fence.Read, Why: "the git folders of other worktrees", Hardening: true})
	return facts.Ask(p.disk, func() (left []string) {
		unlogged := planner{links: links{}}
		for _, entry := range unlogged.disk.List(dir) {
			gitDir := filepath.Join(dir, entry.Name)
			if gitDir == repo.gitDir || gitDir == own.gitDir || fence.WithinAny(unlogged.pointer(filepath.Join(gitDir, "gitdir"), ""), writable) {
				left = append(left, gitDir)
			}
		}
		return left
	})
}

// guardGitDir guards a git folder's settings and hooks, and those of its submodules, which even `git status` obeys.
func (p *planner) guardGitDir(dir, top string) {
	if p.access(dir) != fence.Write && p.access(top) != fence.Write {
		return
	}
	p.guardConfig(filepath.Join(dir, "config"), top, dir)
	p.guardConfig(filepath.Join(dir, "config.worktree"), top, dir)
	p.guardHooks(filepath.Join(dir, "hooks"), dir)
	p.guard(pointerAt(filepath.Join(dir, "commondir")))
	// A push outside the fence would send the objects of any repository that this file names.
	p.guard(sweep.Guard{Path: filepath.Join(dir, "objects/info/alternates"), Why: "it tells git whose objects to borrow", Repo: dir})
	modules := filepath.Join(dir, "modules")
	if !p.disk.Exists(modules) {
		return
	}
	for _, path := range facts.Ask(p.disk, func() []string { return gitDirsIn(modules) }) {
		files := p.worktreeOf(path)
		if dotGit := filepath.Join(files, ".git"); files != "" && p.disk.Exists(dotGit) {
			p.guard(pointerAt(dotGit))
		}
		p.guardGitDir(path, files)
	}
}

// gitDirsIn returns the outermost git folders under dir.
func gitDirsIn(dir string) (found []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || !safefile.Exists(filepath.Join(path, "HEAD")) {
			return nil
		}
		found = append(found, path)
		return fs.SkipDir
	})
	return found
}

// guardConfig guards one of git's settings files, and the files that it points git at.
// gitDir is the git folder that holds it, or "".
func (p *planner) guardConfig(path, top, gitDir string) {
	if p.guarded[path] {
		return // it is guarded already, which also ends a cycle of includes
	}
	if path == os.DevNull {
		return // it stands for "no settings", and every program must be able to write it
	}
	p.guard(sweep.Guard{Path: path, Why: sweep.WhyConfig, Kind: sweep.GitConfig, Repo: gitDir})
	for _, line := range p.readConfig(path) {
		switch {
		case line.IsInclude():
			p.guardConfig(absolute(line.Value, filepath.Dir(path)), top, "")
		case top == "":
		case line.IsHooksPath():
			if dir := absolute(line.Value, top); !fence.Within(dir, "/dev") {
				p.guardHooks(dir, "")
			}
		default:
			p.guardScripts(line, top)
		}
	}
}

func (p *planner) guardScripts(line gitconfig.Line, top string) {
	for _, word := range line.CommandWords() {
		script := absolute(word, top)
		isFile := func() bool {
			info, err := os.Stat(script)
			return err == nil && info.Mode().IsRegular()
		}
		if facts.Ask(p.disk, isFile) {
			p.guard(sweep.Guard{Path: script, Why: "git runs it, by " + line.Name})
		}
	}
}

// guardHooks guards a folder of hooks, and the scripts that hooks are links to.
func (p *planner) guardHooks(dir, gitDir string) {
	p.guard(sweep.Guard{Path: dir, Why: sweep.WhyHooks, Kind: sweep.GitHooks, Repo: gitDir})
	for _, hook := range p.disk.List(dir) {
		if hook.Type == fs.ModeSymlink {
			p.guard(sweep.Guard{Path: filepath.Join(dir, hook.Name), Why: "one of git's hooks is a link to it"})
		}
	}
}
