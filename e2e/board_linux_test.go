package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/testmodel"
)

type boardItem struct {
	Name, State, Status          string
	Winner                       bool
	Cost                         float64
	Turns, Files, Added, Removed int
}

// latestEpic returns the folder of the project's latest run.
func latestEpic(t *testing.T, p *rig.Project) string {
	t.Helper()
	dirs, _ := filepath.Glob(filepath.Join(p.Getenv("HOME"), ".hmz", "epics", "*", "2*"))
	if len(dirs) == 0 {
		t.Fatal("there is no epic")
	}
	return dirs[len(dirs)-1]
}

// savedItems returns the items on the latest run's board, by name, as its file has them.
func savedItems(t *testing.T, p *rig.Project) map[string]boardItem {
	t.Helper()
	text, _ := os.ReadFile(filepath.Join(latestEpic(t, p), "board.jsonl"))
	items := map[string]boardItem{}
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, `{"name"`) {
			item := decode[boardItem](t, line)
			items[item.Name] = item
		}
	}
	return items
}

func wantItems(t *testing.T, p *rig.Project, want ...boardItem) {
	t.Helper()
	got := savedItems(t, p)
	for _, item := range want {
		if got[item.Name] != item {
			t.Errorf("got %+v, want %+v", got[item.Name], item)
		}
	}
	if len(got) != len(want) {
		t.Errorf("got the items %+v, want %d", got, len(want))
	}
}

func TestBoardHasTrueSumsAfterAKill(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	const secret = "hunter2-made-up-0123456789"
	d.Write(".env", "API_TOKEN="+secret+"\n")
	d.Write(".gitignore", ".env\n")
	d.Write("agent.yaml", `
- {when: long, write: {x.txt: "1\n2\n3\n4\n"}, cost: 1}
- {when: short, write: {x.txt: "1\n"}, cost: 2}
- {when: fresh, write: {y.txt: "1\n2\n"}, cost: 4}
- {when: ask, ask: "Go on?", cost: 8}
`)
	d.flow("sums",
		`def fix(name):`,
		`    copy = ctx.workspace.clone()`,
		`    for prompt in ["long", "short"] + (["ask", "fresh"] if name != "quick" else []):`,
		`        ctx.agents.worker.turn(prompt, env = copy)`,
		`    copy.exec("true", housekeeping = True)`,
		`    if name == "quick": ctx.workspace.clone().exec("echo left > by-a-check")`,
		`each(["quick", "slow `+secret+`"], fix, limit = 1)`,
		`winner("quick")`)
	shellPasses(t, d.Project, "git init -q; git add .; git commit -qm start")
	first := d.hmz(0, "", "exec", "--detach", "-f", "sums", "-a", "scripted/agent.yaml")
	d.asks(first)
	slow := "slow " + strings.Repeat("*", len(secret))
	waitUntil(t, "the item waits", func() bool { return savedItems(t, d.Project)[slow].State == "waiting" })
	for _, pid := range d.pids("host") {
		must(t, syscall.Kill(pid, syscall.SIGKILL))
	}
	waitUntil(t, "the run has gone", func() bool { return len(d.pids("host")) == 0 })

	stream := d.hmz(0, "", "exec", "--resume", "--json")
	wantItems(t, d.Project,
		boardItem{Name: "quick", State: "done", Winner: true, Turns: 2, Cost: 3, Files: 1, Added: 1},
		boardItem{Name: slow, State: "done", Turns: 5, Cost: 15, Files: 2, Added: 3})
	if !strings.Contains(stream, fmt.Sprintf(`"item":%q`, slow)) {
		t.Errorf("the stream does not name the item:\n%s", stream)
	}
	events, _ := os.ReadFile(filepath.Join(latestEpic(t, d.Project), "events.jsonl"))
	if strings.Contains(string(events), `"item":"quick"`) || !strings.Contains(string(events), `"housekeeping":true`) {
		t.Errorf("want housekeeping marked, and nothing on the item that was only replayed:\n%s", events)
	}
	if trace := d.hmz(0, "", "epic", "trace", "-o", "-"); !strings.Contains(trace, fmt.Sprintf(`"name":%q`, slow)) {
		t.Errorf("the trace does not name the item:\n%s", trace)
	}
}

