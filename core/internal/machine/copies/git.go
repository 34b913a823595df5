package copies

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/gitconfig"
)

// Git describes the repository that a copy's source lies in. It is zero if there is none.
type Git struct {
	// CommonDir is the git folder that a worktree shares with its source. It is "" for a clone.
	CommonDir string
	// SparesRefs is as in [Record].
	SparesRefs bool
	// HooksPath is the setting core.hooksPath, or "".
	HooksPath string
	// Includes are the settings files that git includes for the source because of its path, by includeIf.
	Includes []string
	// Repositories are the submodules that have been given a git folder among their files.
	Repositories []string
}

// MainDir returns the folder that git sees as the main worktree, inside a worktree's fence. The copy
// covers the real main worktree, so the shared git folder is shown in this one.
func (r *Record) MainDir() string { return filepath.Join(r.Side, "main") }

// GitFile returns the .git file that a fence shows in place of the worktree's own.
func (r *Record) GitFile() string { return filepath.Join(r.Side, "gitfile") }

// GitSettings returns the file of settings for the git folders that match [Record.GitDirs].
func (r *Record) GitSettings() string { return filepath.Join(r.Side, "gitconfig") }

// prepareGit makes what git needs to treat the copy as it treats the source.
func (r *Record) prepareGit(ctx context.Context, git Git, into *os.Root) error {
	r.Repositories = git.Repositories
	r.SparesRefs = git.SparesRefs
	gitDir := git.CommonDir
	var settings string
	var err error
	switch {
	case !r.Mounted && git.CommonDir == "":
		gitDir = filepath.Join(r.Root, ".git")
		settings = includes(git.Includes, gitDir) + r.ownHooks(git.HooksPath)
		err = newRelocator(into, r.Root, r.Original).all(ctx, []string{".git/hooks"})
	case !r.Mounted:
		settings, err = r.relocateHooks(ctx, git, into)
	case git.CommonDir != "" && fence.Within(git.CommonDir, r.Original):
		gitDir = filepath.Join(r.MainDir(), ".git")
		settings = includes(git.Includes, gitDir) + sharedHooks(git, gitDir)
		err = r.prepareMain(into)
	}
	if settings == "" || err != nil {
		return err
	}
	r.GitDirs = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(gitDir)
	if git.CommonDir != "" {
		r.GitDirs += "/worktrees/"
	}
	return os.WriteFile(r.GitSettings(), []byte(settings), 0o600)
}

func (r *Record) prepareMain(into *os.Root) error {
	pointer, err := into.ReadFile(".git")
	if err != nil {
		return err
	}
	name := filepath.Base(strings.TrimRight(string(pointer), "\r\n"))
	err = os.WriteFile(r.GitFile(), []byte("gitdir: "+filepath.Join(r.MainDir(), ".git", "worktrees", name)+"\n"), 0o644)
	if err != nil {
		return err
	}
	return r.linkFiles(into)
}

// linkFiles fills [Record.MainDir] with links to the copy's files, which a hook
// or a setting may name from the git folder, as in ../../scripts/pre-commit.
func (r *Record) linkFiles(into *os.Root) error {
	if err := os.MkdirAll(filepath.Join(r.MainDir(), ".git"), 0o700); err != nil {
		return err
	}
	var err error
	for _, entry := range entries(into, ".") {
		if entry.Name() != ".git" {
			err = errors.Join(err, os.Symlink(filepath.Join(r.Root, entry.Name()), filepath.Join(r.MainDir(), entry.Name())))
		}
	}
	return err
}

// relocateHooks gives a worktree that is not mounted hooks of its own, since
// the shared ones may name files of the original, which its fence hides.
func (r *Record) relocateHooks(ctx context.Context, git Git, into *os.Root) (settings string, err error) {
	hooks := filepath.Join(git.CommonDir, "hooks")
	if git.HooksPath != "" && git.HooksPath != hooks {
		return r.ownHooks(git.HooksPath), nil
	}
	if !r.nameOriginal(hooks) {
		return "", nil
	}
	if err := r.linkFiles(into); err != nil {
		return "", err
	}
	shared, err := os.OpenRoot(git.CommonDir)
	if err != nil {
		return "", err
	}
	defer shared.Close()
	own, err := os.OpenRoot(filepath.Join(r.MainDir(), ".git"))
	if err != nil {
		return "", err
	}
	defer own.Close()
	c := newCopier(ctx, shared, own)
	if err := errors.Join(c.copy("hooks"), c.wait()); err != nil {
		return "", err
	}
	return hooksSetting(filepath.Join(own.Name(), "hooks")), newRelocator(own, r.Root, r.Original).all(ctx, []string{"hooks"})
}

// nameOriginal reports whether any of the hooks is a link, or holds the original's path.
func (r *Record) nameOriginal(hooks string) bool {
	all, _ := os.ReadDir(hooks) // a repository may have no hooks folder
	for _, entry := range all {
		if entry.Type()&fs.ModeSymlink != 0 {
			return true
		}
		if entry.Type().IsRegular() && !strings.HasSuffix(entry.Name(), ".sample") {
			if script, _ := os.ReadFile(filepath.Join(hooks, entry.Name())); strings.Contains(string(script), r.Original) {
				return true
			}
		}
	}
	return false
}

// ownHooks returns a setting that points core.hooksPath into the copy, if it was an absolute path in the original.
func (r *Record) ownHooks(path string) string {
	if !fence.Within(path, r.Original) {
		return ""
	}
	return hooksSetting(Move(path, r.Original, r.Root))
}

// sharedHooks returns a setting that points core.hooksPath to where the shared git folder is shown, if
// it was an absolute path in that folder.
func sharedHooks(git Git, shownAt string) string {
	if !fence.Within(git.HooksPath, git.CommonDir) {
		return ""
	}
	return hooksSetting(Move(git.HooksPath, git.CommonDir, shownAt))
}

func hooksSetting(dir string) string { return "[core]\n\thooksPath = " + gitconfig.Quote(dir) + "\n" }

// includes returns settings that include files. They include the repository's own settings last, so
// that those still win.
func includes(files []string, gitDir string) string {
	if len(files) == 0 {
		return ""
	}
	lines := []string{"[include]\n"}
	for _, file := range append(slices.Clip(files), filepath.Join(gitDir, "config")) {
		lines = append(lines, "\tpath = "+gitconfig.Quote(file)+"\n")
	}
	return strings.Join(lines, "")
}
