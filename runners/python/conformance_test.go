package main

import (
	"os"
	"testing"

	"hmz.local/sdk/plugin/runner/conformance"
	"hmz.local/sdk/plugin/sandbox"
)

// asRunner makes the test binary act as the runner.
const asRunner = "HMZ_TEST_AS_RUNNER"

func TestMain(m *testing.M) {
	if os.Getenv(asRunner) != "" {
		main()
		return
	}
	sandbox.Main(m)
}

func TestConformance(t *testing.T) {
	const head = `
import asyncio
from hmz.flows import Agent, AgentCollection, EnvCollection, FlowParams, flow

class Agents(AgentCollection):
    worker: Agent

@flow(agents=Agents, envs=EnvCollection, params=FlowParams)
async def sample(task, *, agents, envs, params, ctx):
    async def turn(prompt):
        return await agents["worker"].run(prompt, session=await agents["worker"].spawn())
`
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	conformance.Run(t, conformance.Suite{
		Program: program,
		Env:     []string{asRunner + "=1", pythonVariable + "=" + sandbox.Program(t, "python")},
		Echo:    head + `    return await turn(task)`,
		Both:    head + `    return await asyncio.gather(turn("one"), turn("two"))`,
		Throws:  head + `    raise ValueError("boom")`,
		Broken:  "def (",
	})
}
