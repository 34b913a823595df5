package backend

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/filelock"
)

// A claim is a file in hmz's home, named after a machine that a run started. The run
// keeps it locked, so an unlocked claim means that the run has died. A host name and a
// process id cannot show that: hosts may share a name, and containers have their own ids.
type claim struct {
	file *os.File
}

// openClaim opens and locks a claim. It fails with [os.ErrNotExist] if there is none, unless flags has os.O_CREATE.
func openClaim(name string, flags int) (*claim, error) {
	home, err := paths.Home()
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(home, "leases")
	if flags&os.O_CREATE != 0 {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	file, err := os.OpenFile(filepath.Join(dir, filepath.Base(name)), os.O_RDWR|flags, 0o600)
	if err != nil {
		return nil, err
	}
	if err := filelock.Try(file, filelock.Exclusive); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &claim{file}, nil
}

func newClaim(name string) (*claim, error) {
	c, err := openClaim(name, os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, fmt.Errorf("cannot note %s as this run's: %w; set HUMANIZE_HOME to a folder where you can write and lock files", name, err)
	}
	return c, nil
}

// end calls remove and releases the claim. If remove fails, the file stays, so that the next run tries again.
func (c *claim) end(ctx context.Context, remove func(context.Context) error) error {
	defer c.file.Close()
	err := remove(ctx)
	if err == nil {
		_ = os.Remove(c.file.Name()) // a leftover file is harmless, since its machine is gone
	}
	return err
}

// removeOrphan removes h if the hmz that made it has certainly ended, and reports whether it did.
func removeOrphan(ctx context.Context, e engine, h allocation) bool {
	if !h.looksOurs() {
		return false
	}
	remove := func(ctx context.Context) error { return e.remove(ctx, h.name) }
	c, err := openClaim(h.name, 0)
	if err == nil {
		return c.end(ctx, remove) == nil
	}
	// A machine without a claim may belong to another host, so it is removed only once it has stopped.
	return errors.Is(err, os.ErrNotExist) && h.ended && h.makerLooksDead() && remove(ctx) == nil
}
