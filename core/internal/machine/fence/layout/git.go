package layout

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/machine/fence"
)

// A repository is found without running git, which would obey what an agent wrote.
type repository struct {
	top, gitDir, commonDir string
}

// findRepository returns the one that the workdir lies in, and whether its git
// folder is known to belong to it.
func (p *planner) findRepository() (repo repository, proven bool) {
	for dir := p.Workdir; !exists(filepath.Join(dir, ".git")); repo.top = dir {
		if dir = filepath.Dir(dir); dir == "/" || dir == p.hmzHome || dir == p.store { // a home that is a repository is not a scratch folder's
			return repository{}, false
		}
	}
	if repo.top == "" {
		repo.top = p.Workdir
	}
	return p.repositoryAt(repo.top)
}

// repositoryAt believes a .git file or link only if the folder that it names,
// which the writer of that file could not change, names it in return.
func (p *planner) repositoryAt(top string) (repo repository, proven bool) {
	dotGit := filepath.Join(top, ".git")
	repo = repository{top, p.real(dotGit), p.real(dotGit)}
	if repo.gitDir == dotGit && isDir(dotGit) {
		return repo, true
	}
	if named := p.pointer(dotGit, "gitdir: "); named != "" {
		repo.gitDir, repo.commonDir = named, named
	}
	if common := p.pointer(filepath.Join(repo.gitDir, "commondir"), ""); common != "" {
		repo.commonDir = common
		return repo, filepath.Dir(repo.gitDir) == filepath.Join(common, "worktrees") && isDir(filepath.Join(common, "objects")) &&
			p.pointer(filepath.Join(repo.gitDir, "gitdir"), "") == dotGit
	}
	return repo, p.worktreeOf(repo.gitDir) == top
}

// pointer returns the path that one of git's one-line files holds, or "".
func (p *planner) pointer(file, prefix string) string {
	path, ok := strings.CutPrefix(strings.TrimRight(string(readStart(file, 4096)), "\r\n"), prefix)
	if !ok || path == "" {
		return ""
	}
	path = absolute(path, filepath.Dir(file))
	if filepath.Base(path) == ".git" { // which a link in its place must not move
		return filepath.Join(p.real(filepath.Dir(path)), ".git")
	}
	return p.real(path)
}

// worktreeOf returns the files of a submodule's git folder, or "".
func (p *planner) worktreeOf(gitDir string) (top string) {
	for _, s := range readConfig(filepath.Join(gitDir, "config")) {
		if s.name == "core.worktree" {
			top = p.real(absolute(s.value, gitDir))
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
	case inAny(repo.top, []string{p.hmzHome, p.store}) && p.Grant.User != grant.None:
		p.open(repo.top, fence.Read, "the clone or worktree that the workdir lies in")
	case fence.Within(p.home, repo.top), p.access(repo.top) == fence.Hidden:
		return // it is the user's rather than the project's, or git would take the hidden files for deleted
	}
	if access == fence.Write && p.sparesRefs(repo) {
		p.openBesideRefs(repo)
	} else if access != fence.Hidden {
		p.open(repo.commonDir, access, "the git folder of the workdir")
		p.open(repo.gitDir, access, "the git folder of the workdir")
	}
}

// readStart returns the start of a regular file, or nothing. A pipe that an agent
// left in its place must not hold hmz up.
func readStart(path string, limit int64) []byte {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content, _ := io.ReadAll(io.LimitReader(file, limit))
	return content
}
