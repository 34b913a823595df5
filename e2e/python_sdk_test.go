package e2e

import (
	"path/filepath"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
)

// runPythonProgram runs a program that imports hmz, as its user would.
func runPythonProgram(t *testing.T, p *rig.Project, text string) {
	t.Helper()
	python := withPython(t, p)
	library := sandbox.TempDir(t)
	if written := p.Wait(p.Exec(filepath.Join(rig.Bin(), "hmz-runner-python"), "client", library)); written.Code != 0 {
		t.Fatal(written.Stderr)
	}
	p.Setenv("PYTHONPATH", library)
	p.Write("program.py", text)
	if run := p.Wait(p.Exec(python, "program.py")); run.Code != 0 {
		t.Error(run.Stderr)
	}
}

func TestPythonSDK(t *testing.T) {
	t.Parallel()
	p := rig.New(t)
	p.Write(".hmz/flows/echo.star", `
def main(ctx):
    said = ctx.agents.worker.turn(ctx.task).text
    return [said, ctx.params.share, ctx.params.tags]

flow(main, agents = {"worker": agent()}, params = {"share": param.float(1.0), "tags": param.list([])})
`)
	p.Write("hang.yaml", "- sleep: 600\n")
	runPythonProgram(t, p, `
from datetime import timedelta
from pathlib import Path
import hmz
from hmz.sdk import Hmz, Refused, RunError

def error_of(call):
    try:
        call()
    except Exception as error:
        return error

assert hmz.home() == Path.home() / ".hmz" and hmz.machine().is_dir()
with hmz.working_in("/elsewhere"):
    assert hmz.here() == Path("/elsewhere/.hmz")
assert hmz.here() == Path.cwd() / ".hmz"

here = Hmz()
params = {"share": 2.125, "tags": ["a,b=c", "d"]}
run = here.run("echo", "--not an option", agents="scripted", params=params, budget={"duration": timedelta(hours=1)})
kinds = [event["kind"] for event in run]
assert "result" in kinds and kinds[-1] == "ended" and run.epic, kinds
assert run.run() == ["--not an option", 2.125, ["a,b=c", "d"]], run.ended

refused = error_of(here.run("echo", "task", agents="scripted", params={"shape": 1}).run)
assert isinstance(refused, Refused) and "shape" in str(refused), refused
assert isinstance(error_of(lambda: here.run("echo", params={"tags": "a,share=2"})), ValueError)

with here.run("echo", "task", agents={"worker": "scripted/hang.yaml"}) as run:
    next(event for event in run if event["kind"] == "begins")
stopped = error_of(run.run)
assert isinstance(stopped, RunError) and (stopped.status, stopped.ended["how"]) == (143, "stopped"), stopped

Path("hang.yaml").write_text("- say: awake\n")
assert here.run(resume=run.epic).run()[0] == "awake"
`)
}
