package machine

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"hmz.local/core/internal/machine/fence"
)

func TestACommandRunsOnlyOncePlannedAllowsIt(t *testing.T) {
	open := &fence.Policy{Rules: []fence.Rule{{Path: "/", Access: fence.Write}}, Online: true}
	for _, policy := range []*fence.Policy{nil, open} {
		for _, refusal := range []error{nil, errors.New("not now")} {
			dir := t.TempDir()
			planned := func() error { return errors.Join(os.WriteFile(filepath.Join(dir, "planned"), nil, 0o600), refusal) }
			command := Command{Argv: []string{"mv", "planned", "ran"}, Dir: dir, Env: []string{"PATH=/usr/bin:/bin"}, Fence: policy, Planned: planned}
			_, err := Run(t.Context(), Local{}, command, io.Discard)
			_, notRun := os.Stat(filepath.Join(dir, "ran"))
			if !errors.Is(err, refusal) || (notRun == nil) != (refusal == nil) {
				t.Errorf("with the fence %v and the refusal %v: got %v, and %v for the file", policy, refusal, err, notRun)
			}
		}
	}
}
