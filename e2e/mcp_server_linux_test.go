package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

// An mcpClient speaks to one `hmz mcp`, a line at a time.
type mcpClient struct {
	*rig.Project
	t       *testing.T
	server  *exec.Cmd
	in      io.WriteCloser
	runs    []string // those to stop at the end
	replies *bufio.Reader
}

const mcpHello = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
`

// commitAll gives a project the commit that a run's branch begins at.
func commitAll(t *testing.T, p *rig.Project) {
	t.Helper()
	script := "git config --global user.name Tester && git config --global user.email t@example.com && git add -A && git commit -q --allow-empty -m start"
	if done := p.Wait(p.Exec("sh", "-c", script)); done.Code != 0 {
		t.Fatalf("%+v", done)
	}
}

func newMCPClient(t *testing.T, flows map[string]string) *mcpClient {
	t.Helper()
	p := rig.New(t)
	commitAll(t, p)
	for name, text := range flows {
		p.Write(".hmz/flows/"+name, text)
	}
	cmd := p.Command("mcp")
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	c := &mcpClient{Project: p, t: t, server: cmd, in: in, replies: bufio.NewReader(out)}
	c.send(mcpHello)
	return c
}

func (c *mcpClient) close() {
	for _, name := range c.runs {
		c.Run("epic", "stop", "--force", name)
	}
	c.in.Close()
	if err := c.server.Wait(); err != nil {
		c.t.Errorf("at the end of its input, the server gave %v", err)
	}
}

func (c *mcpClient) send(request string) []byte {
	c.t.Helper()
	if _, err := io.WriteString(c.in, request); err != nil {
		c.t.Fatal(err)
	}
	line, err := c.replies.ReadBytes('\n')
	if err != nil {
		c.t.Fatal(err)
	}
	return line
}

func mcpCall(tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`+"\n", tool, arguments)
}

// call returns a tool's text, which must be an error or not as fails says, and match each pattern.
func (c *mcpClient) call(fails bool, tool, arguments string, patterns ...string) string {
	c.t.Helper()
	var reply struct {
		Result struct {
			Content []struct{ Text string }
			IsError bool
		}
	}
	line := c.send(mcpCall(tool, arguments))
	if err := json.Unmarshal(line, &reply); err != nil || len(reply.Result.Content) != 1 || reply.Result.IsError != fails {
		c.t.Fatalf("%s %s gave %s", tool, arguments, line)
	}
	text := reply.Result.Content[0].Text
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			c.t.Errorf("%s %s lacks %q:\n%s", tool, arguments, pattern, text)
		}
	}
	if len(text) > 21_000 {
		c.t.Errorf("%s gave %d bytes", tool, len(text))
	}
	return text
}

var startedRun = regexp.MustCompile(`run: ([\w.-]+)`)

// start returns the new run's name as the arguments of other tools have it.
func (c *mcpClient) start(arguments string) (run string) {
	c.t.Helper()
	name := startedRun.FindStringSubmatch(c.call(false, "start_run", arguments, "branch: hmz/"))[1]
	c.runs = append(c.runs, name)
	return fmt.Sprintf(`"run":%q`, name)
}

const askingFlow = `
def main(ctx):
    each(["one", "two"], lambda name: ctx.workspace.exec("seq 4000 > " + name))
    return [ctx.params.text, ctx.human.ask("Which?", options = ["red", "blue"])]

flow(main, params = {"text": param.string("")})
`

