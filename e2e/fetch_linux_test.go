package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// git has a session of its own, so no signal to hmz's terminal reaches it.
func TestNoGitOutlivesAFetch(t *testing.T) {
	t.Parallel()
	source := t.TempDir()
	for _, args := range [][]string{
		{"flowverse", "add", source, "slow"}, {"flow", "show", "git+file://" + source}, {"flow", "check", "git+file://" + source},
	} {
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
			t.Run(args[1]+" "+signal.String(), func(t *testing.T) {
				t.Parallel()
				p, bin := newProject(t), t.TempDir()
				must(t, os.WriteFile(filepath.Join(bin, "git"), []byte("#!/bin/sh\nexec sleep 60\n"), 0o755))
				p.Setenv("PATH", bin+":"+p.Getenv("PATH"))
				hmz := p.Command(args...)
				must(t, hmz.Start())
				var tree []process
				waitUntil(t, "git runs", func() bool {
					tree = family(hmz.Process.Pid)
					return len(tree) > 1 && strings.Contains(tree[1].args, "sleep")
				})
				if code := stopWith(t, hmz, signal); code != 128+int(signal) {
					t.Errorf("exit code %d", code)
				}
				if left := survivors(tree); len(left) > 0 {
					t.Errorf("these outlived hmz: %v", left)
				}
			})
		}
	}
}
