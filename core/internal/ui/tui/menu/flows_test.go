package menu_test

import (
	"reflect"
	"strings"
	"testing"

	"hmz.local/core/internal/env/gitrepo/gittest"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/run/plan"
	"hmz.local/core/internal/ui/setup"
	"hmz.local/core/internal/ui/tui/menu"
)

const (
	body  = "def main(ctx):\n    return ctx.task\n"
	forge = `"""打造 a thing\x1b[2J\x1b]0;title\x07, with a description far too long for any narrow terminal to hold."""
` + body + `flow(main, endless = True, agents = {"actor": agent(), "critic": agent(local = "read", optional = True)}, envs = {"lab": env()},
    params = {
        "rounds": param.int(3, min = 1, help = "How many\x1b[45m rounds."), "goal": param.string(), "quick": param.bool(False),
        "mode": param.choice("a", ["a", "b", "c"]), "api_key": param.string(""), "note": param.string(""),
    })
`
	pusher = body + `flow(main, trusted = {"push": ["git", "push"]})` + "\n"
)

func (u *user) chosen() setup.Setup {
	u.t.Helper()
	chosen, ok := u.last.(menu.Chosen)
	if !ok {
		u.t.Fatalf("ended with %#v:\n%s", u.last, u.text())
	}
	return chosen.Setup
}

func TestAFlowIsSetUpAndRemembered(t *testing.T) {
	w := newFixture(t)
	w.project("flows/forge.star", forge)
	w.settings("# mine\nruntimes:\n  docker:\n    box: {workdir: /srv}\n")
	open(t, menu.Settings(w.workspace, "accounts")).addKey("paid")

	u := open(t, menu.Flows(w.workspace, "")).sees("chat").keys("打造").misses("chat").sees("Role critic Can read the folder that it works in, but not", "forge.star").keys("enter")
	u.keys("ctrl+s").sees("environment lab has no machine").keys("enter", "ssh@nowhere").sees("no ssh runtime").keys("esc").choose("docker@box")
	u.keys("ctrl+s").sees("param goal needs a value").keys("速く", "enter")
	u.keys("ctrl+s").sees("so it needs one").keys("soon").sees("error:").keys("ctrl+u", "0").sees("allows no turn").keys("ctrl+u", "90m", "enter")
	u.at("rounds").sees("How many rounds.").keys("0", "enter").sees("too small").keys("left", "1", "enter")
	u.choose("quick", "mode", "c").at("api_key").paste(madeUp).misses(madeUp).keys("enter").misses(madeUp)
	u.choose("actor", "Account", "paid", "Model", "small", "Effort", "high", "Done").sees("fake@paid/small:high").keys("ctrl+s")

	want := plan.Request{
		Workspace: w.workspace, Flow: "forge", Task: "go", Agents: []string{"actor=fake@paid/small:high"}, Envs: []string{"lab=docker@box"},
		Params: []string{"api_key=" + madeUp, "budget.duration=90m", "goal=速く", "mode=c", "quick=true", "rounds=10"},
	}
	if got := u.chosen().Request(w.workspace, "go"); !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v", got)
	}
	w.holds("settings.yaml", "# mine", "flow: forge", "duration: PT1H30M", "actor: fake@paid/small:high", "lab: docker@box")
	w.lacks("settings.yaml", madeUp)

	want.Params = append([]string{"budget.duration=1h30m"}, want.Params[2:]...)
	if setup, ok := setup.Remembered(w.workspace, ""); !ok || !reflect.DeepEqual(setup.Request(w.workspace, "go"), want) {
		t.Fatalf("remembered %v, %+v", ok, setup)
	}
	if _, ok := setup.Remembered(t.TempDir(), ""); ok {
		t.Fatal("another workspace remembers it")
	}

	// What no longer fits the flow is dropped, and the user is asked again.
	w.project("flows/forge.star", body+`flow(main, params = {"rounds": param.int(1, max = 5)})`)
	if setup, ok := setup.Remembered(w.workspace, ""); ok || setup.Flow != "forge" || len(setup.Agents)+len(setup.Envs) != 0 || len(setup.Params) != 1 {
		t.Fatalf("remembered %v, %+v", ok, setup)
	}
	open(t, menu.Settings(w.workspace, "workspace")).choose("Yes").sees("forgotten")
	w.lacks("settings.yaml", "workspaces")
}

func TestTheProjectsDefaultsAreShownAndNotCopied(t *testing.T) {
	w := newFixture(t)
	w.project("flows/forge.star", forge)
	w.project("defaults.yaml", "flows:\n  forge:\n    agents: fake/large\n    envs: {lab: local/tmp}\n    params: {goal: ship, rounds: 7}\n    budget: {cost: 5}\n")
	u := open(t, menu.Flows(w.workspace, "forge")).sees("fake/large (project)", "ship (project)", "5 (project)")
	u.at("rounds").keys("9", "enter").misses("7 (project)").keys("delete").sees("7 (project)")
	u.choose("actor", "Model").keys("qwen3:8b", "enter", "esc").choose("Save and use")
	if got := u.chosen().Request(w.workspace, ""); len(got.Params)+len(got.Envs) != 0 || !reflect.DeepEqual(got.Agents, []string{"actor=fake/qwen3:8b"}) {
		t.Fatalf("got %+v", got)
	}
}