func TestMCPFollowsAndDirectsOnlyItsOwnRuns(t *testing.T) {
	t.Parallel()
	c := newMCPClient(t, map[string]string{"ask.star": askingFlow})
	defer c.close()
	c.call(false, "list_flows", `{}`, `ask +local`, `rlar`, `CLIs: .*scripted`)
	run := c.start(`{"flow":"ask","params":{"text":"a,b=c"},"budget":{"duration":"10m"}}`)
	c.call(false, "run_status", `{`+run+`,"wait":50}`, "waiting for an answer", `"Which\?"`, `"red" "blue"`, "board: 2 of 2", "done . two")
	c.call(true, "answer", `{`+run+`,"question":"q7","text":"red"}`, `no question with the id "q7"`)
	c.call(false, "stop_run", `{`+run+`}`, "state: stopped")
	c.call(true, "answer", `{`+run+`,"question":"1","text":"red"}`, "did not reach the run")

	// The rules hold on a resume, whoever asks for it.
	resume := strings.Replace(run, `"run"`, `"resume"`, 1)
	if refused := c.Run("exec", "--resume", "--no-fence"); refused.Code != 2 || !strings.Contains(refused.Stderr, "keeps its limits") {
		t.Errorf("an unfenced resume gave %+v", refused)
	}
	c.Write(".hmz/flows/ask.star", strings.Replace(askingFlow, "flow(main,", `flow(main, workspace = env(user = "read"),`, 1))
	c.call(true, "start_run", `{`+resume+`}`, "keep within the default")
	c.Write(".hmz/flows/ask.star", askingFlow)
	c.start(`{` + resume + `}`)

	id := regexp.MustCompile(`question (\S+):`).FindStringSubmatch(c.call(false, "run_status", `{`+run+`,"wait":50}`, "Which"))[1]
	c.call(false, "answer", fmt.Sprintf(`{%s,"question":%q,"text":"blue"}`, run, id))
	c.call(false, "run_status", `{`+run+`,"wait":50}`, "state: done", `value: \["a,b=c", ?"blue"\]`, "board: 2 of 2")
	c.call(false, "run_diff", `{`+run+`}`, "files changed: 2", "page 1 of 3", `\+17\n`)
	c.call(false, "run_diff", `{`+run+`,"page":3}`, `\+4000\n`)
	c.call(true, "run_diff", `{`+run+`,"page":4}`, "the last is 3")
	if _, err := os.Stat(filepath.Join(c.Dir, "one")); err == nil {
		t.Error("the run wrote in the checkout")
	}

	night := time.Now().AddDate(0, 0, 3).Format(time.DateOnly) + " 23:00"
	later := c.start(`{"flow":"ask","at":"` + night + `","budget":{"cost":1}}`)
	c.call(false, "run_status", `{`+later+`,"wait":0.2}`, "waiting to start on .* 23:00")

	users := strings.TrimSpace(c.Run("exec", "--detach", "--at", night, "-f", "ask").Stdout)
	c.runs = append(c.runs, users)
	c.call(true, "stop_run", fmt.Sprintf(`{"run":%q}`, users), "only the user")
	c.call(true, "answer", fmt.Sprintf(`{"run":%q,"question":"1","text":"red"}`, users), "only the user")
	c.call(true, "start_run", fmt.Sprintf(`{"resume":%q}`, users), "only the user")
	c.call(false, "run_status", `{}`, users+" . waiting")
}

