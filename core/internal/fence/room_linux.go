package fence

import (
	"fmt"
	"os"
	"path/filepath"
)

// makeRoom makes a mount point for each folder that the user lacks, and leaves no trace outside the fence.
func makeRoom(rules []Rule) error {
	replaced := map[string]bool{}
	for _, rule := range rules {
		if !rule.Absent {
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
