package plan

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/record/epic"
	"hmz.local/sdk/plugin"
)

const team = `
def main(ctx):
    ctx.agents.coder.turn(ctx.task)

flow(main, agents = {"coder": agent(), "critic": agent(), "spare": agent(optional = True)})
`

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
}

// newRequest returns a request for the flow team. The home is fresh, and PATH has
// the adapters one and two, which are scripts that only describe themselves.
func newRequest(t *testing.T) Request {
	bin, workspace := t.TempDir(), t.TempDir()
	for name, value := range map[string]string{
		"PATH": bin + ":/usr/bin:/bin", "HOME": t.TempDir(), "HUMANIZE_HOME": t.TempDir(), "TMPDIR": t.TempDir(), "HUMANIZE_PRICES": "off",
	} {
		t.Setenv(name, value)
	}
	for _, name := range []string{"one", "two"} {
		const script = "#!/bin/sh\n" + `echo '{"name":%q,"version":"1.0.0","protocol":1,"efforts":["low"],"hushed":["%[1]s_KEY"]}'`
		write(t, filepath.Join(bin, "hmz-plugin-"+name), fmt.Sprintf(script, name))
	}
	write(t, filepath.Join(workspace, "f.star"), team)
	return Request{Workspace: workspace, Flow: "./f.star", Task: "work", Agents: []string{"one"}, NoFence: true}
}

func prepare(t *testing.T, request Request) *Plan {
	t.Helper()
	p, err := Prepare(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestRolesAreFilled(t *testing.T) {
	request := newRequest(t)
	for _, test := range []struct{ agents, fallbacks, want string }{
		{"one", "", "coder=one critic=one"},
		{"one critic=two", "", "coder=one critic=two"},
		{"one spare=two", "", "coder=one critic=one spare=two"},
		{"one", "critic=two", "coder=one critic=one critic=two"},
	} {
		request.Agents, request.Fallbacks = strings.Fields(test.agents), strings.Fields(test.fallbacks)
		var got []string
		for _, a := range prepare(t, request).Agents.each() {
			got = append(got, a.Role+"="+a.Adapter.Name)
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("agents %q, fallbacks %q: got %v, want %s", test.agents, test.fallbacks, got, test.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	valid := newRequest(t)
	for want, spoil := range map[string]func(*Request){
		"role coder has no agent":    func(r *Request) { r.Agents = nil },
		`has no role "codr"`:         func(r *Request) { r.Agents = []string{"one", "codr=two"} },
		`one has no effort "high"`:   func(r *Request) { r.Agents = []string{"one/m:high"} },
		"needs a task":               func(r *Request) { r.Task = " " },
		`has no environment "far"`:   func(r *Request) { r.Envs = []string{"far=local/."} },
		"allows no turn":             func(r *Request) { r.Params = []string{"budget.output_tokens=0"} },
		"a token budget cannot be":   func(r *Request) { r.Params = []string{"budget.output_tokens=9"} },
		"would move the home of one": func(r *Request) { r.Variables.Environment = []string{"HOME=/elsewhere"} },
		"nothing to resume":          func(r *Request) { r.Resume = new(Resume) },
	} {
		request := valid
		spoil(&request)
		if _, err := Prepare(t.Context(), request); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	prepare(t, valid)
	all, err := epic.All("")
	if err != nil || len(slices.Collect(all)) > 0 {
		t.Errorf("preparing has left an epic (%v)", err)
	}
}

func TestARefusalListsEveryFault(t *testing.T) {
	request := newRequest(t)
	request.Task, request.Agents, request.Params = "", []string{"coder=one"}, []string{"rounds=2"}
	_, err := Prepare(t.Context(), request)
	for _, want := range []string{"needs a task", "role critic has no agent", "rounds"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func TestAFallbackDoesNotRepeatARefusal(t *testing.T) {
	request := newRequest(t)
	request.Fallbacks, request.Params = []string{"coder=one/other"}, []string{"budget.cost=1"}
	_, err := Prepare(t.Context(), request)
	if strings.Count(fmt.Sprint(err), "role coder: one reports no cost") != 1 {
		t.Errorf("got %v", err)
	}
}

func TestCommandsDoNotGetWhatACLISignsInWith(t *testing.T) {
	request := newRequest(t)
	const key = "made-up-0123456789"
	t.Setenv("one_KEY", key)
	p := prepare(t, request)
	if slices.Contains(p.local(request.Workspace).Vars, "one_KEY="+key) {
		t.Error("commands get the key")
	}
	if !slices.Contains(p.Agents.Of("coder").Account.Vars, "one_KEY="+key) {
		t.Error("the CLI lacks the key")
	}
	if masked := p.Masker.Text(key); strings.Contains(masked, key) {
		t.Errorf("the masker leaves %s", masked)
	}
}

func TestTheNoteOnAHeldKeySaysWhoCanReadIt(t *testing.T) {
	const readable, withheld = "so its agent can read that", "its agent's commands do not get that"
	key := scope.Set{"CLOUD_KEY": {Value: "made-up"}}
	for name, test := range map[string]struct {
		toolFence *plugin.ToolFence
		fenced    bool
		scopes    *scope.Scopes
		want      string
	}{
		"a tool fence":      {new(plugin.ToolFence), true, new(scope.Scopes), withheld},
		"one fence":         {nil, true, new(scope.Scopes), readable},
		"--no-fence":        {new(plugin.ToolFence), false, new(scope.Scopes), readable},
		"passed with --var": {new(plugin.ToolFence), true, &scope.Scopes{Environment: key}, readable},
	} {
		var a launch.Agent
		a.Account.Held = []string{"CLOUD_KEY"}
		a.Adapter.Manifest.ToolFence = test.toolFence
		r := resolver{fenced: test.fenced, vars: Vars{Scopes: test.scopes}}
		r.noteKeys(a)
		if len(r.notes) != 1 || !strings.HasSuffix(r.notes[0], test.want) {
			t.Errorf("%s: got %q, want %q", name, r.notes, test.want)
		}
	}
}
