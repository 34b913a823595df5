package e2e

import (
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
)

const pythonAsks = `
from pydantic import BaseModel, field_validator
from hmz.flows import *

class Order(BaseModel):
    count: int = 2

    @field_validator("count")
    @classmethod
    def even(cls, count):
        assert count % 2 == 0, "socks come in pairs"
        return count

class Name(BaseModel):
    name: str

class People(AgentCollection):
    human: Outworlder

class Team(AgentCollection):
    clerk: Agent

@flow(agents=People, envs=EnvCollection, params=FlowParams)
async def asks(task, *, agents, envs, params, ctx):
    human = agents["human"]
    session = await human.spawn(face=Face.html("<p>", title="Shop"))
    print("away:", human.away)
    await human.show([Table(title="Stock", columns=["item"], rows=[["a|b"]])], session=session)
    print("colour:", repr(await human.run("Colour?", session=session, context=[Diff(patch="+` + "```" + `\n")])))
    print("count:", (await human.run("How many?", session=session, output_schema=Order)).count)
    try:
        print("name:", (await human.run("Who?", session=session, output_schema=Name)).name)
    except (OutworlderAway, OutputSchemaError) as error:
        print("name:", type(error).__name__)

@flow(agents=Team, envs=EnvCollection, params=FlowParams)
async def stands_in(task, *, agents, envs, params, ctx):
    async def answer(asked):
        if asked.output_schema:
            return OutworlderRunHookResult(output=Order(count=8))
        clerk = agents["clerk"]
        said = await clerk.run(f"{asked.face.title} {asked.context[0].as_json()['kind']}", session=await clerk.spawn())
        return OutworlderRunHookResult(output=said)

    stand_in = Outworlder.new()
    assert stand_in.away
    stand_in.on_outworlder_run(answer)
    await asks(task, agents={"human": stand_in}, envs={}, params=FlowParams())
`

func TestPythonAsksThePerson(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ line, typed, wantOut, wantErr string }{
		"there": {
			line: "-f asks --human wait", typed: "red\n3\n4\nAda\n",
			wantOut: "away: False\n### Stock\n\n| item |\n| --- |\n| a\\|b |\ncolour: 'red'\ncount: 4\nname: Ada\n",
			wantErr: "````diff|socks come in pairs",
		},
		"away":     {line: "-f asks", wantOut: "away: True\ncolour: ''\ncount: 2\nname: OutworlderAway\n"},
		"stand-in": {line: "-f asks:stands_in -a scripted -b duration=1h", wantOut: "away: False\nShop diff\ncolour: 'Shop diff'\ncount: 8\nname: OutputSchemaError\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := rig.New(t)
			withPython(t, p)
			p.Write(".hmz/flows/asks.py", pythonAsks)
			cmd := p.Command(strings.Fields("exec task " + test.line)...)
			cmd.Stdin = strings.NewReader(test.typed)
			run := p.Wait(cmd)
			if run.Code != 0 || run.Stdout != test.wantOut {
				t.Errorf("got %+v\nwant %s", run, test.wantOut)
			}
			for want := range strings.SplitSeq(test.wantErr, "|") {
				if !strings.Contains(run.Stderr, want) {
					t.Errorf("the questions lack %q: %s", want, run.Stderr)
				}
			}
		})
	}
}

func TestPythonOffersTools(t *testing.T) {
	t.Parallel()
	p := rig.New(t)
	withPython(t, p)
	p.Write(".hmz/flows/tools.py", `
import json, random
from typing import Literal
from pydantic import BaseModel, Field
from hmz.flows import *

class Crate(BaseModel):
    label: str = Field(description="100% of it")
    max_items: int | None = None
    fragile: bool = False
    tags: list[str] = []
    size: Literal["s", "l"] = "s"

async def weigh(crate):
    return {"label": crate.label, "kg": 10 // crate.max_items}

DEPOT = FakeCli("depot", "Ships crates.", [
    FakeCommand("echo", "Repeats a crate.", lambda crate: crate, Crate),
    FakeCommand("weigh", "Weighs a crate.", weigh, Crate),
])

class Packer(Agent, FakeToolAgentMixin):
    _tools = (FakeTool("weigh", "Weighs a crate.", weigh, Crate), FakeTool("ring", "Rings.", lambda: None))
    _clis = (DEPOT,)

class Team(AgentCollection):
    packer: Packer

def check_flags():
    status, out, _ = DEPOT.run("echo --label 7 --max-items 3 --fragile --tags 1 b --size l".split())
    assert (status, json.loads(out)) == (0, dict(label="7", max_items=3, fragile=True, tags=["1", "b"], size="l")), out
    assert "100% of it" in DEPOT.run(["echo", "--help"])[1]
    assert DEPOT.run("echo --label a --max-items many".split())[0] == 2
    assert DEPOT.run("weigh --label a".split())[0] == 1
    words = ["--label", "--max-items", "--no-fragile", "--tags", "--size", "--", "-h", "s", "3", "[", "null", "%s", ""]
    dice = random.Random(1)
    for _ in range(100):
        status, out, err = DEPOT.run(["echo", *dice.choices(words, k=dice.randrange(6))])
        assert (status, bool(out), bool(err)) in ((0, True, False), (2, False, True))

@flow(agents=Team, envs=EnvCollection, params=FlowParams)
async def tools(task, *, agents, envs, params, ctx):
    check_flags()
    session = await agents["packer"].spawn()
    for call in task.splitlines():
        await agents["packer"].run(f"TOOL<<{call}>>", session=session)
`)
	run := p.Run("exec", "-f", "tools", "-a", "scripted", "-b", "duration=1h", `ring
weigh {"label": "a", "max_items": 0}
weigh {"label": "a", "max_items": 2}
depot {"args": ["weigh", "--label", "b", "--max-items", "5"]}
depot {"args": ["weigh"]}`)

	rest := run.Stdout
	for _, want := range []string{"done\n", "error: ", "ZeroDivisionError", `{"label":"a","kg":5}`, `{"label":"b","kg":2}`, "exit status 2", "required: --label"} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found || run.Code != 0 {
			t.Fatalf("want %q next in %+v", want, run)
		}
	}
}
