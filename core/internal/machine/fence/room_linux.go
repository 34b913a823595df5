package fence

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// makeRoom makes a mount point for each folder that the user lacks, and leaves no trace outside the fence.
func makeRoom(policy Policy) error {
	replaced := map[string]bool{}
	for _, rule := range policy.Rules {
		if !rule.Absent || policy.RuleFor(filepath.Dir(rule.Path)).Access == Hidden { // a cover has room
			continue
		}
		if parent := filepath.Dir(rule.Path); !replaced[parent] {
			if err := standIn(parent); err != nil {
				return fmt.Errorf("making room for %s: %w", rule.Path, err)
			}
			replaced[parent] = true
		}
		if err := os.MkdirAll(rule.Path, 0o700); err != nil {
			return fmt.Errorf("making room for %s: %w", rule.Path, err)
		}
	}
	return nil
}

// restore makes a link again in the folder that covers its own. Another fence with the same
// layer may have made it already, or an agent may have put something else there, so it can fail.
func (l Link) restore() {
	dir := filepath.Dir(l.At)
	fd, _, err := locate(dir)
	if absent(err) && os.MkdirAll(dir, 0o755) == nil {
		fd, _, err = locate(dir)
	}
	if err == nil {
		_ = unix.Symlinkat(l.To, fd, filepath.Base(l.At))
		unix.Close(fd)
	}
}
