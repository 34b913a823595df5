package paths

import (
	"fmt"
	"syscall"
)

// Identity returns a text that stays the same when the folder is renamed or moved
// within its file system, or "" if the file system has none.
func Identity(dir string) string {
	var stat syscall.Stat_t
	if err := syscall.Stat(dir, &stat); err != nil || stat.Birthtimespec.Sec <= 0 {
		return ""
	}
	return fmt.Sprintf("%d@%d.%09d", stat.Ino, stat.Birthtimespec.Sec, stat.Birthtimespec.Nsec)
}
