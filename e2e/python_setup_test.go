package e2e

import (
	"path/filepath"
	"strings"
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

// The home is hidden in the fence, and the venv is chosen after hmz has first met the runner.
func TestPythonInAVenvOfTheHome(t *testing.T) {
	t.Parallel()
	p := rig.New(t)
	python := withPython(t, p)
	venv := filepath.Join(p.Home, ".venvs", "hmz")
	makeVenv := func(options ...string) {
		if made := p.Wait(p.Exec(python, append([]string{"-m", "venv", "--without-pip", venv}, options...)...)); made.Code != 0 {
			t.Fatal(made.Stderr)
		}
	}
	p.Write("pydantic/__init__.py", "raise SystemExit('the workspace stood in for a library')")
	p.Write(".hmz/flows/prefix.py", `
import os, sys
from hmz.flows import AgentCollection, EnvCollection, FlowParams, flow

@flow(agents=AgentCollection, envs=EnvCollection, params=FlowParams)
async def prefix(task, *, agents, envs, params, ctx):
    print(sys.prefix, [name for name in os.environ if name.startswith("HMZ_CLIENT")])
`)
	if shown := p.Run("flow", "show", "prefix"); shown.Code != 0 {
		t.Fatalf("flow show: %+v", shown)
	}

	makeVenv()
	p.Setenv("HUMANIZE_PYTHON", venv+"/bin/python")
	refused := p.Run("exec", "-f", "prefix", "task")
	if refused.Code != 2 || !strings.Contains(refused.Stderr, venv+"/bin/python -m pip install") {
		t.Errorf("without pydantic: %+v", refused)
	}

	makeVenv("--system-site-packages")
	if run := p.Run("exec", "-f", "prefix", "task"); run.Code != 0 || run.Stdout != venv+" []\n" {
		t.Errorf("with pydantic: %+v", run)
	}
}
