package checkpoint

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/machine/fence"
)

// The top of a tree has these two children.
const (
	workName = "work" // the workspace
	gitName  = "git"  // the site's GitDir, if it has one
)

// A site is the folders that a run's checkpoints cover. It is found once, before the
// run can write: later an agent may have pointed .git somewhere else.
type site struct {
	Workspace effect.Bytes `json:"workspace"`
	// GitDir is the repository's folder, unless that is the workspace's own .git.
	GitDir effect.Bytes `json:"git_dir,omitempty"`
	// Worktree is "worktrees/NAME" in a linked worktree: where its HEAD and index are in GitDir.
	Worktree effect.Bytes `json:"worktree,omitempty"`
	// Prefix is the workspace's path in its repository.
	Prefix effect.Bytes `json:"prefix,omitempty"`
}

func findSite(workspace string) site {
	where := site{Workspace: effect.Bytes(workspace)}
	for top := workspace; ; top = filepath.Dir(top) {
		if own := gitDirOf(top); own != "" {
			common := own
			if named := strings.TrimSpace(readSmall(filepath.Join(own, "commondir"))); named != "" {
				common = resolve(own, named)
			}
			isWorktree := filepath.Dir(own) == filepath.Join(common, "worktrees")
			if own == filepath.Join(workspace, ".git") || own != common && !isWorktree || fence.Within(workspace, common) {
				return where
			}
			where.GitDir = effect.Bytes(common)
			where.Worktree = effect.Bytes(strings.TrimPrefix(own[len(common):], "/"))
			where.Prefix = effect.Bytes(strings.TrimPrefix(workspace[len(top):], "/"))
			return where
		}
		if top == "/" {
			return where
		}
	}
}

// gitDirOf returns the git folder that dir's .git is or names, or "".
func gitDirOf(dir string) string {
	git := resolve(dir, ".git")
	if named, found := strings.CutPrefix(readSmall(git), "gitdir: "); found {
		git = resolve(dir, strings.TrimSpace(named))
	}
	if readSmall(filepath.Join(git, "HEAD")) == "" {
		return ""
	}
	return git
}

func resolve(dir, name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	return fence.Resolved(name)
}

// top returns the top of the repository's working tree.
func (s site) top() string {
	return filepath.Clean(strings.TrimSuffix(string(s.Workspace), string(s.Prefix)))
}

// repository returns the path of the site's git folder in its trees.
func (s site) repository() string {
	if s.GitDir != "" {
		return gitName
	}
	return workName + "/.git"
}

// shown returns a path of the site's trees as a person would name it in the workspace.
func (s site) shown(name string) string {
	if inGit, found := strings.CutPrefix(name+"/", gitName+"/"); found {
		return filepath.Join(string(s.GitDir), inGit)
	}
	return filepath.Clean("." + strings.TrimPrefix(name, workName))
}

// readSmall returns the start of a regular file, and "" for anything else.
func readSmall(name string) string {
	opened, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer opened.Close()
	if info, err := opened.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, _ := io.ReadAll(io.LimitReader(opened, smallFile))
	return string(text)
}

// named is shown, with a slash behind a folder.
func (s site) named(name string, n *node) string {
	if n.isAnyFolder() {
		return s.shown(name) + "/"
	}
	return s.shown(name)
}

// movedTo returns the site of a workspace that may have been renamed since.
func (s site) movedTo(workspace string) site {
	if string(s.Workspace) == workspace {
		return s
	}
	s.Workspace = effect.Bytes(workspace)
	if now := findSite(workspace); s.GitDir != "" && now.GitDir != "" && now.Worktree == s.Worktree {
		s.GitDir = now.GitDir
	}
	return s
}

// onDisk returns where a path of the site's trees is.
func (s site) onDisk(name string) string {
	if shown := s.shown(name); filepath.IsAbs(shown) {
		return shown
	}
	return filepath.Join(string(s.Workspace), s.shown(name))
}
