package paths

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Identity returns a text that stays the same when the folder is renamed or moved
// within its file system, or "" if the file system has none. It holds the time of
// birth, because a new folder often gets the inode of one that was just deleted.
func Identity(dir string) string {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, dir, 0, unix.STATX_INO|unix.STATX_BTIME, &stat)
	if err != nil || stat.Mask&unix.STATX_BTIME == 0 || stat.Btime.Sec == 0 {
		return ""
	}
	return fmt.Sprintf("%d@%d.%09d", stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
}