func TestSayReachesAnItem(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	d.Write("agent.yaml", "- {when: for c, say: c heard}\n- {when: wait, sleep: 60}\n- say: deaf\n")
	d.flow("items",
		`phase("fix")`,
		`prompts = {"a": "quick", "b": "wait", "c": "quick"}`,
		`each(["a", "b", "idle", "c"], lambda name: name in prompts and ctx.agents.worker.turn(prompts[name]), limit = 1)`)
	epic := d.hmz(0, "", "exec", "--detach", "-f", "items", "-a", "scripted/agent.yaml")
	events := filepath.Join(latestEpic(t, d.Project), "events.jsonl")
	d.fileHas(events, `"kind":"begins","text":"wait"`)
	d.hmz(2, `"fix / a" has ended`, "epic", "say", epic, "--to", "a", "too late")
	d.hmz(2, `"fix / b"`, "epic", "say", epic, "--to", "z", "nobody")
	d.hmz(0, "", "epic", "say", epic, "--to", "c", "for c")
	d.hmz(0, "", "epic", "say", epic, "--to", "idle", "unheard")
	d.hmz(0, "", "epic", "say", epic, "--to", "fix / b", "for b")
	d.value(epic)
	d.hmz(0, "took no turn that could hear: unheard", "epic", "log", epic, "--item", "idle")
	text, _ := os.ReadFile(events)
	var heard []string
	for line := range strings.Lines(string(text)) {
		e := decode[struct{ Kind, Text, Item string }](t, line)
		if (e.Kind == "took" || e.Kind == "begins") && strings.Contains(e.Text, "for ") {
			heard = append(heard, e.Item+": "+e.Text)
		}
	}
	if got, want := fmt.Sprintf("%q", heard), `["fix / b: for b" "fix / c: quick\n\nfor c"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAWorkflowsAgentsAreItems(t *testing.T) {
	t.Parallel()
	p := newWorkflowProject(t, `
		phase('Find')
		await agent('good', {label: 'one'})
		phase('Fix')
		await parallel([() => agent('good'), () => agent('bad', {label: 'two', phase: 'Find'})])`)
	p.Write("agent.yaml", "- {when: good, cost: 1}\n- {when: bad, fail: 'refused: not this'}\n")
	p.Run("exec", "-f", "sample", "-a", "scripted/agent.yaml")
	if got := savedItems(t, p)["Find / two"]; got.State != "failed" || !strings.Contains(got.Status, "not this") {
		t.Errorf("got %+v", got)
	}
	p.Write("agent.yaml", "- cost: 1\n")
	passes(t, p, "exec", "--resume")
	got := savedItems(t, p)
	if len(got) != 5 || got["Find / two"].State != "done" || got["Find / one"].Cost != 1 || got["Fix / agent 2"].Turns != 1 {
		t.Errorf("after the resume: %+v", got)
	}
}

func TestPythonNamesItsWork(t *testing.T) {
	t.Parallel()
	p := rig.New(t)
	withPython(t, p)
	p.Write("agent.yaml", "- cost: 1\n")
	p.Write("named.py", `
import asyncio
from hmz.flows import Agent, AgentCollection, EnvCollection, FlowParams, flow, phase, status, winner, work

class Agents(AgentCollection):
    worker: Agent

@flow(agents=Agents, envs=EnvCollection, params=FlowParams)
async def named(task, *, agents, envs, params, ctx):
    """Names its work."""
    async def fix(name):
        with work(name):
            await agents["worker"].run(name, session=await agents["worker"].spawn())
            if name == "b":
                raise ValueError("no luck")
            status("merged", state="done")

    phase("fix")
    await asyncio.gather(fix("a"), fix("b"), return_exceptions=True)
    winner("a")
`)
	passes(t, p, "exec", "-f", "./named.py", "-a", "scripted/agent.yaml", "-b", "output_tokens=9999", "the task")
	wantItems(t, p,
		boardItem{Name: "fix", State: "done", Turns: 2, Cost: 2},
		boardItem{Name: "fix / a", State: "done", Status: "merged", Winner: true, Turns: 1, Cost: 1},
		boardItem{Name: "fix / b", State: "failed", Status: "ValueError: no luck", Turns: 1, Cost: 1})
}

func TestAnItemWaitsOutALimit(t *testing.T) {
	t.Parallel()
	v := newVendor(t, "scripted@one")
	v.flow(`
    work("patient", a.turn, "MODEL<<hello>>")`)
	v.model.SetScript(func(testmodel.Request) testmodel.Reply { return limited(600) })
	d := adoptDeck(t, v.Project)
	epic := d.hmz(0, "", "exec", "--detach", "-f", "it", "-a", "scripted@one")
	waitUntil(t, "the item waits", func() bool { return savedItems(t, d.Project)["patient"].State == "waiting" })
	d.hmz(0, "", "epic", "stop", epic)
	waitUntil(t, "the item has stopped", func() bool { return savedItems(t, d.Project)["patient"].State == "stopped" })
}
