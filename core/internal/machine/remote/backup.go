package remote

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/link"
)

// worthKeeping is a store, less the folders of checks and of CLIs.
var worthKeeping = bundle.Choice{Names: []string{"."}, Skip: []string{"verify", "homes"}}

// Keep copies here what has changed in a container's store, so that another
// container can take its place. It never waits for a machine.
func (m *Machine) Keep(ctx context.Context) (err error) {
	m.keeping.Lock()
	defer m.keeping.Unlock()
	c := m.current.Load()
	if c == nil || !c.leased.Contained {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	for range 3 { // another branch may be changing a file
		if err = machine.SyncFolders(ctx, c.Machine(ctx), c.Facts.Store, machine.Local{}, m.plan.Backup, worthKeeping, machine.Mirror); err == nil {
			return nil
		}
	}
	return fmt.Errorf("cannot bring the work in %s back to %s: %w", c.leased.Name, m.plan.Backup, err)
}

func (m *Machine) restock(ctx context.Context, link *link.Link) error {
	return machine.SyncFolders(ctx, machine.Local{}, m.plan.Backup, link.Machine(ctx), link.Facts.Store, worthKeeping, machine.Update)
}

// Contained reports whether all that was made on the machine goes with it, which is so if it has a backup.
func (m *Machine) Contained() bool {
	_, err := os.Stat(m.plan.Backup)
	return err == nil
}

// Worktrees returns the folder of the backup that has some, or "".
func (m *Machine) Worktrees() string {
	if found, _ := fs.Glob(os.DirFS(m.plan.Backup), "*/worktrees/*/.git"); len(found) > 0 {
		return filepath.Join(m.plan.Backup, path.Dir(path.Dir(found[0])))
	}
	return ""
}

// Forget deletes the backup.
func (m *Machine) Forget() error {
	m.keeping.Lock()
	defer m.keeping.Unlock()
	return os.RemoveAll(m.plan.Backup)
}
