package environment

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// RepairWorktrees links those of the worktrees at roots that belong to e's repository
// with it again, after either has moved on this machine. `git worktree repair` would
// do that too, but it also writes wherever the git folder's other records point, and
// an agent may have changed those.
func (e *Environment) RepairWorktrees(ctx context.Context, roots []string) error {
	if len(roots) == 0 {
		return nil
	}
	r, err := e.audited(ctx)
	if isPlain(err) {
		return nil
	}
	if err != nil {
		return err
	}
	common, err := os.OpenRoot(r.commonDir)
	if err != nil {
		return err
	}
	defer common.Close()
	for _, root := range roots {
		if err := relink(common, root); err != nil && !errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("cannot repair the worktree %s: %w; run `git worktree repair` in %s", root, err, e.Dir)
		}
	}
	return nil
}

// relink rewrites the two files by which a worktree and its git folder name each other.
func relink(common *os.Root, root string) error {
	worktree, err := os.OpenRoot(root)
	if err != nil {
		return err
	}
	defer worktree.Close()
	pointer, err := worktree.ReadFile(".git")
	if err != nil {
		return err
	}
	record := filepath.Join("worktrees", filepath.Base(strings.TrimSpace(string(pointer))))
	recorded, err := common.ReadFile(filepath.Join(record, "gitdir"))
	if err != nil {
		return err
	}
	if filepath.Base(filepath.Dir(string(recorded))) != filepath.Base(root) {
		return nil // it is a worktree of another repository
	}
	if err := worktree.WriteFile(".git", []byte("gitdir: "+filepath.Join(common.Name(), record)+"\n"), 0o666); err != nil {
		return err
	}
	return common.WriteFile(filepath.Join(record, "gitdir"), []byte(filepath.Join(root, ".git")+"\n"), 0o666)
}
