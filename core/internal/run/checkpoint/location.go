package checkpoint

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"errors"
	"fmt"
	"io/fs"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/machine/fence"
)

// The top of a tree has these two children.
const (
	workName = "work" // the workspace
	gitName  = "git"  // the location's GitDir, if it has one
)

// A location is the folders that a run's checkpoints cover. It is found once, before the
// run can write: later an agent may have pointed .git somewhere else.
type location struct {
	Workspace effect.Bytes `json:"workspace"`
	// GitDir is the repository's folder, unless that is the workspace's own .git.
	GitDir effect.Bytes `json:"git_dir,omitempty"`
	// Worktree is "worktrees/NAME" in a linked worktree: where its HEAD and index are in GitDir.
	Worktree effect.Bytes `json:"worktree,omitempty"`
	// Prefix is the workspace's path in its repository.
	Prefix effect.Bytes `json:"prefix,omitempty"`
	// IsCopy says that Workspace lies in the copy of a run on a branch.
	IsCopy bool `json:"is_copy,omitempty"`
}

func findLocation(workspace string) location {
	where := location{Workspace: effect.Bytes(workspace)}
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
func (s location) top() string {
	return filepath.Clean(strings.TrimSuffix(string(s.Workspace), string(s.Prefix)))
}

// repository returns the path of the location's git folder in its trees.
func (s location) repository() string {
	if s.GitDir != "" {
		return gitName
	}
	return workName + "/.git"
}

// shown returns a path of the location's trees as a person would name it in the workspace.
func (s location) shown(name string) string {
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

// named is [location.shown] with a slash at the end if n is a folder.
func (s location) named(name string, n *node) string {
	if n.isAnyFolder() {
		return s.shown(name) + "/"
	}
	return s.shown(name)
}

// movedTo returns the location of a workspace that may have been renamed since.
func (s location) movedTo(workspace string) location {
	if string(s.Workspace) == workspace || s.IsCopy {
		return s
	}
	s.Workspace = effect.Bytes(workspace)
	if now := findLocation(workspace); s.GitDir != "" && now.GitDir != "" && now.Worktree == s.Worktree {
		s.GitDir = now.GitDir
	}
	return s
}

// onDisk returns where a path of the location's trees is.
func (s location) onDisk(name string) string {
	if shown := s.shown(name); filepath.IsAbs(shown) {
		return shown
	}
	return filepath.Join(string(s.Workspace), s.shown(name))
}

// A diskPath is a path on disk, below a folder that no link can lead out of.
type diskPath struct {
	root *os.Root
	name string // "." is the root
	// unlock lets open make the file readable for a moment. It is set for a file that the run's start could read.
	unlock bool
}

// openRoot refuses a folder that has been replaced by a link, or lies behind one.
func openRoot(dir string) (diskPath, error) {
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return diskPath{}, err
	}
	if resolved != dir {
		return diskPath{}, fmt.Errorf("%s now leads to %s, by a link that hmz does not follow: %w", dir, resolved, fs.ErrNotExist)
	}
	root, err := os.OpenRoot(dir)
	return diskPath{root: root, name: "."}, err
}

func (p diskPath) child(name string) diskPath {
	if p.name != "." {
		name = p.name + "/" + name
	}
	return diskPath{root: p.root, name: name}
}

func (p diskPath) String() string { return filepath.Join(p.root.Name(), p.name) }

// open opens a file or a folder, and waits for no pipe.
func (p diskPath) open() (*os.File, error) {
	const flags = os.O_RDONLY | syscall.O_NONBLOCK | syscall.O_NOFOLLOW
	opened, err := p.root.OpenFile(p.name, flags, 0)
	if !p.unlock || !errors.Is(err, fs.ErrPermission) {
		return opened, err
	}
	info, err := p.root.Lstat(p.name)
	if err != nil {
		return nil, err
	}
	if err := p.root.Chmod(p.name, info.Mode()|0o400); err != nil {
		return nil, err
	}
	defer p.root.Chmod(p.name, info.Mode()) //nolint:errcheck // the same call has just succeeded
	return p.root.OpenFile(p.name, flags, 0)
}

// A nearbyFolder keeps open the folder of the last path that it was given.
type nearbyFolder struct {
	at   diskPath
	root *os.Root // nil if that folder could not be opened
}

// shorten returns the same path as a name in its own folder. That is valid until the next call.
func (near *nearbyFolder) shorten(p diskPath) diskPath {
	if at := (diskPath{root: p.root, name: filepath.Dir(p.name)}); at != near.at {
		near.close()
		near.at = at
		// The final dot makes the system refuse anything but a folder. A pipe in its place would keep it waiting.
		near.root, _ = p.root.OpenRoot(at.name + "/.") // then opening the path fails too
	}
	if near.root == nil {
		return p
	}
	return diskPath{root: near.root, name: filepath.Base(p.name), unlock: p.unlock}
}

func (near *nearbyFolder) close() {
	if near.root != nil {
		near.root.Close()
	}
}

// read returns up to size bytes, and nothing of a file that cannot be read.
func (p diskPath) read(size int64) []byte {
	opened, err := p.open()
	if err != nil {
		return nil
	}
	defer opened.Close()
	data, _ := io.ReadAll(io.LimitReader(opened, size))
	return data
}

// fileMode turns the permission bits of stat(2) into Go's.
func fileMode(perm uint32) fs.FileMode {
	mode := fs.FileMode(perm) & fs.ModePerm
	for bit, flag := range [...]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if perm&(0o1000<<bit) != 0 {
			mode |= flag
		}
	}
	return mode
}