func TestMCPRefusesAWiderRun(t *testing.T) {
	t.Parallel()
	c := newMCPClient(t, nil)
	defer c.close()
	const budget = `"budget":{"duration":"1m"}`
	for declaration, why := range map[string]string{
		`agents = {"a": agent(user = "read")}`:      "give role a .*user=read",
		`agents = {"a": agent(read = ["~/notes"])}`: "name no path",
		`workspace = env(write = ["~/notes"])`:      "give the flow's commands",
		`envs = {"box": env()}`:                     "fill the environment box",
		`trusted = {"push": ["git", "push"]}`:       "trusted command push",
		`forge = True`:                              "use the forge",
	} {
		c.Write(".hmz/flows/wide.star", "def main(ctx):\n    pass\n\nflow(main, "+declaration+")\n")
		c.call(true, "start_run", `{"flow":"wide",`+budget+`}`, why)
	}
	c.Write(".hmz/flows/wide.star", "def main(ctx):\n    pass\n\nflow(main, forge = True)\n")
	c.call(true, "check_flow", `{"flow":"wide"}`, "use the forge")

	const plain = "def main(ctx):\n    pass\n\nflow(main, envs = {\"box\": env(optional = True)})\n"
	c.Write(".hmz/flows/plain.star", plain)
	c.call(true, "start_run", `{"flow":"plain"}`, "finite budget")
	c.call(true, "start_run", `{"flow":"plain","budget":{"cost":"inf","reserve":"10%"}}`, "finite budget")
	for _, extra := range []string{"no_fence", "allow", "envs", "pr", "notify", "workspace"} {
		c.call(true, "start_run", fmt.Sprintf(`{"flow":"plain",%s,%q:"x"}`, budget, extra), extra)
	}
	c.Write(".hmz/flows/tested.star", `flow(lambda ctx: None, params = {"tests": param.private("")})`)
	c.call(true, "start_run", `{"flow":"tested","params":{"tests":"~/.ssh"},`+budget+`}`, "private folder")
	outside := filepath.Join(c.Home, "outside.star")
	if err := os.WriteFile(outside, []byte(plain), 0o600); err != nil {
		t.Fatal(err)
	}
	c.call(true, "start_run", fmt.Sprintf(`{"flow":%q,%s}`, outside, budget), "outside the workspace")
	must(t, os.WriteFile(outside, []byte("private_word"), 0o600))
	c.Write(".hmz/flows/peek.star", fmt.Sprintf("flow(lambda ctx: call(%q))", outside))
	c.Write(".hmz/flows/peek_test.star", "def test_peek():\n    run()\n")
	if said := c.call(true, "test_flow", `{"flow":"peek"}`, "outside the workspace"); strings.Contains(said, "private_word") {
		t.Errorf("a test quoted a file from elsewhere: %s", said)
	}
	c.Write(".hmz/flows/plain_test.star", "def test_plain():\n    run()\n")
	c.call(false, "test_flow", `{"flow":"plain"}`, "1 passed")
	c.call(true, "start_run", `{"flow":"rlar",`+budget+`}`, `name its CLI in "agents"`, `give "task"`)

	repository := "git+file://" + c.Dir
	c.call(true, "start_run", fmt.Sprintf(`{"flow":%q,%s}`, repository, budget), "cannot fetch")
	c.call(true, "check_flow", fmt.Sprintf(`{"flow":%q}`, repository), "cannot fetch")
	c.call(true, "test_flow", fmt.Sprintf(`{"flow":%q}`, repository), "cannot fetch")
	c.Write(".hmz/flows/skilled.star", `flow(lambda ctx: None, agents = {"a": agent(skills = ["file://`+c.Dir+`"])})`)
	c.call(true, "start_run", `{"flow":"skilled","agents":["scripted"],`+budget+`}`, "fetch the skill")
	c.Write(".hmz/defaults.yaml", "flows: {plain: {envs: {box: local/~}}}\n")
	c.call(true, "start_run", `{"flow":"plain",`+budget+`}`, "environment box")
	c.call(false, "run_status", `{}`, "No run")
}

// tryingFlow returns how its commands, its agent's command and its calls of other flows ended.
const tryingFlow = `
def main(ctx):
    ends = [ctx.workspace.exec(command) for command in ctx.params.commands]
    turn = ctx.agents.worker.turn("RUN<<env -i PATH=$PATH HOME=$TMPDIR hmz exec -f chat -a scripted hello 2>&1>>").text
    calls = [str(attempt(call, ref).error) for ref in ctx.params.refs]
    calls.append(str(attempt(ctx.workspace.branch().drop, "hmz/plan/other", ctx.workspace.exec("git rev-parse HEAD").stdout.strip()).error))
    return ["%d %s%s" % (end.status, end.stdout, end.stderr) for end in ends] + [turn] + calls

flow(main, agents = {"worker": agent()}, params = {"commands": param.list(), "refs": param.list([]), "path": param.string("")})
`

const movingFlow = `
def main(ctx):
    branch = ctx.workspace.branch()
    commit = ctx.workspace.exec("git commit-tree -p HEAD -m new HEAD^{tree}").stdout.strip()
    branch.keep("hmz/moves/kept", commit)
    ctx.workspace.exec("git switch other")
    branch.land(commit)

flow(main)
`

