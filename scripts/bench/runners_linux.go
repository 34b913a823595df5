package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

func init() {
	measurements["js"] = jsTurn
	measurements["python"] = pythonTurn
}

// Each of these flows takes as many turns as its task says. A workflow script cannot continue a conversation, so
// the Starlark flow that it is compared with does not either.
const (
	jsFlow = `export const meta = {name: 'fresh', description: 'Takes turns in new conversations.'}
for (let i = 0; i < args; i++) await agent('1')
`
	freshFlow = `def main(ctx):
    for _ in range(int(ctx.task)):
        ctx.agents.worker.turn("1")

flow(main, agents = {"worker": agent()})
`
	pythonFlow = `from hmz.flows import Agent, AgentCollection, EnvCollection, FlowParams, flow

class Agents(AgentCollection):
    worker: Agent

@flow(agents=Agents, envs=EnvCollection, params=FlowParams)
async def talk(task, *, agents, envs, params, ctx):
    session = await agents["worker"].spawn()
    for _ in range(int(task)):
        await agents["worker"].run("1", session=session)
`
	talkFlow = `def main(ctx):
    session = ctx.agents.worker.session()
    for _ in range(int(ctx.task)):
        session.turn("1")

flow(main, agents = {"worker": agent()})
`
)

func jsTurn(l *lab) ([]figure, error) {
	return turnAgainstStarlark(l, "JavaScript", "fresh.js", jsFlow, freshFlow, 1000)
}

func pythonTurn(l *lab) ([]figure, error) {
	return turnAgainstStarlark(l, "Python", "talk.py", pythonFlow, talkFlow, 2000)
}

// turnAgainstStarlark measures how many microseconds more a further turn takes from a runner than from Starlark.
func turnAgainstStarlark(l *lab, language, file, source, starlark string, allowed float64) ([]figure, error) {
	tools, err := filepath.Abs(cmp.Or(os.Getenv(toolsVar), ".tools"))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(writeFile(l.path("work/"+file), source), writeFile(l.path("work/same.star"), starlark)); err != nil {
		return nil, err
	}
	turns := func(file string, n int) func() error {
		return func() error {
			cmd := l.command(filepath.Join(l.bin, "hmz"), "exec", "--json", "-f", "./"+file, "-a", "claude", "-b", "duration=1h", fmt.Sprint(n))
			cmd.Env[0] = strings.Replace(cmd.Env[0], ":", ":"+filepath.Join(tools, "bin")+":", 1) // after the stand-in, for Python
			return run(cmd)
		}
	}
	const many = 200
	ms, err := medians(3, turns(file, many), turns("same.star", many), turns(file, 1), turns("same.star", 1))
	if err != nil {
		return nil, err
	}
	theirs := (ms[0] - ms[2]) / (many - 1) * 1000
	ours := (ms[1] - ms[3]) / (many - 1) * 1000
	return []figure{{
		name: "a further turn from " + language, unit: "µs", value: theirs, baseline: ours + allowed, target: 1,
		against: fmt.Sprintf("Starlark %.0f + %.0f", ours, allowed),
	}}, nil
}
