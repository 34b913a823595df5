package layout

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/fence"
)

const (
	gitSettings = "git's settings can name a program"
	gitHooks    = "git's hooks"
	gitPointer  = "it tells git where its settings are"
)

func (p *planner) guardGit(own repository) {
	globals := []string{"~/.gitconfig", Places{}.locate("config/git/config", p.Workdir), "/etc/gitconfig"}
	if path := os.Getenv("GIT_CONFIG_GLOBAL"); path != "" {
		globals = append(globals, path)
	}
	for _, path := range globals {
		p.guardConfig(absolute(path, p.Workdir), own.top)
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
			p.watches = append(p.watches, watch{tree: tree, path: dotGit, gone: dotGit, why: gitPointer, harmless: isDir})
			for _, w := range []watch{
				{path: "config", why: gitSettings, harmless: plainConfig}, {path: "hooks", why: gitHooks, harmless: onlySamples},
				{path: "commondir", why: gitPointer}, {path: "config.worktree", why: gitSettings},
			} {
				w.tree, w.gone, w.path = tree, dotGit, filepath.Join(dotGit, w.path)
				p.watches = append(p.watches, w)
			}
		}
	}
}

func (p *planner) guardRepository(repo, own repository) {
	if dotGit := filepath.Join(repo.top, ".git"); !isDir(p.real(dotGit)) {
		p.guard(dotGit, gitPointer)
	} else {
		p.guard(filepath.Join(dotGit, "commondir"), gitPointer) // and so a .git that is a link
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
			p.guard(gitDir, "the git folder of another worktree")
		default:
			for _, pointer := range []string{dotGit, filepath.Join(gitDir, "gitdir"), filepath.Join(gitDir, "commondir")} {
				if exists(pointer) { // else hmz is making or removing it just now
					p.guard(pointer, gitPointer)
				}
			}
			p.guardConfig(filepath.Join(gitDir, "config.worktree"), filepath.Dir(dotGit))
		}
	}
}

// guardGitDir also guards the submodules, whose settings a plain `git status` obeys.
func (p *planner) guardGitDir(dir, top string) {
	if p.access(dir) != fence.Write && p.access(top) != fence.Write {
		return
	}
	p.guardConfig(filepath.Join(dir, "config"), top)
	p.guardConfig(filepath.Join(dir, "config.worktree"), top)
	p.guardUnless(filepath.Join(dir, "hooks"), gitHooks, onlySamples)
	p.guard(filepath.Join(dir, "commondir"), gitPointer)
	_ = filepath.WalkDir(filepath.Join(dir, "modules"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || !exists(filepath.Join(path, "HEAD")) {
			return nil
		}
		files := p.worktreeOf(path)
		if dotGit := filepath.Join(files, ".git"); files != "" && exists(dotGit) {
			p.guard(dotGit, gitPointer)
		}
		p.guardGitDir(path, files)
		return fs.SkipDir
	})
}

// guardConfig guards one of git's settings files, and the files that it points git at.
func (p *planner) guardConfig(path, top string) {
	if p.guarded[path] {
		return // it includes itself
	}
	p.guardUnless(path, gitSettings, plainConfig)
	for _, s := range readConfig(path) {
		switch {
		case s.value == "":
		case s.name == "include.path" || s.name == "includeif.path":
			p.guardConfig(absolute(s.value, filepath.Dir(path)), top)
		case top == "":
		case s.name == "core.hookspath":
			if dir := absolute(s.value, top); !fence.Within(dir, "/dev") {
				p.guard(dir, gitHooks)
			}
		case slices.Contains(commandSettings, s.name):
			for word := range strings.FieldsSeq(s.value) {
				script := absolute(strings.Trim(word, `!"'`), top)
				if info, err := os.Stat(script); err == nil && info.Mode().IsRegular() {
					p.guard(script, "git runs it, by "+s.name)
				}
			}
		}
	}
}

// commandSettings are those that git runs unasked. A subsection is left out of a name.
var commandSettings = []string{
	"core.fsmonitor", "core.pager", "core.editor", "core.sshcommand", "core.askpass", "credential.helper", "gpg.program",
	"diff.external", "diff.command", "diff.textconv", "merge.driver", "filter.clean", "filter.smudge", "filter.process",
}

func onlySamples(hooks string) bool {
	entries, err := os.ReadDir(hooks)
	return err == nil && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return !strings.HasSuffix(entry.Name(), ".sample") })
}
