package e2e

import (
	"strings"
	"testing"

	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

func TestAWorkflowKeepsItsWishThroughAFailover(t *testing.T) {
	sandbox.Program(t, "codex")
	t.Parallel()
	v := newVendor(t)
	for _, name := range []string{"one", "two"} {
		v.addAccount(keyOf(name), "codex@"+name, "--url", v.model.URL+"/v1", "--models", "mock-1,mock-2")
	}
	v.model.SetScript(func(r testmodel.Request) testmodel.Reply {
		if r.Key == keyOf("one") {
			return testmodel.Reply{Status: 401}
		}
		return testmodel.Reply{Text: r.Model}
	})
	v.Write("it.js", `export const meta = {name: 'it', description: 'Wishes.'}
return await agent('Hello.', {model: 'mock-2'})`)
	if ended := execute(t, v.Project, 0, "-f", "./it.js", "-a", "codex@one", "--fallback", "codex@two", "-b", "duration=5m"); ended.Value != "mock-2" {
		t.Errorf("the model %q answered", ended.Value)
	}
	v.hmz(0, []string{"./it.js", "done", "mock-2"}, "epic", "show")
}

// The flow stores a session, goes on in it, and fails. Each later run must get the session as it was stored.
const keepingFlow = `
from hmz.flows import Agent, AgentCollection, EnvCollection, FlowParams, flow

class Agents(AgentCollection):
    a: Agent

@flow(agents=Agents, envs=EnvCollection, params=FlowParams, resumable=True)
async def it(task, *, agents, envs, params, ctx):
    a = agents["a"]
    if ctx.resumed:
        return await a.run("HISTORY<<>>", session=ctx.state["session"])
    session = await a.spawn()
    said = await a.run(task, session=session)
    ctx.state["session"] = session
    await a.run("too late", session=session)
    raise ValueError("answered by " + said)
`

func TestAPythonFlowFailsOverResumesAndContinues(t *testing.T) {
	t.Parallel()
	v := newVendor(t, "scripted@one", "scripted@two")
	withPython(t, v.Project)
	v.model.SetScript(refusingOne(testmodel.Reply{Status: 401}))
	v.Write("it.py", keepingFlow)
	v.hmz(1, []string{"answered by two"}, "exec", "-f", "./it.py", "-a", "scripted@one", "--fallback", "scripted@two", "-b", "duration=5m", "MODEL<<hi>>")
	v.hmz(0, []string{"it.py:", "too late"}, "epic", "show", "--effects")
	v.hmz(0, []string{"turn a"}, "epic", "trace", "-o", "-")
	if history, _ := execute(t, v.Project, 0, "--resume").Value.(string); !strings.Contains(history, "MODEL<<hi>>") || strings.Contains(history, "too late") {
		t.Errorf("the stored session remembers %q", history)
	}
	v.hmz(1, []string{"answered by afresh"}, "epic", "continue", "SAY<<afresh>>")
}
