package layout

import (
	"io/fs"
	"os"
	"path/filepath"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/gitconfig"
	"hmz.local/core/internal/machine/fence/sweep"
)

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
		if dotGit := filepath.Join(tree, ".git"); tree == own.top {
			continue
		} else if exists(dotGit) {
			other, _ := p.repositoryAt(tree)
			p.guardRepository(other, own)
		} else if p.Git == nil {
			// `git init` may make one, with nothing in it that runs.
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
	if dotGit := filepath.Join(repo.top, ".git"); !isDir(p.real(dotGit)) {
		p.guard(pointerAt(dotGit))
	} else {
		p.guard(pointerAt(filepath.Join(dotGit, "commondir"))) // and so a .git that is a link
		if p.access(repo.top) == fence.Write && p.real(dotGit) == dotGit {
			p.watch(pointerAt(dotGit))
		}
	}
	p.guardGitDir(repo.commonDir, repo.top)

	worktrees, _ := os.ReadDir(filepath.Join(repo.commonDir, "worktrees"))
	for _, entry := range worktrees {
		gitDir := filepath.Join(repo.commonDir, "worktrees", entry.Name())
		dotGit := p.pointer(filepath.Join(gitDir, "gitdir"), "")
		switch {
		case dotGit == "", p.Git != nil && p.Git.Worktree != "" && filepath.Dir(dotGit) == p.real(p.Git.Worktree):
		case gitDir != repo.gitDir && gitDir != own.gitDir && p.access(dotGit) != fence.Write:
			// All of it, or `git worktree prune` would take a hidden one for deleted.
			p.protect(sweep.Guard{Path: gitDir, Why: "the git folder of another worktree"})
		default:
			for _, pointer := range []string{dotGit, filepath.Join(gitDir, "gitdir"), filepath.Join(gitDir, "commondir")} {
				if exists(pointer) { // else hmz is making or removing it just now
					p.guard(pointerAt(pointer))
				}
			}
			p.guardConfig(filepath.Join(gitDir, "config.worktree"), filepath.Dir(dotGit), gitDir)
		}
	}
}

// guardGitDir also guards the submodules, whose settings a plain `git status` obeys.
func (p *planner) guardGitDir(dir, top string) {
	if p.access(dir) != fence.Write && p.access(top) != fence.Write {
		return
	}
	p.guardConfig(filepath.Join(dir, "config"), top, dir)
	p.guardConfig(filepath.Join(dir, "config.worktree"), top, dir)
	p.guardHooks(filepath.Join(dir, "hooks"), dir)
	p.guard(pointerAt(filepath.Join(dir, "commondir")))
	_ = filepath.WalkDir(filepath.Join(dir, "modules"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || !exists(filepath.Join(path, "HEAD")) {
			return nil
		}
		files := p.worktreeOf(path)
		if dotGit := filepath.Join(files, ".git"); files != "" && exists(dotGit) {
			p.guard(pointerAt(dotGit))
		}
		p.guardGitDir(path, files)
		return fs.SkipDir
	})
}

// guardConfig guards one of git's settings files, and the files that it points git at.
// gitDir is the git folder that holds it, or "".
func (p *planner) guardConfig(path, top, gitDir string) {
	if p.guarded[path] {
		return // it includes itself
	}
	p.guard(sweep.Guard{Path: path, Why: sweep.WhyConfig, Kind: sweep.GitConfig, Repo: gitDir})
	for _, line := range gitconfig.Split(string(readStart(path, maxConfig))) {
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
		if info, err := os.Stat(script); err == nil && info.Mode().IsRegular() {
			p.guard(sweep.Guard{Path: script, Why: "git runs it, by " + line.Name})
		}
	}
}

// guardHooks also guards the scripts that hooks are links to.
func (p *planner) guardHooks(dir, gitDir string) {
	p.guard(sweep.Guard{Path: dir, Why: sweep.WhyHooks, Kind: sweep.GitHooks, Repo: gitDir})
	hooks, _ := os.ReadDir(dir)
	for _, hook := range hooks {
		if hook.Type() == fs.ModeSymlink {
			p.guard(sweep.Guard{Path: filepath.Join(dir, hook.Name()), Why: "one of git's hooks is a link to it"})
		}
	}
}
