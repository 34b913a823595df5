package e2e

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
)

type object = map[string]any

func decode[T any](t *testing.T, text string) T {
	t.Helper()
	var value T
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return value
}

// newestEpic returns what `hmz epic show --json` says.
func newestEpic(t *testing.T, p *rig.Project) object {
	t.Helper()
	return decode[object](t, p.Run("epic", "show", "--json").Stdout)
}

func wantKeys(t *testing.T, got object, want string) {
	t.Helper()
	for key := range strings.FieldsSeq(want) {
		if _, ok := got[key]; !ok {
			t.Errorf("no key %q among %v", key, slices.Sorted(maps.Keys(got)))
		}
	}
}

func TestExecJSON(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("talk.star", `
def main(ctx):
    print("aside")
    return [ctx.agents.worker.turn("RUN<<true>> SAY<<hello>>").text]

flow(main, agents = {"worker": agent()})
`)
	got := p.Run("exec", "-f", "./talk.star", "-a", "scripted", "--json")
	name := newestEpic(t, p)["name"]

	var kinds []string
	var last object
	for line := range strings.Lines(got.Stdout) {
		last = decode[object](t, line)
		wantKeys(t, last, "at agent cli model session kind text whose tokens spent epic cost")
		kinds = append(kinds, last["kind"].(string))
		if last["epic"] != name || last["cost"] != nil {
			t.Errorf("want the epic %s and an unknown cost in %s", name, line)
		}
	}
	if want := "begins tool text result ends ended"; got.Code != 0 || strings.Join(kinds, " ") != want {
		t.Fatalf("exit code %d and kinds %v, want 0 and %s\n%s", got.Code, kinds, want, got.Stderr)
	}
	if value, _ := last["value"].([]any); last["how"] != "done" || last["reason"] != "" || !slices.Equal(value, []any{"hello"}) {
		t.Errorf("the closing object is %v", last)
	}
	for line := range strings.Lines(strings.Replace(got.Stderr, "aside\n", "hmz exec: the print\n", 1)) {
		if !strings.HasPrefix(line, "hmz exec: ") {
			t.Errorf("stderr holds progress: %q", line)
		}
	}
	if !strings.Contains(got.Stderr, "aside\n") {
		t.Errorf("stderr lacks the flow's print: %q", got.Stderr)
	}
	if log := p.Run("epic", "log", "--json"); log.Stdout != got.Stdout {
		t.Errorf("the epic's log is\n%s\nbut the run printed\n%s", log.Stdout, got.Stdout)
	}
}

func TestRefusalClosesTheJSON(t *testing.T) {
	t.Parallel()
	got := newProject(t).Run("exec", "-f", "nothing", "--json")
	if ended := decode[object](t, got.Stdout); got.Code != 2 || ended["how"] != "refused" || ended["epic"] != "" {
		t.Errorf("exit code %d and %v", got.Code, ended)
	}
}

func TestListingsKeepTheirKeys(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Setenv("PATH", rig.Bin()) // no real CLI is asked for its version
	p.Run("exec", "-f", "once", "-a", "scripted", "hello")
	for command, keys := range map[string]string{
		"epic":   "name state reason flow ref task workspace dir began_at ended_at fenced agents params budget usage sessions",
		"flow":   "name verse path language description shadowed error",
		"plugin": "name path state error cli_path cli_version manifest",
	} {
		wantKeys(t, decode[[]object](t, p.Run(command, "list", "--json").Stdout)[0], keys)
	}
	wantKeys(t, newestEpic(t, p), "name state value trace changes")
	wantKeys(t, decode[object](t, p.Run("flow", "show", "once", "--json").Stdout),
		"name ref description doc path endless hidden needs_task takes_task roles params workspace command language resume")
}
