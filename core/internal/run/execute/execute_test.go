package execute

import (
	"encoding/json"
	"errors"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/plan"
	"hmz.local/sdk/plugin/failure"
)

// TestMain gives the tests an empty environment, a fresh home and the scripted agent, which needs no model.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("/tmp", "t") // short, since it holds sockets
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(home)
	build := exec.Command("go", "build", "-o", filepath.Join(home, "hmz-plugin-scripted"), "hmz.local/plugins/scripted")
	build.Stderr = os.Stderr
	err = build.Run()
	os.Clearenv()
	if err := errors.Join(err, os.Setenv("HOME", home), os.Setenv("TMPDIR", home), os.Setenv("HUMANIZE_PRICES", "off"), os.Setenv("PATH", home+":/usr/bin:/bin")); err != nil {
		log.Panic(err)
	}
	m.Run()
}

// newRequest returns a request for a flow with one agent, whose function has that body.
func newRequest(t *testing.T, body string) plan.Request {
	request := plan.Request{Workspace: t.TempDir(), Flow: "./f.star", Agents: []string{"scripted"}, NoFence: true}
	setFlow(t, request, body)
	return request
}

func setFlow(t *testing.T, request plan.Request, body string) {
	source := "def main(ctx):" + body + "\n\nflow(main, agents = {\"a\": agent()})\n"
	if err := os.WriteFile(filepath.Join(request.Workspace, "f.star"), []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
}

type outcome struct {
	*event.Ending
	events []event.Event // as the front end got them
	dir    string
}

func (o outcome) texts(kind event.Kind) string {
	var texts []string
	for _, e := range o.events {
		if e.Kind == kind {
			texts = append(texts, e.Text)
		}
	}
	return strings.Join(texts, "|")
}

func run(t *testing.T, request plan.Request) (o outcome) {
	t.Helper()
	request.Began = func(dir string) { o.dir = dir }
	request.Sink = event.SinkFunc(func(batch []event.Event) error {
		o.events = append(o.events, batch...)
		return nil
	})
	p, err := plan.Prepare(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	o.Ending = Run(t.Context(), p).Ending
	if last := o.events[len(o.events)-1]; last.Kind != event.Ended {
		t.Errorf("the last event is %s", last.Kind)
	}
	return o
}

func TestATurnAndACommand(t *testing.T) {
	got := run(t, newRequest(t, `
    word = ctx.agents.a.turn("SAY<<hello>>").text
    return ctx.workspace.exec(["echo", word]).stdout`))
	if !got.Success || string(got.Value) != `"hello\n"` || got.texts(event.Runs) != "echo hello" {
		t.Errorf("got %+v after the commands %q", got.Ending, got.texts(event.Runs))
	}
	if recorded, err := epic.Open(got.dir); err != nil || recorded.State != string(event.HowDone) {
		t.Errorf("the epic is %q (%v)", recorded.State, err)
	}
}

func TestAFailedTurnFailsTheRun(t *testing.T) {
	got := run(t, newRequest(t, `
    ctx.agents.a.turn("FAIL<<refused>>")
    print("went on")`))
	if got.How != event.HowFailed || got.Kind != failure.Refused || got.texts(event.Printed) != "" {
		t.Errorf("got %+v, and it printed %q", got.Ending, got.texts(event.Printed))
	}
}

func TestASpentBudgetStopsTheRun(t *testing.T) {
	request := newRequest(t, `
    for word in ["1", "2", "3", "4"]:
        print(ctx.agents.a.turn(word).text)`)
	request.Params = []string{"budget.output_tokens=150"} // a turn takes 100
	got := run(t, request)
	if got.How != event.HowStopped || got.Kind != failure.Budget || got.Success || got.texts(event.Printed) != "1|2" {
		t.Errorf("got %+v after %q", got.Ending, got.texts(event.Printed))
	}
}

func TestAResumeRepeatsNothing(t *testing.T) {
	const body = `
    word = ctx.agents.a.turn("SAY<<first>>").text
    scratch = ctx.workspace.scratch()
    scratch.exec("echo once >> count")
    ctx.agents.a.turn("SAY<<second>>")
    ctx.agents.a.turn("SAY<<third>>")
    return word + " " + scratch.read("count")`
	request := newRequest(t, body)
	request.Params = []string{"budget.output_tokens=150"}
	if first := run(t, request); first.How != event.HowStopped {
		t.Fatalf("the first run: %+v", first.Ending)
	}

	resume := plan.Request{Workspace: request.Workspace, Resume: new(plan.Resume), Params: []string{"budget.output_tokens=1k"}, NoFence: true}
	wantRefusal := func(want string) {
		t.Helper()
		if _, err := plan.Prepare(t.Context(), resume); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	setFlow(t, request, strings.Replace(body, "first", "other", 1))
	wantRefusal("the flow has changed")

	setFlow(t, request, body)
	got := run(t, resume)
	if string(got.Value) != `"first once\n"` || got.texts(event.Text) != "third" || got.texts(event.Runs) != "" {
		t.Errorf("got %+v, with the words %q and the commands %q", got.Ending, got.texts(event.Text), got.texts(event.Runs))
	}
	wantRefusal("is done")
}

func TestASecretReachesTheFlowButNoRecord(t *testing.T) {
	const token = "made-up-Zx81Kq0pLm4Tt7"
	t.Setenv("SOURCE", token)
	request := newRequest(t, `
    token = ctx.workspace.exec("printf %s $DEPLOY_TOKEN").stdout
    print(token)
    return ctx.agents.a.turn(token).text`)
	request.Variables.Environment = []string{"DEPLOY_TOKEN=${SOURCE}"}
	got := run(t, request)
	if string(got.Returned()) != `"`+token+`"` || strings.Contains(string(got.Value), token) {
		t.Errorf("the flow returned %s, shown as %s", got.Returned(), got.Value)
	}
	for _, e := range got.events {
		if strings.Contains(e.Text, token) {
			t.Errorf("a %s event shows the secret", e.Kind)
		}
	}
	err := filepath.WalkDir(got.dir, func(path string, _ fs.DirEntry, err error) error {
		if text, _ := os.ReadFile(path); strings.Contains(string(text), token) {
			t.Errorf("%s holds the secret", path)
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}

func TestCopiesGoWithARunThatIsDone(t *testing.T) {
	request := newRequest(t, "")
	const source = `
def main(ctx):
    ctx.workspace.write("file", "text")
    copies = [ctx.workspace.clone(), ctx.envs.pool.instance()]
    texts = [copy.read("file") for copy in copies]
    folders = [copy.exec("pwd").stdout.strip() for copy in copies]
    copies[0].remove()
    return texts + [attempt(lambda: copies[0].read("file")).error.kind] + folders

flow(main, agents = {"a": agent()}, envs = {"pool": env(pool = True)})
`
	if err := os.WriteFile(filepath.Join(request.Workspace, "f.star"), []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	request.Envs = []string{"pool=local/."}
	got := run(t, request)
	var value []string
	if err := json.Unmarshal(got.Value, &value); err != nil || !slices.Equal(value[:3], []string{"text", "text", string(failure.NotFound)}) {
		t.Fatalf("got %+v with %s", got.Ending, got.Value)
	}
	for _, folder := range value[3:] {
		if _, err := os.Stat(folder); err == nil {
			t.Errorf("%s is still there", folder)
		}
	}
}
