package e2e

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/testmodel"
)

type traceBar struct {
	Ph, Cat, Name string
	PID, TID      int
	TS, Dur       int64
	Args          struct {
		Name, Input, Branch, Error string
		Agent                      *string
		Step                       int
		Argv                       []string
		Unfinished                 bool
		Usage                      testmodel.Tokens
	}
}

type chromeTrace struct {
	TraceEvents []traceBar
	OtherData   map[string]string
	said        string
}

// traceOf traces the newest epic, and checks that the slices of each track nest.
func traceOf(t *testing.T, p *rig.Project) (trace chromeTrace) {
	t.Helper()
	ran := p.Run("epic", "trace", "-o", "-")
	if err := json.Unmarshal([]byte(ran.Stdout), &trace); err != nil || ran.Code != 0 {
		t.Fatalf("exit code %d: %v\n%s", ran.Code, err, ran.Stderr)
	}
	trace.said = ran.Stderr
	for _, a := range trace.TraceEvents {
		for _, b := range trace.TraceEvents {
			if a.PID == b.PID && a.TID == b.TID && a.TS < b.TS && b.TS < a.TS+a.Dur && a.TS+a.Dur < b.TS+b.Dur {
				t.Errorf("%+v overlaps %+v", a, b)
			}
		}
	}
	return trace
}

// of returns a category's slices, by their start.
func (c chromeTrace) of(cat string) []traceBar {
	bars := slices.DeleteFunc(slices.Clone(c.TraceEvents), func(b traceBar) bool { return b.Cat != cat })
	slices.SortStableFunc(bars, func(a, b traceBar) int { return cmp.Compare(a.TS, b.TS) })
	return bars
}

func (c chromeTrace) wantTools(t *testing.T, inputs ...string) {
	t.Helper()
	if !slices.EqualFunc(c.of("tool"), inputs, func(b traceBar, input string) bool { return strings.Contains(b.Args.Input, input) }) {
		t.Errorf("the tool calls are %+v, want %q", c.of("tool"), inputs)
	}
}

func (c chromeTrace) wantNames(t *testing.T, cat string, want ...string) {
	t.Helper()
	var names []string
	for _, bar := range c.of(cat) {
		names = append(names, bar.Name)
	}
	if slices.Sort(names); !slices.Equal(names, want) {
		t.Errorf("the slices of %s are %q, want %q", cat, names, want)
	}
}

const twoTurnsThenCheck = `"""Takes two turns in one session, with a check between them."""
def main(ctx):
    session = ctx.agents.actor.session()
    session.turn("RUN<<echo first>> RUN<<echo second>> SAY<<one>>")
    ctx.workspace.exec(ctx.params.check, check = True)
    session.turn("RUN<<echo third>> SAY<<two>>")
flow(main, agents = {"actor": agent()}, params = {"check": param.string("test ! -e broken")})
`

func TestTracesOfRealCLIs(t *testing.T) {
	dsh := realCLI{program: "dsh", spec: "dsh", signIn: func(p *rig.Project, modelURL string) {
		p.Setenv("DEEPSEEK_BASE_URL", modelURL+"/v1")
		p.Setenv("DEEPSEEK_API_KEY", rig.Canary)
	}}
	for _, c := range []realCLI{realClaude(), realCodex(t), realKimi(), dsh} {
		t.Run(c.program, func(t *testing.T) {
			p, model := c.project(t)
			p.Write("two.star", twoTurnsThenCheck)
			execute(t, p, 0, "-f", "./two.star", "-a", c.spec)
			trace := traceOf(t, p)
			if trace.said != "" || trace.OtherData["backends"] != c.program {
				t.Errorf("the command said %q of %v", trace.said, trace.OtherData)
			}
			trace.wantTools(t, "echo first", "echo second", "echo third")
			var steps []int
			for _, call := range trace.of("llm") {
				if steps = append(steps, call.Args.Step); call.Args.Usage != (testmodel.Tokens{Input: testmodel.InputTokens, Output: testmodel.OutputTokens}) {
					t.Errorf("a model call has the tokens %+v", call.Args.Usage)
				}
			}
			served := slices.DeleteFunc(model.Requests(), func(r testmodel.Request) bool { return len(r.Tools) == 0 }) // titles
			if !slices.Equal(steps, []int{1, 1, 1, 3, 3}) || len(served) != len(steps) {
				t.Errorf("the model served %d calls, and the trace has them in the steps %v", len(served), steps)
			}
		})
	}
}