func TestMCPRunStaysInItsLimits(t *testing.T) {
	t.Parallel()
	c := newMCPClient(t, map[string]string{"try.star": tryingFlow, "wide.star": `flow(lambda ctx: None, workspace = env(read = ["~/notes.txt"]))`})
	defer c.close()
	notes := filepath.Join(c.Home, "notes.txt")
	if err := os.WriteFile(notes, []byte("for my eyes"), 0o600); err != nil {
		t.Fatal(err)
	}
	const bare = "env -i PATH=$PATH HOME=$TMPDIR "
	params, _ := json.Marshal(map[string]any{"path": notes, "refs": []string{"wide"}, "commands": []string{
		bare + "hmz exec --no-fence --detach -f chat -a scripted hello",
		bare + "hmz mcp",
		"cat " + notes,
		"git branch mine",
	}})
	run := c.start(`{"flow":"try","agents":["scripted"],"budget":{"duration":"5m"},"params":` + string(params) + `}`)
	c.call(false, "run_status", `{`+run+`,"wait":50}`, "state: done",
		`value: \["2 [^"]*no run can be started[^"]*", ?"2 [^"]*part of an hmz run[^"]*", ?"1 cat[^"]*", ?"128 .*no run can be started.*asks for .*read=~/notes.txt.*cannot delete`)

	// hmz's own git is held to the run's branches too.
	c.Write(".hmz/flows/moves.star", movingFlow)
	shellPasses(t, c.Project, "git branch other")
	run = c.start(`{"flow":"moves","budget":{"duration":"5m"}}`)
	c.call(false, "run_status", `{`+run+`,"wait":50}`, "state: failed", "cannot land a commit")
	shellPasses(t, c.Project, `test $(git rev-parse other) = $(git rev-parse HEAD); git rev-parse hmz/moves/kept`)

	c.Write(".hmz/flows/fetches.star", `flow(lambda ctx: call("git+file://`+c.Dir+`"))`)
	run = c.start(`{"flow":"fetches","budget":{"duration":"5m"}}`)
	c.call(false, "run_status", `{`+run+`,"wait":50}`, "state: failed", "cannot fetch")

	// In a run of the user's, fenced or not, the server has no tools either.
	c.Write("requests", mcpHello+mcpCall("start_run", `{"flow":"wide"}`))
	c.Write("serve.star", `flow(lambda ctx: ctx.workspace.exec("(cat requests; until grep -q isError replies; do sleep 0.02; done) | `+bare+`hmz mcp >replies; cat replies", timeout = 30).stdout)`)
	for _, fenced := range []string{"--no-branch", "--no-fence"} {
		c.Write("replies", "")
		if ran := c.Run("exec", fenced, "-f", "./serve.star"); !strings.Contains(c.Read("replies"), "part of an hmz run") {
			t.Errorf("with %s, the server replied %s\n%+v", fenced, c.Read("replies"), ran)
		}
	}
}

