package e2e

import (
	"testing"

	"hmz.local/e2e/internal/rig"
)

const lendingFlow = `
def lend(ctx):
    other, copy = ctx.workspace.scratch(), ctx.workspace.clone()
    for place in (ctx.workspace.clone(), ctx.workspace.scratch(), ctx.workspace.subdir("part")):
        call("./mark.py", ctx.workspace.workdir + "\n" + other.workdir, workspace = place, envs = {"out": ctx.envs.data, "copy": copy})
        print(place.exists("here"), ctx.envs.data.exists("lent"), copy.exists("lent"), ctx.workspace.exists("astray"), other.exists("astray"))

flow(lend, envs = {"data": env()}, task = "none")
`

const markingFlow = `
import contextlib, pathlib
from hmz.flows import AgentCollection, Env, EnvCollection, FlowParams, flow

class Envs(EnvCollection):
    out: Env
    copy: Env

@flow(agents=AgentCollection, envs=Envs, params=FlowParams)
async def mark(task, *, agents, envs, params, ctx):
    for path in ["here", *(f"{envs[role].workdir}/lent" for role in ("out", "copy")), *(f"{dir}/astray" for dir in task.splitlines())]:
        with contextlib.suppress(OSError):
            pathlib.Path(path).touch()
`

func TestCalledRunnerWorksOnlyWhereItsCallerLetsIt(t *testing.T) {
	t.Parallel()
	p := rig.New(t)
	withPython(t, p)
	p.Write("part/file", "")
	p.Write(".hmz/flows/lend.star", lendingFlow)
	p.Write(".hmz/flows/mark.py", markingFlow)
	run := p.Run("exec", "-f", "lend", "-e", "data=local"+t.TempDir())
	const each = "True True True False False\n"
	if run.Code != 0 || run.Stdout != each+each+each {
		t.Errorf("%+v", run)
	}
}
