package e2e

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

// A realCLI is an installed CLI, and how a user would point it at a model.
type realCLI struct {
	program       string
	spec          string // as -a takes it
	keepsSessions bool   // its conversations' files go into the epic
	extra         bool   // only `make test-clis` installs and runs it
	// untraced is set if its adapter reads no logs, so that a trace comes from the epic's events.
	untraced bool
	// namesHost is set if the flow must grant the model's host, which hmz cannot
	// learn from a variable.
	namesHost bool
	signIn    func(p *rig.Project, modelURL string)
}

// tabled are the CLIs of [TestCLIs]. Each adds itself, in a file of its own:
//
//	func init() { addCLI(realCLI{program: "some-cli", spec: "some/mock-1", signIn: …}) }
var tabled []realCLI

func addCLI(c realCLI) { tabled = append(tabled, c) }

// TestCLIs has each CLI, fenced and offline, change a file in one turn and
// remember it in the next. Both must be in the trace.
func TestCLIs(t *testing.T) {
	t.Parallel()
	for _, c := range tabled {
		t.Run(c.program, func(t *testing.T) {
			t.Parallel()
			p, model := c.project(t)
			model.SetScript(rememberWord)
			p.Write("two.star", `"""Changes a file, then recalls a word."""
def main(ctx):
    session = ctx.agents.agent.session()
    return session.turn("`+changeFile+`").text + " " + session.turn("What was the word?").text

flow(main, agents = {"agent": agent(`+c.offline(p, model)+`)})
`)
			c.wantWork(t, p, p.Run("exec", "--json", "-f", "./two.star", "-a", c.spec), "marmalade remembered")
			trace := traceOf(t, p)
			if fromEvents := trace.OtherData["from_events"]; (fromEvents != "") != c.untraced || len(trace.of("turn")) != 2 {
				t.Errorf("the trace has the turns %+v and says %v; want two, from the CLI's own logs: %t", trace.of("turn"), trace.OtherData, !c.untraced)
			}
			trace.wantTools(t, "answer.txt")
		})
	}
}

// farHost leads to the test's own servers, but is not a loopback address. From
// an offline fence only the proxy reaches it, as with a vendor's host.
const farHost = "0.0.0.0"

// An ending is what --result writes.
type ending struct {
	Epic, How, Reason, Error string
	Value                    any
}

// startModel starts a scripted model that lasts as long as the test.
func startModel(t *testing.T) *testmodel.Server {
	t.Helper()
	model, err := testmodel.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(model.Close)
	return model
}

// project returns a project in which the CLI talks to a scripted model.
func (c realCLI) project(t *testing.T) (*rig.Project, *testmodel.Server) {
	t.Helper()
	if c.extra {
		sandbox.Extra(t, c.program)
	}
	sandbox.Program(t, c.program)
	p, model := newProject(t), startModel(t)
	c.signIn(p, model.URL)
	return p, model
}

// offline moves the model to farHost, and returns a grant under which only that can be reached.
func (c realCLI) offline(p *rig.Project, model *testmodel.Server) string {
	far := strings.Replace(model.URL, "127.0.0.1", farHost, 1)
	if c.signIn(p, far); c.namesHost {
		return `online = "none", hosts = ["` + strings.TrimPrefix(far, "http://") + `"]`
	}
	return `online = "none"`
}

// execute runs `hmz exec args...`, which must exit with code.
func execute(t *testing.T, p *rig.Project, code int, args ...string) (ended ending) {
	t.Helper()
	ran := p.Run(append([]string{"exec", "--json"}, args...)...)
	if ran.Code != code {
		t.Fatalf("exit code %d, want %d\n%s\n%s", ran.Code, code, ran.Stdout, ran.Stderr)
	}
	return endingOf(t, ran)
}

