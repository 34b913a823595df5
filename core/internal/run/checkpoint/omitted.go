package checkpoint

import (
	"context"
	"os"
	"path"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"hmz.local/core/internal/flow/effect"
)

// searchPatience bounds the search of a run's omitted folders, which may hold millions of files.
const searchPatience = 2 * time.Second

// changedOmittedFolders returns the folders that the checkpoint of a run's start left out, that are
// still folders in the tree now, and in which something has changed since. A checkpoint knows nothing
// of their content, so this goes by the ctimes on disk, which no program can set back.
func (s *store) changedOmittedFolders(ctx context.Context, where location, run *span, now *node) (changed []effect.Bytes) {
	// While a run has no end, its record was last written at its start, and by the clock that ctimes come from.
	record, err := os.Stat(recordPath(s.dir, run.epic))
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, searchPatience)
	defer cancel()
	var (
		searches errgroup.Group
		mu       sync.Mutex // guards changed
	)
	searches.SetLimit(readers)
	s.walk(workName, s.at(run.Before.root(), workName), func(name string, was *node) {
		if !was.is(omittedFolder) || inGit(name) || !s.at(now, name).isAnyFolder() {
			return
		}
		searches.Go(func() error {
			if s.changedSince(ctx, where.onDisk(name), record.ModTime()) {
				mu.Lock()
				defer mu.Unlock()
				changed = append(changed, effect.Bytes(name))
			}
			return nil
		})
	})
	_ = searches.Wait() // no search returns an error
	slices.Sort(changed)
	return changed
}

// changedSince reports whether anything at or below the folder top has changed since a time. It reads no
// file, and stops at the first change. It goes level by level, so a search that ctx cuts short has seen the upper ones.
func (s *store) changedSince(ctx context.Context, top string, since time.Time) bool {
	var stat unix.Stat_t
	if unix.Lstat(top, &stat) == nil && isNewer(&stat, since) {
		return true
	}
	for queue := []string{top}; len(queue) > 0 && ctx.Err() == nil; queue = queue[1:] {
		folders, changed := searchFolder(queue[0], since)
		if changed {
			return true
		}
		for _, dir := range folders {
			if !slices.Contains(s.skipped, dir) {
				queue = append(queue, dir)
			}
		}
	}
	return false
}

// searchFolder reports whether an entry of dir has changed since a time. If none has, it returns the folders among them.
func searchFolder(dir string, since time.Time) (folders []string, changed bool) {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, false
	}
	opened := os.NewFile(uintptr(fd), dir)
	defer opened.Close()
	names, _ := opened.Readdirnames(-1) // a part of the list is better than none
	for _, name := range names {
		var stat unix.Stat_t
		if statAt(fd, name, &stat) != nil {
			continue
		}
		if isNewer(&stat, since) {
			return nil, true
		}
		if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			folders = append(folders, path.Join(dir, name))
		}
	}
	return folders, false
}

func isNewer(stat *unix.Stat_t, since time.Time) bool {
	if stat.Ctim.Nsec == 0 { // this file system may count in whole seconds
		since = since.Truncate(time.Second)
	}
	// A file's ctime also moves when another hard link to it is made, as pnpm and uv do for every project.
	if stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Nlink > 1 && stat.Mtim.Nano() < since.UnixNano() {
		return false
	}
	return stat.Ctim.Nano() >= since.UnixNano()
}
