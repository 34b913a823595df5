package machine

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"hmz.local/core/internal/machine/fence"
)

// Other runs remove their scratch folders and worktrees at any moment.
func TestFenceComesUpWhileWhatItHardensVanishes(t *testing.T) {
	needNamespaces(t)
	s := newSite(t)
	rules := slices.Clip(s.Fence.Rules)
	for round := range 3 {
		var going []string
		s.Fence.Rules = rules
		for n := range 100 {
			dir := filepath.Join(s.Dir, fmt.Sprintf("%d-%03d", round, n))
			must(t, os.MkdirAll(dir+"/hidden", 0o700))
			going, s.Fence.Rules = append(going, dir), append(s.Fence.Rules, fence.Rule{Path: dir + "/hidden", Access: fence.Hidden, Hardening: true})
		}
		var removing sync.WaitGroup
		removing.Go(func() {
			for _, dir := range going {
				os.RemoveAll(dir)
				time.Sleep(100 * time.Microsecond)
			}
		})
		if shown := s.run(t, "cat private/secret 2>/dev/null; echo up"); shown != "up\n" {
			t.Errorf("got %q", shown)
		}
		removing.Wait()
	}
}
