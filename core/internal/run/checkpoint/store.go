package checkpoint

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/filelock"
	"hmz.local/core/internal/machine/fence"
)

const latestSuffix = ".latest"

// Dir returns the folder of all checkpoints, which may not exist.
func Dir() (string, error) {
	home, err := paths.Home()
	return filepath.Join(home, "checkpoints"), err
}

// A store is the folder of checkpoints, held for one workspace: until it is closed, hmz gc
// frees nothing, and no other hmz takes a checkpoint of that workspace or undoes a run there.
type store struct {
	*forest
	folder     *os.File
	latestFile *os.File
	latest     latest
	skipped    []string // hmz's own folders, which a workspace may hold
}

// latest is what the store knows of a workspace. To lose it costs only time.
type latest struct {
	Snapshot *snapshot `json:"snapshot"` // whose stamps spare the next scan from reading the files
	Open     []string  `json:"open"`     // the folders of the epics that have a start and no end
}

func openStore(ctx context.Context, workspace string) (_ *store, err error) {
	dir, err := Dir()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s := &store{forest: &forest{dir: dir}}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	machine, _ := paths.Machine() // without it there is nothing to skip
	s.skipped = []string{fence.Resolved(filepath.Dir(dir)), fence.Resolved(dir), fence.Resolved(machine), "/proc", "/sys", "/dev"}
	if s.folder, err = os.Open(dir); err != nil {
		return nil, err
	}
	if err := lock(ctx, s.folder, syscall.LOCK_SH); err != nil {
		return nil, err
	}
	digest := sha256.Sum256([]byte(workspace))
	s.latestFile, err = os.OpenFile(filepath.Join(dir, fmt.Sprintf("%x%s", digest[:8], latestSuffix)), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := lock(ctx, s.latestFile, syscall.LOCK_EX); err != nil {
		return nil, err
	}
	text, _ := io.ReadAll(s.latestFile)
	if json.Unmarshal(text, &s.latest) != nil || !s.hasPacksOf(s.latest.Snapshot) {
		s.latest.Snapshot = nil
	}
	return s, nil
}

func lock(ctx context.Context, file *os.File, how int) error {
	for {
		if err := filelock.Try(file, filelock.Mode(how)); !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(5 * time.Millisecond):
		return nil
	}
}

func (s *store) hasPacksOf(kept *snapshot) bool {
	return kept != nil && !slices.ContainsFunc(kept.Packs, func(id packID) bool {
		_, err := os.Stat(id.in(s.dir))
		return err != nil
	})
}

func (s *store) close() {
	s.latestFile.Close()
	s.folder.Close()
}

// remember writes latest in place, since the lock is on that file. A torn one is not JSON.
func (s *store) remember() {
	text, _ := json.Marshal(s.latest) // it has nothing that cannot be
	_, _ = s.latestFile.WriteAt(text, 0)
	_ = s.latestFile.Truncate(int64(len(text)))
}

// take saves the site as it is now, less the files named skipName. It keeps the paths of the wanted trees at any size.
func (s *store) take(ctx context.Context, where site, skipName string, wanted ...*node) (*snapshot, *node, error) {
	var former *node
	if s.latest.Snapshot != nil {
		former = s.latest.Snapshot.root()
	}
	scanning := &scanner{forest: &forest{dir: s.dir}, ctx: ctx, skipped: append([]string{string(where.GitDir)}, s.skipped...), skipName: skipName}
	root, release, err := scanning.scan(where, former, wanted)
	defer release()
	if err != nil {
		return nil, nil, err
	}
	taken, err := scanning.save(ctx, root)
	if scanning.fault != nil && former != nil { // the last checkpoint is damaged, so lean on none
		s.latest.Snapshot = nil
		return s.take(ctx, where, skipName, wanted...)
	}
	if err != nil {
		return nil, nil, err
	}
	s.latest.Snapshot = taken
	s.remember()
	return taken, root, nil
}
