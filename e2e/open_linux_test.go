package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

func TestOpenSaysWhyItCannot(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	d.hmz(2, "no run is recorded", "epic", "open")
	d.Write(".hmz/flows/two.star", `flow(lambda ctx: [a.turn("hi") for a in (ctx.agents.reader, ctx.agents.reviewer)] and None,
    agents = {"reader": agent(), "reviewer": agent(), "idle": agent()})`)
	d.hmz(0, "", "exec", "-f", "two", "-a", "scripted")
	name := decode[object](t, d.hmz(0, "", "epic", "show", "--json"))["name"].(string)
	d.hmz(2, "name one of: reader, reviewer", "epic", "open")
	d.hmz(2, "name one of: reader, reviewer", "epic", "open", "re")
	d.hmz(2, "the roles of the newest epic are: reader, reviewer, idle", "epic", "open", "nobody")
	d.hmz(2, `no conversation of a role "idle"`, "epic", "open", name, "idle")
	d.hmz(2, "adapter of scripted does not say how", "epic", "open", "rev")

	elsewhere := deck{rig.New(t), t}
	elsewhere.hmz(0, "", "epic", "import", d.hmz(0, "", "epic", "export"))
	elsewhere.hmz(2, "was imported", "epic", "open", "reader")

	d.hmz(0, "", "exec", "--resume", "--redo=2")
	d.hmz(2, "has gone on from "+name, "epic", "open", name, "reader")
	d.hmz(2, "adapter of scripted does not say how", "epic", "open", "reader")
}

// An opening is a run of a real CLI under an account, whose conversation a person then opens.
type opening struct {
	deck
	followUp atomic.Pointer[testmodel.Request]
}

func newOpening(t *testing.T, cli string, flags ...string) *opening {
	t.Helper()
	t.Parallel()
	sandbox.Program(t, cli)
	if _, err := exec.LookPath("tmux"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("tmux is not installed: run `make servers`")
	}
	o, model := &opening{deck: newDeck(t)}, startModel(t)
	model.SetScript(func(r testmodel.Request) testmodel.Reply {
		switch {
		case r.Said(testmodel.User, "and what else") && r.Said(testmodel.Assistant, "the first answer"):
			o.followUp.CompareAndSwap(nil, &r)
			return testmodel.Reply{Text: "the second answer"}
		case r.Said(testmodel.User, "begin the work"):
			return testmodel.Reply{Text: "the first answer"}
		}
		return testmodel.Reply{Text: "aside"}
	})
	o.Setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
	o.writeHome(".codex/config.toml", fmt.Sprintf("check_for_update_on_startup = false\n[projects.%q]\ntrust_level = \"trusted\"\n", o.Dir))
	shellPasses(t, o.Project, "git add .; git commit -qm start")
	piping(t, o.Project, rig.Canary, 0, "account", "add", cli+"@work", "--url", model.URL, "--models", "mock-1")
	o.hmz(0, "the first answer", append([]string{"exec", "-f", "once", "-a", cli + "@work", "begin the work"}, flags...)...)
	return o
}

// converse opens the conversation, says more and leaves.
func (o *opening) converse(leave string) *testmodel.Request {
	const sums = "cd ~/.hmz/epics; find . -type f | sort | xargs sha256sum"
	before := o.Wait(o.Exec("sh", "-c", sums)).Stdout
	o.hmz(2, "needs a terminal", "epic", "open")

	w := &pane{o.t, o.Project, filepath.Join(sandbox.TempDir(o.t), "tmux")}
	w.tmux("new-session", "-d", "-x", "120", "-y", "40", "sh", "-c", `hmz epic open; echo "hmz left with $?"; exec cat`)
	o.t.Cleanup(func() {
		if o.t.Failed() {
			o.t.Logf("the terminal shows\n%s", w.screen())
		}
		w.tmux("kill-server")
	})
	w.expect("the first answer")
	o.hmz(2, "open in another terminal", "epic", "open")
	// A CLI takes an Enter that comes fast after typed keys for part of a paste, so the words are really pasted.
	say := func(line, answer string) {
		w.tmux("set-buffer", line)
		w.tmux("paste-buffer", "-p")
		w.expect(line)
		w.press("Enter")
		w.expect(answer)
	}
	say("and what else", "the second answer")
	say(leave, "hmz left with 0")

	if after := o.Wait(o.Exec("sh", "-c", sums)).Stdout; after != before || before == "" {
		o.t.Errorf("the epic was\n%s\nand is\n%s", before, after)
	}
	request := o.followUp.Load()
	if request.Key != rig.Canary || request.Model != "mock-1" {
		o.t.Errorf("the model %q was asked, or not with the account's key", request.Model)
	}
	return request
}

// wantMove checks that the model was told where the copy of a run on a branch lies.
func (o *opening) wantMove(request *testmodel.Request, lead string) {
	branch := decode[object](o.t, o.hmz(0, "", "epic", "show", "--json"))["branch"].(object)
	if want := lead + branch["workdir"].(string); !strings.Contains(string(request.Body), want) {
		o.t.Errorf("the model was not told %s", want)
	}
}

func TestOpenOnClaude(t *testing.T) {
	o := newOpening(t, "claude", "--branch")
	o.writeHome(".hmz/providers/claude/work/home/.claude.json", fmt.Sprintf(`{"hasCompletedOnboarding": true, "projects": {%q: {"hasTrustDialogAccepted": true}}}`, o.Dir))
	o.wantMove(o.converse("/exit"), `The work is now in \"`)
}

func TestOpenOnCodex(t *testing.T) {
	o := newOpening(t, "codex", "--branch")
	request := o.converse("/quit")
	o.wantMove(request, "<cwd>")
	if body := string(request.Body); strings.LastIndex(body, "workspace-write") <= strings.LastIndex(body, "danger-full-access") {
		t.Errorf("codex has kept the run's full access: %s", body)
	}
}
