package checkpoint

import (
	"cmp"
	"os"
	"path/filepath"
	"syscall"
)

// WatchRepository notes the workspace's git repository. The function that it returns must be called once, and gives the
// repository's folder if that has been deleted or replaced since, or else "". It needs no checkpoint, and runs no git.
func WatchRepository(workspace string) (destroyed func() string) {
	dir := cmp.Or(string(findLocation(workspace).GitDir), filepath.Join(workspace, ".git"))
	// git never removes refs. While that folder is open, no new one can get its inode.
	refs, err := os.OpenFile(filepath.Join(dir, "refs"), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return func() string { return "" }
	}
	return func() string {
		defer refs.Close()
		if _, err := os.Stat(workspace); err != nil {
			return "" // it may have moved, with all its files
		}
		was, wasErr := refs.Stat()
		now, nowErr := os.Stat(refs.Name())
		_, headErr := os.Lstat(filepath.Join(dir, "HEAD"))
		_, objectsErr := os.Stat(filepath.Join(dir, "objects"))
		if cmp.Or(wasErr, nowErr, headErr, objectsErr) == nil && os.SameFile(was, now) {
			return ""
		}
		return dir
	}
}
