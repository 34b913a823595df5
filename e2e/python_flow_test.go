package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
)

// pythonHead begins a small Python flow. The function's body follows it.
const pythonHead = `from hmz.flows import *
class Worker(Agent):
    _permission = %s
class Agents(AgentCollection):
    worker: Worker
@flow(agents=Agents, envs=EnvCollection, params=FlowParams)
async def small(task, *, agents, envs, params, ctx):
`

func smallPythonFlow(permission, body string) string {
	return fmt.Sprintf(pythonHead, permission) + "    " + strings.ReplaceAll(body, "\n", "\n    ") + "\n"
}

// projectWithPythonFlows returns a project whose user has the flows of testdata/python. Each of those asserts for itself.
func projectWithPythonFlows(t *testing.T) *rig.Project {
	t.Helper()
	p := rig.New(t)
	withPython(t, p)
	must(t, os.CopyFS(filepath.Join(p.Home, ".hmz", "flows"), os.DirFS("testdata/python")))
	return p
}

// tryPythonFlow takes an example of the manual to its end, in a project where all goes well.
func tryPythonFlow(t *testing.T, p *rig.Project, text string) {
	withPython(t, p)
	p.Write("example.py", text)
	p.Write("Makefile", "test:\n\t@true\n")
	p.Write("agent.yaml", "- when: Score\n  value: {score: 9, why: Good.}\n- value: {done: true, notes: Good.}\n")
	passes(t, p, "exec", "-f", "./example.py", "-a", "scripted/agent.yaml", "-b", "output_tokens=1000", "the task")
}

func TestPythonFlowTakesTurns(t *testing.T) {
	t.Parallel()
	p := projectWithPythonFlows(t)
	ran := p.Run("exec", "--json", "-f", "turns", "-a", "worker=scripted", "-a", "plain=scripted", "-b", "output_tokens=99999",
		"-p", "rounds=7", "-p", "pace=fast", "-p", "pause=90", "-p", "names=x,y", "-p", `inner={"depth": 4}`, "héllo")
	if got := fmt.Sprint(endingOf(t, ran).Value); ran.Code != 0 || got != "map[score:4]" {
		t.Fatalf("exit code %d and the value %s\n%s\n%s", ran.Code, got, ran.Stdout, ran.Stderr)
	}
	const printed = `{"type": "return", "id": 1}` + "\nfrom a child\nno end \ufffd\nfrom a thread 0\n"
	if !strings.Contains(ran.Stderr, printed) || !strings.Contains(ran.Stderr, "the last line\nthe session has ended\n") {
		t.Errorf("lines that the flow printed are missing or out of order:\n%s", ran.Stderr)
	}
	for _, name := range []string{"written", "vetoed"} {
		if _, err := os.Stat(filepath.Join(p.Dir, name)); err == nil {
			t.Errorf("an agent made the file %s", name)
		}
	}
}

func TestPythonFlowUsesEnvironmentsAndSubFlows(t *testing.T) {
	t.Parallel()
	p := projectWithPythonFlows(t)
	p.Write(".hmz/flows/clash/__init__.py", smallPythonFlow("Permission()", "pass"))
	p.Write(".hmz/flows/clash/_nested_errors.py", "")
	returnsASet := strings.Replace(smallPythonFlow("Permission()", "return {task}"), "=Agents", "=AgentCollection", 1)
	must(t, os.WriteFile(filepath.Join(p.Home, ".hmz", "flows", "neighbour.py"), []byte(returnsASet), 0o600))
	must(t, os.WriteFile(filepath.Join(p.Home, "hidden.py"), []byte(returnsASet), 0o600))
	if got := fmt.Sprint(execute(t, p, 0, "-f", "nested", "-a", "scripted", "-b", "duration=10m").Value); got != "400" {
		t.Errorf("the flow and its sub-flows spent %s tokens, want 400", got)
	}
}

func TestPythonFlowIsStoppedKilledAndResumed(t *testing.T) {
	t.Parallel()
	p := projectWithPythonFlows(t)
	midway := filepath.Join(p.Dir, "midway")
	isMidway := func() bool { return os.Remove(midway) == nil }

	first := startDoomed(t, p, "-f", "resumable", "-a", "scripted", "-b", "duration=10m")
	waitUntil(t, "the second turn is midway", isMidway)
	first.kill()
	first.wait()

	second := p.Command("exec", "--resume")
	var output strings.Builder
	second.Stdout = &output
	second.Stderr = &output
	must(t, second.Start())
	waitUntil(t, "the second turn is midway again", isMidway)
	must(t, second.Process.Signal(os.Interrupt))
	_ = second.Wait() // the exit code is checked below
	if code := second.ProcessState.ExitCode(); code != 130 || p.Read("tidied") != "yes" || !strings.Contains(output.String(), "tidied up") {
		t.Errorf("want exit code 130 after the finally block has run, got %d\n%s", code, &output)
	}

	p.Write("go", "")
	if got, want := execute(t, p, 0, "--resume").Value, "3 ['z', 'a'] 1.0 True SAY<<first>>"; got != want {
		t.Errorf("the resumed flow returned %q, want %q", got, want)
	}
}

func TestPythonFlowEndings(t *testing.T) {
	t.Parallel()
	const spend = "session = await agents['worker'].spawn()\nwhile True: await agents['worker'].run('go', session=session)"
	for name, c := range map[string]struct {
		permission, body string
		code             int
		want             string
	}{
		"spent budget": {body: spend, want: "budget is spent (150 output tokens)"},
		"exception":    {body: "raise KeyError('boom')", code: 1, want: "line 8, in small"},
		"crash":        {body: "import os\nos._exit(7)", code: 1, want: "hmz-runner-python ended before its flow did"},
		"internals":    {body: "from hmz.runtime.flowing import engine", code: 2, want: "small.py:8: hmz.runtime.flowing is internal"},
		"old":          {body: "pass\n@flow\ndef run(agents, task): pass", code: 2, want: "first-generation flow"},
		"rule":         {permission: "Permission(granular=[deny('./secrets')])", body: "pass", code: 2, want: "cannot enforce deny('./secrets')"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := rig.New(t)
			withPython(t, p)
			source := smallPythonFlow(cmp.Or(c.permission, "Permission()"), c.body)
			p.Write("small.py", strings.NewReplacer("    @flow", "@flow", "    def run", "def run").Replace(source))
			ran := p.Run("exec", "-f", "./small.py", "-a", "scripted", "-b", "output_tokens=150")
			if ran.Code != c.code || !strings.Contains(ran.Stderr, c.want) {
				t.Errorf("want exit code %d and %q, got %+v", c.code, c.want, ran)
			}
		})
	}
}

func TestPythonFlowGrantsAreNoWiderThanTheirPermissions(t *testing.T) {
	t.Parallel()
	if execute(t, projectWithPythonFlows(t), 0, "-f", "grants").Value != true {
		t.Error("most permissions were refused, so few grants were checked")
	}
}