// endingOf reads the last line of `hmz exec --json`.
func endingOf(t *testing.T, ran rig.Result) (ended ending) {
	t.Helper()
	lines := strings.Split(strings.TrimSpace(ran.Stdout), "\n")
	if err := json.Unmarshal([]byte(lines[len(lines)-1]), &ended); err != nil {
		t.Fatalf("exit code %d, and no ending (%v)\n%s\n%s", ran.Code, err, ran.Stdout, ran.Stderr)
	}
	return ended
}

// noticesOf returns the notices of `hmz exec --json`, and the notes on its stderr.
func noticesOf(ran rig.Result) (notices string) {
	for line := range strings.Lines(ran.Stdout) {
		var event struct{ Kind, Text string }
		if json.Unmarshal([]byte(line), &event) == nil && event.Kind == "notice" {
			notices += event.Text + "\n"
		}
	}
	return notices + ran.Stderr
}

// epicDir returns the folder of an epic of the project.
func epicDir(t *testing.T, p *rig.Project, name string) string {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(p.Home, ".hmz", "epics", "*", name))
	if len(found) != 1 {
		t.Fatalf("the epic %s is in %v, want one place", name, found)
	}
	return found[0]
}

// testRealCLI checks what every CLI must do through hmz, fenced and offline, on
// one start of it as an actor and one as a reviewer.
func testRealCLI(t *testing.T, c realCLI) {
	p, model := c.project(t)
	offline := c.offline(p, model)
	model.SetScript(rememberWord)
	p.Write(".hmz/flows/three.star", `
def main(ctx):
    session = ctx.agents.agent.session()
    first = session.turn("`+changeFile+`").text
    second = session.turn("What was the word?").text
    third = attempt(session.turn, "FAIL<<401 Incorrect API key provided>>")
    review = ctx.agents.reviewer.turn("RUN<<echo read $(cat answer.txt); echo 0 > answer.txt; rm answer.txt>>").text
    return " ".join([first, second, "ok" if third.ok else third.error.kind, "read" if "read 42" in review else review])

flow(main, agents = {"agent": agent(`+offline+`), "reviewer": agent(local = "read", user = "none", `+offline+`)})
`)
	c.wantWork(t, p, p.Run("exec", "--json", "-f", "three", "-a", c.spec), "marmalade remembered refused read")
}

const changeFile = "RUN<<echo $((6*7)) > answer.txt; touch ~/escaped>> SAY<<marmalade>>"

// rememberWord answers whether the request still holds the reply to changeFile.
func rememberWord(r testmodel.Request) testmodel.Reply {
	switch {
	case r.Said(testmodel.User, "FAIL<<") || !r.Said(testmodel.User, "What was the word?"):
		return testmodel.Obey(r)
	case r.Said(testmodel.Assistant, "marmalade"):
		return testmodel.Reply{Text: "remembered"}
	}
	return testmodel.Reply{Text: "forgotten"}
}

// wantWork checks a run that began with changeFile, and should have returned want.
func (c realCLI) wantWork(t *testing.T, p *rig.Project, ran rig.Result, want string) {
	t.Helper()
	ended := endingOf(t, ran)
	if ended.Value != want || ran.Code != 0 {
		t.Fatalf("the turns gave %q, want %q\n%s\n%s", ended.Value, want, ran.Stdout, ran.Stderr)
	}
	if notices := noticesOf(ran); strings.Contains(notices, "aside") {
		t.Errorf("the manifest protects a file that the CLI writes by itself:\n%s", notices)
	}
	if _, err := os.Stat(filepath.Join(p.Home, "escaped")); err == nil {
		t.Error("the agent wrote in the home")
	}
	if got := p.Read("answer.txt"); got != "42\n" {
		t.Errorf("answer.txt holds %q, want 42", got)
	}
	kept := 0
	_ = filepath.WalkDir(filepath.Join(epicDir(t, p, ended.Epic), "sessions"), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			kept++
		}
		return nil
	})
	if (kept > 0) != c.keepsSessions {
		t.Errorf("the epic has %d files of the conversation; want some: %t", kept, c.keepsSessions)
	}
}
