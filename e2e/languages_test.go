package e2e

import (
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
)

const countingPythonFlow = `from hmz.flows import *
class Agents(AgentCollection):
    worker: Agent
@flow(agents=Agents, envs=EnvCollection, params=FlowParams, resumable=True)
async def count(task, *, agents, envs, params, ctx):
    ctx.state["starts"] = ctx.state["starts"] + 1 if "starts" in ctx.state else 1
    worker = agents["worker"]
    await worker.run("python", session=await worker.spawn())
    return ctx.state["starts"]
`

// One Starlark flow calls a flow of each other language, and each of those fails once.
func TestFlowTestAcrossLanguages(t *testing.T) {
	t.Parallel()
	p := rig.New(t)
	withPython(t, p)
	p.Write(".hmz/flows/count.py", countingPythonFlow)
	p.Write(".hmz/flows/fan.js", "export const meta = {name: 'fan', description: 'Asks twice.'}\nreturn [await agent('first'), await agent('second')]\n")
	p.Write(".hmz/flows/both.star", `
def main(ctx):
    return [call("count", "go", budget = {"duration": "9h"}), call("fan")]
flow(main, agents = {"worker": agent()})
`)
	p.Write(".hmz/flows/both_test.star", `
def test_each_resume_does_only_what_is_left():
    spent = reply(error = "spent")
    slow = reply("done", takes = "1h")
    result = run(agents = {"worker": [spent, slow, spent, "two", "one"]}, resumes = [{}, {}])
    assert.eq(result.value, [2, ["one", "two"]])
    assert.eq([turn.prompt.split()[0] for turn in result.turns], ["python", "python", "first", "second", "first"])
`)
	if ran := p.Run("flow", "test"); ran.Code != 0 {
		t.Errorf("exit code %d\n%s\n%s", ran.Code, ran.Stdout, ran.Stderr)
	}
}

func TestFlowThatKeepsNoStateIsNotResumed(t *testing.T) {
	t.Parallel()
	p := rig.New(t)
	withPython(t, p)
	p.Write(".hmz/flows/small.py", smallPythonFlow("Permission()", "raise EnvFileNotFound('no')"))
	if ran := p.Run("exec", "-f", "small", "-a", "scripted", "-b", "duration=10m"); ran.Code != 1 || strings.Contains(ran.Stderr, "--resume") {
		t.Errorf("exit code %d, want 1 and no offer to resume\n%s", ran.Code, ran.Stderr)
	}
	if ran := p.Run("exec", "--resume"); ran.Code != 2 || !strings.Contains(ran.Stderr, "small keeps no state") {
		t.Errorf("exit code %d, want 2 and the reason\n%s", ran.Code, ran.Stderr)
	}
}
