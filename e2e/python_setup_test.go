package e2e

import (
	"path/filepath"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
)

// withPython makes sure that the project's PATH leads to a real Python 3.12 with pydantic, and returns its path.
func withPython(t *testing.T, p *rig.Project) string {
	t.Helper()
	python := sandbox.Program(t, "python")
	p.Setenv("PATH", p.Getenv("PATH")+":"+filepath.Dir(python))
	return python
}