func TestTraceOfAResumedRunWithLogsAtHome(t *testing.T) {
	p, _ := realClaude().project(t)
	p.Setenv("HUMANIZE_SESSIONS", "off")
	p.Write("two.star", twoTurnsThenCheck)
	p.Write("broken", "")
	first := execute(t, p, 1, "-f", "./two.star", "-a", "claude")
	if err := os.Remove(filepath.Join(p.Dir, "broken")); err != nil {
		t.Fatal(err)
	}
	execute(t, p, 0, "--redo")

	// The log now has the turns of both epics, a secret and a cut line.
	logs, _ := filepath.Glob(filepath.Join(p.Home, ".claude", "projects", "*", "*.jsonl"))
	if len(logs) != 1 {
		t.Fatalf("the logs are %v", logs)
	}
	const word = "a-secret-of-no-known-shape"
	log, _ := os.ReadFile(logs[0])
	if err := os.WriteFile(logs[0], []byte(strings.ReplaceAll(string(log), "echo third", "echo "+word)+"{\"type\":\"assis\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	p.Setenv("SOME_TOKEN", word)
	trace := traceOf(t, p)
	trace.wantTools(t, "echo "+strings.Repeat("*", len(word)))
	if len(trace.of("llm")) != 2 || !strings.Contains(trace.said, "cut or unknown: 1\n") {
		t.Errorf("%d model calls, and the command said %q", len(trace.of("llm")), trace.said)
	}

	var earlier chromeTrace
	path := strings.TrimSpace(p.Run("epic", "trace", first.Epic).Stdout)
	if saved, err := os.ReadFile(path); err != nil || json.Unmarshal(saved, &earlier) != nil || filepath.Dir(path) != filepath.Join(epicDir(t, p, first.Epic), "traces") {
		t.Fatalf("no trace is in %q: %v", path, err)
	}
	earlier.wantTools(t, "echo first", "echo second")

	if err := os.Remove(logs[0]); err != nil {
		t.Fatal(err)
	}
	trace = traceOf(t, p)
	if trace.wantTools(t, "echo third"); !strings.Contains(trace.OtherData["from_events"], "claude: its logs are missing") {
		t.Errorf("without logs, otherData is %v", trace.OtherData)
	}
}

func TestTraceOfASubagent(t *testing.T) {
	p, _ := realClaude().project(t)
	execute(t, p, 0, "-f", "chat", "-a", "claude",
		`CALL<<Agent {"description":"look","subagent_type":"general-purpose","run_in_background":false,"prompt":"RUN\u003c\u003cecho inner\u003e\u003e"}>>`)
	trace := traceOf(t, p)
	trace.wantTools(t, "general-purpose", "echo inner")
	tools, arrow := trace.of("tool"), trace.of("spawn")
	if len(arrow) != 2 || len(tools) != 2 || arrow[0].TID != tools[0].TID || arrow[1].TID/100 != tools[1].TID/100 || tools[1].TID < 200 {
		t.Errorf("the arrow is %+v, between %+v", arrow, tools)
	}
}

func TestTraceOfAFlowAndItsProcesses(t *testing.T) {
	p := newProject(t)
	p.Write(".hmz/flows/nap.star", `"""Sleeps."""
def main(ctx):
    race([lambda: sleep(0.05), lambda: sleep(60)])
flow(main)
`)
	p.Write("wide.star", `"""Branches."""
def main(ctx):
    each(["a", "b"], lambda name: ctx.agents.actor.turn("SAY<<%s>>" % name))
    parallel([lambda: call("nap"), lambda: ctx.workspace.exec('sh -c "sleep 1; true" $SOME_TOKEN; true')])
flow(main, agents = {"actor": agent()})
`)
	const word = "a-secret-of-no-known-shape"
	started := p.Run("exec", "-f", "./wide.star", "-a", "scripted", "--profile", "--detach", "--verifier-env", "SOME_TOKEN="+word)
	if started.Code != 0 {
		t.Fatal(started.Stderr)
	}
	traceOf(t, p) // while it is live
	p.Run("epic", "log", "-f")
	trace := traceOf(t, p)
	trace.wantNames(t, "branch", "a", "b", "parallel 0.3", "parallel 0.4", "race 0.3.1", "race 0.3.2")
	trace.wantNames(t, "wait", "sleep 1m0s", "sleep 50ms")
	trace.wantNames(t, "turn", "SAY<<a>>", "SAY<<b>>")
	if calls := trace.of("call"); len(calls) != 1 || calls[0].Args.Branch != "0.3" || calls[0].Args.Unfinished || calls[0].Dur < 50_000 {
		t.Errorf("the calls are %+v", calls)
	}
	for _, turn := range trace.of("turn") {
		branch := map[string]string{"SAY<<a>>": "0.1", "SAY<<b>>": "0.2"}[turn.Name]
		if !slices.ContainsFunc(trace.of("step"), func(b traceBar) bool { return b.Args.Step == turn.Args.Step && b.Args.Branch == branch }) {
			t.Errorf("branch %s lacks the turn %+v", branch, turn)
		}
	}
	commands := trace.of("command")
	if len(commands) != 1 || commands[0].Args.Step != 3 || commands[0].Args.Branch != "0.4" || commands[0].Args.Agent == nil {
		t.Fatalf("the commands are %+v", commands)
	}
	shell := slices.IndexFunc(trace.of("process"), func(b traceBar) bool {
		return slices.Equal(b.Args.Argv, []string{"sh", "-c", "sleep 1; true", strings.Repeat("*", len(word))})
	})
	if shell < 0 || trace.of("process")[shell].TS < commands[0].TS-20_000 || trace.of("process")[shell].Args.Unfinished {
		t.Errorf("the command %+v has the processes %+v", commands[0], trace.of("process"))
	}
}

func TestTraceOfARestingAccount(t *testing.T) {
	v := newVendor(t, "scripted@one")
	v.flow(`
    a.turn("MODEL<<hello>>")`)
	v.model.SetScript(func(r testmodel.Request) testmodel.Reply {
		if len(v.model.Requests()) == 1 {
			return limited(1)
		}
		return testmodel.Obey(r)
	})
	v.hmz(0, nil, "exec", "-f", "it", "-a", "scripted@one")
	waits := traceOf(t, v.Project).of("wait")
	if len(waits) != 1 || waits[0].Args.Error != "throttled" || waits[0].Args.Step != 1 || waits[0].Dur <= 1 {
		t.Errorf("the waits are %+v", waits)
	}
}
