package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hmz.local/e2e/internal/rig"
)

const farTurn = `
def main(ctx):
    return ctx.agents.a.turn(ctx.task, env = ctx.envs.far).text

flow(main, agents = {"a": agent()}, envs = {"far": env()})
`

func TestClaudeWorksOnAMachineWithNoKeyAndNoRoute(t *testing.T) {
	t.Parallel()
	p, model := realClaude().project(t)
	target, server := sshTarget(t, p)
	p.Write("far.star", farTurn)
	port := model.URL[strings.LastIndex(model.URL, ":")+1:]
	ended := execute(t, p, 0, "-f", "./far.star", "-a", "claude", "-e", "far="+target.spec+"/~",
		"RUN<<env >seen; bash -c 'echo >/dev/tcp/127.0.0.1/"+port+"' 2>/dev/null || echo no route>>")
	if !strings.HasSuffix(fmt.Sprint(ended.Value), "no route") {
		t.Errorf("claude said %q", ended.Value)
	}
	if seen := server.Run("cat seen"); strings.Contains(seen, rig.Canary) || !strings.Contains(seen, "PATH=") || strings.Contains(seen, "HUMANIZE_PRICES") {
		t.Errorf("the key, or a variable that was not named, crossed:\n%s", seen)
	}
	if !there(filepath.Join(epicDir(t, p, ended.Epic), "sessions/claude/projects/*/*.jsonl")) {
		t.Error("the conversation did not come home")
	}
	server.Run("rm -r .hmz/pointers") // what the folder pointed at must outlast the run
	if left := filesUnder(filepath.Join(server.Home, ".hmz")); left != "" {
		t.Errorf("it left behind:\n%s", left)
	}
}

func TestADroppedLink(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	target, server := sshTarget(t, p)
	p.Write("drop.star", `
def main(ctx):
    wait = "test -e %s || { touch %s; setsid sh -c 'while sleep 0.05; do echo >beat; done' & sleep 600; }"
    session = ctx.agents.a.session(env = ctx.envs.far)
    session.turn("SAY<<first>>")
    history = session.turn("RUN<<%s>> HISTORY<<>>" % (wait % ("turn", "turn"))).text
    ctx.envs.far.exec(wait % ("command", "command"), check = True)
    return ["first" in history, ctx.envs.far.exec("rm beat; sleep 0.3; test ! -e beat").status]

flow(main, agents = {"a": agent()}, envs = {"far": env()})
`)
	go func() {
		for _, mark := range []string{"turn", "command"} {
			for !there(filepath.Join(server.Home, mark)) && t.Context().Err() == nil {
				time.Sleep(50 * time.Millisecond)
			}
			server.Down()
			time.Sleep(600 * time.Millisecond)
			server.Up()
		}
	}()
	ran := p.Run("exec", "--json", "-f", "./drop.star", "-a", "scripted", "-e", "far="+target.spec+"/~")
	if got := fmt.Sprint(endingOf(t, ran).Value); got != "[true 0]" || strings.Count(ran.Stderr, "connecting again") != 2 {
		t.Errorf("the conversation went on, and the status of a look for survivors: %s\n%s\n%s", got, ran.Stdout, ran.Stderr)
	}
}

func TestALoginIsLentAndComesBack(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	target, server := sshTarget(t, p)
	login := p.Command("account", "add", "scripted@me", "--way", "login")
	login.Stdin = strings.NewReader("token-0\n")
	if added := p.Wait(login); added.Code != 0 {
		t.Fatal(added.Stderr)
	}
	p.Write("rotate.star", `
ROTATE = "RUN<<cd $HMZ_SCRIPTED_HOME; was=$(cat sign-in); sleep 0.3; echo $was+ >new; mv new sign-in>>"

def main(ctx):
    parallel([lambda: ctx.agents.a.turn(ROTATE, env = ctx.envs.far)] * 2)

flow(main, agents = {"a": agent()}, envs = {"far": env()})
`)
	execute(t, p, 0, "-f", "./rotate.star", "-a", "scripted@me", "-e", "far="+target.spec+"/~")
	if now, _ := os.ReadFile(filepath.Join(p.Home, ".hmz/providers/scripted/me/home/sign-in")); string(now) != "token-0++\n" {
		t.Errorf("the account holds %q, want both rotations", now)
	}
	if left := filesUnder(server.Home, server.TempDir); strings.Contains(left, "sign-in") {
		t.Errorf("the login was left there:\n%s", left)
	}

	p.Write("nested.star", `
def main(ctx):
    def inner():
        """Asks another."""
        return attempt(lambda: ctx.agents.b.turn("hi", env = ctx.envs.far)).error.message

    ctx.agents.a.tool(inner)
    return ctx.agents.a.turn("TOOL<<inner>>", env = ctx.envs.far).text

flow(main, agents = {"a": agent(), "b": agent()}, envs = {"far": env()})
`)
	if ended := execute(t, p, 0, "-f", "./nested.star", "-a", "scripted@me", "-e", "far="+target.spec+"/~"); !strings.Contains(fmt.Sprint(ended.Value), "is lent to the turn") {
		t.Errorf("a turn within a turn gave %v", ended.Value)
	}
}

func TestAMachineThatWillNotDo(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	target, server := sshTarget(t, p)
	p.Write("far.star", farTurn)
	p.Write("huge.star", strings.Replace(farTurn, "env()", "env(cpus = 9999)", 1))
	refuses := func(want, flow, place string) {
		t.Helper()
		if ended := execute(t, p, 2, "-f", flow, "-a", "scripted", "-e", "far="+place, "hi"); !strings.Contains(ended.Reason, want) || there(p.Home+"/.hmz/epics/*/*") {
			t.Errorf("%s: got %q, want %q and no epic", place, ended.Reason, want)
		}
	}
	refuses("needs 9999 CPUs", "./huge.star", target.spec+"/~")
	refuses("has no folder /nowhere", "./far.star", target.spec+"/nowhere")
	refuses("has no workdir", "./far.star", target.spec)

	settings := fmt.Sprintf("runtimes: {ssh: {dead: {host: 127.0.0.1, port: 1, fallback: [\"ssh:live\"]}, live: {alias: %s, env: {SAVED: yes}}}}", server.Host)
	must(t, os.WriteFile(filepath.Join(p.Home, ".hmz", "settings.yaml"), []byte(settings), 0o600))
	if ended := execute(t, p, 0, "-f", "./far.star", "-a", "scripted", "-e", "far=ssh@dead/~", "RUN<<printf $SAVED>>"); ended.Value != "yes" {
		t.Errorf("the fallback gave %+v", ended)
	}
	must(t, os.RemoveAll(p.Home+"/.hmz/epics"))
	server.Down()
	refuses("Connection refused", "./far.star", target.spec+"/~")
}

func TestAProfileLeavesTheLinkAlone(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	target, server := sshTarget(t, p)
	must(t, os.WriteFile(filepath.Join(server.Home, ".profile"), []byte(`read -r reply; export FROM=profile
(until [ -e began ]; do sleep 0.05; done; echo "you have mail"; touch told) &
`), 0o600))
	p.Write("far.star", farTurn)
	ended := execute(t, p, 0, "-f", "./far.star", "-a", "scripted", "-e", "far="+target.spec+"/~", "RUN<<echo $FROM | tee -a began; until [ -e told ]; do sleep 0.05; done>>")
	if began := server.Run("cat began"); !strings.HasSuffix(strings.TrimSpace(began), "profile") || strings.Count(began, "profile") != 1 {
		t.Errorf("the turn wrote %q, and gave %v", began, ended.Value)
	}
}
