// Package watch tells which files have changed since the last look, without reading them.
//
// It rests on what stat says of each file, as git does. The kernel's events only save time, since
// there is none for a write through a mapping, or through a hard link in another folder.
package watch

import (
	"errors"
	"hash/maphash"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// A Stamp is a digest of what stat says of a file. It changes whenever the file does, since no process can
// set a ctime. That holds only for a file that [IsSettled], on a file system that [IsLocal].
type Stamp uint64

var seed = maphash.MakeSeed()

// StampOf returns the stamp of a file or a folder.
func StampOf(stat *unix.Stat_t) Stamp {
	return Stamp(maphash.Comparable(seed, [4]int64{int64(identityOf(stat)), stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()}))
}

// identityOf covers which file this is, and who may read it.
func identityOf(stat *unix.Stat_t) Stamp {
	//nolint:unconvert // the types differ between systems
	return Stamp(maphash.Comparable(seed, [4]uint64{uint64(stat.Dev), stat.Ino, uint64(stat.Mode), uint64(stat.Uid)<<32 | uint64(stat.Gid)}))
}

// IsSettled reports whether a file last changed so long before a moment that any change after
// that moment gets another ctime. The kernel's clock for files ticks at least every 10 ms.
func IsSettled(stat *unix.Stat_t, moment time.Time) bool {
	tick := 20 * time.Millisecond
	if stat.Ctim.Nsec == 0 { // a file system that counts whole seconds
		tick += 2 * time.Second
	}
	return stat.Ctim.Nano() < moment.Add(-tick).UnixNano()
}

// Files are the stamps of a few files that need not exist, by path. Links are followed, and nothing is read.
// Of a folder only the identity counts, and not its entries.
type Files map[string]Stamp

const (
	absent Stamp = iota
	unsure       // it equals no later stamp
)

// StampFiles returns the stamps that files had at a moment in the past.
func StampFiles(moment time.Time, paths ...string) Files {
	files := make(Files, len(paths))
	for _, path := range paths {
		var stat unix.Stat_t
		stamp := stampPath(path, &stat)
		isFolder := stat.Mode&unix.S_IFMT == unix.S_IFDIR
		// A missing file may have been removed since the moment, which its folder's ctime would show.
		hasTime := stamp != absent || unix.Stat(filepath.Dir(path), &stat) == nil
		if hasTime && !isFolder && !IsSettled(&stat, moment) {
			stamp = unsure
		}
		files[path] = stamp
	}
	return files
}

// HaveChanged reports whether any of the files may have changed.
func (f Files) HaveChanged() bool {
	var stat unix.Stat_t
	for path, stamp := range f {
		if stamp == unsure || stampPath(path, &stat) != stamp {
			return true
		}
	}
	return false
}

func stampPath(path string, stat *unix.Stat_t) Stamp {
	err := unix.Stat(path, stat)
	switch {
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.EACCES):
		return absent
	case err != nil:
		return unsure
	case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
		return identityOf(stat)
	case stat.Mode&unix.S_IFMT != unix.S_IFREG:
		return absent // such as /dev/null, whose times mean nothing
	}
	return StampOf(stat)
}