func TestATrustedCommandIsAskedAboutEachTime(t *testing.T) {
	w := newFixture(t)
	w.project("flows/pusher.star", pusher)
	for range 2 {
		u := open(t, menu.Flows(w.workspace, "pusher")).keys("enter").sees("outside the fence", `"push"`).keys("enter")
		if u.last != nil {
			t.Fatalf("enter alone allowed it: %#v", u.last)
		}
		request := u.keys("ctrl+s").choose("Yes").chosen().Request(w.workspace, "go")
		if !reflect.DeepEqual(request.Allow, []string{"push"}) {
			t.Fatalf("got %+v", request)
		}
		if setup, ok := setup.Remembered(w.workspace, "pusher"); ok || setup.Allow != nil {
			t.Fatalf("remembered %v, %+v", ok, setup)
		}
	}
}

func TestTheForgeIsAskedAboutEachTime(t *testing.T) {
	w := newFixture(t)
	w.project("flows/triage.star", body+"flow(main, forge = True)\n")
	u := open(t, menu.Flows(w.workspace, "triage")).keys("ctrl+s").sees("Allow forge", "in your name").misses("outside the fence")
	if allowed := u.choose("Yes").chosen().Allow; !reflect.DeepEqual(allowed, []string{"forge"}) {
		t.Fatalf("allowed %v", allowed)
	}
	if _, ok := setup.Remembered(w.workspace, "triage"); ok {
		t.Fatal("it would start again without asking")
	}
}

func TestTheWorkGoesWhereTheUserOrTheProjectSays(t *testing.T) {
	w := newFixture(t)
	w.project("flows/plain.star", body+"flow(main)\n")
	w.project("defaults.yaml", "branch: true\n")
	for choice, want := range map[string]plan.Request{
		"": {}, "workspace": {NoBranch: true}, "branch": {Branch: new("")}, "pull request": {Branch: new(""), PullRequest: true},
	} {
		u := open(t, menu.Flows(w.workspace, "plain")).at("goes to").sees("branch (project)")
		if choice != "" {
			u.choose("goes to", choice).misses("(project)")
		}
		want.Flow = "plain"
		if got := u.keys("ctrl+s").chosen().Request("", ""); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v", choice, got)
		}
	}
}

func TestAnOfferedFlowIsInstalled(t *testing.T) {
	w := newFixture(t)
	repo, index := gittest.New(t), gittest.New(t)
	commit := repo.Commit(map[string]string{"flow.star": pusher})
	index.Commit(map[string]string{
		"flows/shipit/1.0.0/flow.yaml": "name: shipit\nversion: 1.0.0\ndescription: \"Ships\\e[2J it.\"\nrepo: " + repo.URL() + "\ncommit: " + commit + "\n",
	})
	if _, err := flowverse.Add(t.Context(), w.workspace, index.URL(), "acme"); err != nil {
		t.Fatal(err)
	}
	u := open(t, menu.Flows(w.workspace, "")).sees("Not installed").keys("shipit").sees("enter install").keys("enter").sees("asks for", "trusted push")
	u.choose("Uninstall").sees("Uninstalled", "enter install").keys("enter").choose("Set it up").keys("enter").choose("Yes")
	if got := u.chosen().Flow; got != "shipit" {
		t.Fatalf("chose %q", got)
	}
}

func TestFaultsAreShownWithTheirCause(t *testing.T) {
	w := newFixture(t)
	w.project("flows/broken.star", "def main(:\n")
	open(t, menu.Flows(w.workspace, "")).keys("broken").sees("cannot be loaded", "want ')'").misses("enter")
	open(t, menu.Flows(w.workspace, "chta")).sees("error:", "chta")
	for text, cause := range map[string]string{"details: [\n": "YAML", "workspaces: [a]\n": "lines are needed"} {
		w.settings(text)
		u := open(t, menu.Flows(w.workspace, "chat")).sees(cause).keys("ctrl+s")
		if _, ok := setup.Remembered(w.workspace, ""); ok || u.last != nil || w.read("settings.yaml") != text {
			t.Fatalf("%q: ended with %#v, and left %q", text, u.last, w.read("settings.yaml"))
		}
	}
}

func TestPastesAndLeaving(t *testing.T) {
	w := newFixture(t)
	w.project("flows/forge.star", forge)
	u := open(t, menu.Flows(w.workspace, "")).paste(strings.Repeat("宽"+hostile, 1<<16)).keys("esc", "forge", "enter")
	u.at("note").paste(strings.Repeat("x", 1<<20)).sees("at most 64 KiB").paste("a,b=c").sees("another param").keys("ctrl+u")
	u.paste(strings.Repeat("宽", 300)+hostile+"one\ntwo\n").sees("宽one two").keys("home", "enter")
	u.keys("esc").sees("lose what you changed").keys("enter").sees("not saved").keys("esc").choose("Yes").keys("esc", "esc")
	if u.last != (menu.Closed{}) || w.read("settings.yaml") != "" {
		t.Fatalf("ended with %#v, and wrote %q", u.last, w.read("settings.yaml"))
	}
}