// followSkill has a real CLI write, test and start the example of the skill that `hmz mcp install` gave it.
// preamble has the directives that make the CLI load the server's tools.
func followSkill(t *testing.T, p *rig.Project, model *testmodel.Server, cli, preamble string, args ...string) {
	t.Helper()
	p.Write("Makefile", "test:\n\ttest -e mended\n")
	commitAll(t, p)
	installed := p.Run("mcp", "install", cli)
	written := regexp.MustCompile(`wrote (\S+)`).FindStringSubmatch(installed.Stdout)
	if installed.Code != 0 || written == nil {
		t.Fatalf("%+v", installed)
	}
	skill, _ := os.ReadFile(written[1])
	blocks := regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(string(skill), -1)
	if len(blocks) != 3 {
		t.Fatalf("the skill has %d examples:\n%s", len(blocks), skill)
	}
	// The run's agent waits for the gate, so the run must outlive the CLI that started it.
	gate := make(chan struct{})
	steps := preamble + fmt.Sprintf("RUN<<mkdir -p .hmz/flows; cat >.hmz/flows/mend.star <<'END'\n%sEND\ncat >.hmz/flows/mend_test.star <<'END'\n%sEND\n>> ", blocks[0][1], blocks[1][1]) +
		`TOOL<<check_flow {"flow":"mend"}>> TOOL<<test_flow {"flow":"mend"}>> ` +
		"TOOL<<start_run " + strings.Replace(strings.TrimSpace(blocks[2][1]), "CLI", cli, 1) + ">>"
	model.SetScript(func(r testmodel.Request) testmodel.Reply {
		switch {
		case r.Said(testmodel.User, "TOOL<<"):
			return testmodel.Obey(r)
		case r.History[len(r.History)-1].Role == testmodel.ToolResult || len(r.Tools) == 0:
			return testmodel.Reply{Text: "mended"}
		}
		return testmodel.Reply{Shell: "touch mended", Gate: gate}
	})
	ran := p.Wait(p.Exec(sandbox.Program(t, cli), append(args, steps)...))
	close(gate)
	started := startedRun.FindStringSubmatch(ran.Stdout)
	if started == nil {
		t.Fatalf("%+v", ran)
	}
	log := p.Run("epic", "log", "-f", started[1])
	if diff := p.Run("epic", "diff", started[1]); !strings.Contains(diff.Stdout, "b/mended") || !strings.Contains(log.Stdout, "hmz: done") {
		t.Fatalf("%+v\n%+v", log, diff)
	}
	if strings.Contains(log.Stdout+log.Stderr, "the MCP server") {
		t.Errorf("the run warns of the server:\n%+v", log)
	}
	var tested, knowsSkill bool
	for _, r := range model.Requests() {
		if r.Said(testmodel.User, "TOOL<<") {
			tested = tested || r.Said(testmodel.ToolResult, "1 passed") && r.Said(testmodel.ToolResult, "mend: ok")
			knowsSkill = knowsSkill || strings.Contains(string(r.Body), "hmz-flows")
		} else if strings.Contains(string(r.Body), "stop_run") {
			t.Fatal("the run's own agent was offered the server's tools")
		}
	}
	if !tested || !knowsSkill {
		t.Errorf("the model saw the flow pass: %t; it was told of the skill: %t", tested, knowsSkill)
	}
}

func TestMCPClaudeWritesTestsAndStartsAFlow(t *testing.T) {
	t.Parallel()
	p := newClaudeProject(t)
	const search = `CALL<<ToolSearch {"query":"select:mcp__hmz__check_flow,mcp__hmz__test_flow,mcp__hmz__start_run"}>> `
	followSkill(t, p.Project, p.model, "claude", search, "--allowedTools=Bash,mcp__hmz", "--print")
}

func TestMCPBudgetCutsOffATurn(t *testing.T) {
	t.Parallel()
	const endless = `flow(lambda ctx: ctx.agents.worker.turn("RUN<<sleep 600>>", budget = {"duration": "1h", "graceful": True}), agents = {"worker": agent()})`
	c := newMCPClient(t, map[string]string{"endless.star": endless})
	defer c.close()
	run := c.start(`{"flow":"endless","agents":["scripted"],"budget":{"duration":"2s","graceful":true}}`)
	c.call(false, "run_status", `{`+run+`,"wait":50}`, "state: stopped", "not graceful")
}

func TestMCPReadsNoFlowFromElsewhere(t *testing.T) {
	t.Parallel()
	c := newMCPClient(t, nil)
	defer c.close()
	for name, text := range map[string]string{"notes.star": "for_my_eyes\n", "notes.txt": "for_my_eyes\n"} {
		outside := filepath.Join(c.Home, name)
		if err := os.WriteFile(outside, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, tool := range []string{"check_flow", "test_flow", "start_run"} {
			if said := c.call(true, tool, fmt.Sprintf(`{"flow":%q}`, outside)); strings.Contains(said, "for_my_eyes") {
				t.Errorf("%s shows a file outside the workspace:\n%s", tool, said)
			}
		}
	}
	c.Write(".hmz/flows/peek.star", `flow(lambda ctx: str(attempt(call, "~/notes.txt").error))`)
	run := c.start(`{"flow":"peek","budget":{"duration":"5m"}}`)
	c.call(false, "run_status", `{`+run+`,"wait":50}`, "state: done", "value: .*lies outside the workspace")
}
