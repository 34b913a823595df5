package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"hmz.local/sdk/plugin/sandbox"
)

const (
	blame = "The fence withheld"
	// failingFlow takes a grant, and runs $PROBE under it.
	failingFlow = `flow(lambda ctx: ctx.workspace.exec('sh -c "$PROBE"', check = True).stdout, workspace = env(%s))`
)

// A withheld is a command that only the fence keeps from working.
type withheld struct {
	name    string
	grant   []string // keywords
	before  string   // a script that runs outside the fence
	command string
	want    string // a pattern for the message
	mounts  bool   // it is withheld only where there are namespaces
}

var withheldPaths = []withheld{
	{name: "a file in a shell", command: `echo x >$OUT/file`, want: `/file is read-only, by the rule for /: the grant has system = "read"`},
	{name: "a new folder of a tool", command: `mkdir -p ~/.newtool/cache && touch ~/.newtool/other`, want: `(?s)~/.newtool is hidden.*mkdir -p ~/.newtool\n`},
	{name: "a new file in the home", command: `echo x >>~/.tool_history`, want: `(?s)user = "tools".*touch ~/.tool_history\n`},
	{
		name: "Python, and a name with a space and an accent", grant: []string{`user = "read"`}, before: `mkdir "$HOME/my café"`,
		command: `python3 -S -c 'import os; open(os.environ["HOME"] + "/my café/a b.txt", "w")'`, want: `~/my café/a b.txt is read-only`,
	},
	{name: "Node", command: `node -e 'fs.mkdirSync(process.env.HOME + "/.config/new/deep", {recursive: true})'`, want: `~/.config/new`},
	{name: "no reason given", command: `mkdir ~/.repo 2>/dev/null || test -w ~/.repo || ! echo "[ERROR] Could not create local repository at $HOME/.repo -> [Help 1]"`, want: `~/.repo is hidden`},
	{name: "a relative path", command: `cp file ../shared/copy`, want: `~/shared/copy is hidden`},
	{name: "a document", command: `cat ~/notes`, want: `(?s)~/notes is hidden.* user = "tools".*read = \["~/notes"\]`},
	{
		name: "the cache of an unknown tool", before: `mkdir -p ~/.cache/odd; echo x >~/.cache/odd/index`,
		command: `cat ~/.cache/odd/index`, want: `(?s)~/.cache/odd/index is hidden.* user = "tools".*read = \["~/.cache/odd"\]`,
	},
	{name: "a link", before: `ln -s $OUT ~/work/out`, command: `touch out/new`, want: `/var/tmp/\w+/new is read-only`},
	{name: "a key store", command: `cat ~/.aws/credentials`, want: `~/.aws/credentials is hidden, by the rule for ~/.aws: a key store. An agent`},
	{name: "a hidden home", grant: []string{`user = "none"`}, command: `cat ~/notes`, want: `~/notes is hidden.* user = "none"`},
	{name: "a hidden /tmp", grant: []string{`system = "none"`}, before: `echo x >$TMPDIR/mine; ln -s $TMPDIR/mine ~/work/mine`, command: `cat mine`, want: `/mine is hidden.* system = "none"`},
	{name: "a hook", command: `echo exit >>.git/hooks/pre-commit`, want: `can later run outside the fence`, mounts: true},
	{name: "git's settings", command: `git config a.b c`, want: `write = \[".git/config"\]`, mounts: true},
	{name: "a read-only workdir", grant: []string{`local = "read"`}, command: `touch built`, want: `local = "all"`},
	{name: "beside what is named", grant: []string{`write = ["~/shared"]`}, command: `touch ~/shared/a ~/settled/a ~/shared-not/a`, want: `~/shared-not`},
	{name: "a socket", command: `python3 -S -c 'import socket, sys
try: socket.socket(socket.AF_UNIX).connect(sys.argv[1])
except OSError as e: sys.exit("cannot reach %s: %s" % (sys.argv[1], e.strerror))' $OUT/socket`, want: `is a socket out of reach`, mounts: true},
	{name: "an error far above the end", command: `touch $OUT/new || { seq 5000; exit 1; }`, want: `/new is read-only`},
}

func TestTheAdviceLiftsWhatTheFenceWithheld(t *testing.T) {
	forEachUser(t, func(t *testing.T, mode fenceMode) {
		for _, c := range withheldPaths {
			if c.mounts && mode.noNamespaces() {
				continue
			}
			t.Run(c.name, func(t *testing.T) { newYard(t, mode).wantAdviceToLift(c) })
		}
	})
}

func TestTheAdviceLiftsABlockedHost(t *testing.T) {
	t.Parallel()
	offline := []string{`online = "none"`}
	for _, c := range []withheld{
		{name: "curl", command: `curl -fsS http://$FAR:$CLOSED/`, want: `0.0.0.0:\d+ is blocked, because the grant has online = "none"`},
		{name: "a tunnel", command: `curl -fsS --proxytunnel http://$FAR:$CLOSED/`, want: `0.0.0.0:\d+ is blocked`},
		{name: "Python", command: `python3 -S -c "import urllib.request as r; r.urlopen('http://$FAR:$CLOSED/')"`, want: `0.0.0.0:\d+ is blocked`},
		{name: "the loopback", command: `curl -fsS http://127.0.0.1:$OPEN/`, want: `127.0.0.1:\d+ is blocked`},
		{name: "round the proxy", command: `curl -fsS --noproxy '*' http://$FAR:$CLOSED/`, want: `(?s)does not use the proxy.*online = "all"`},
	} {
		c.grant = offline
		t.Run(c.name, func(t *testing.T) { newYard(t, fenceMode{}).wantAdviceToLift(c) })
	}
}

func TestTheFenceOfACopyIsExplained(t *testing.T) {
	forEachUser(t, func(t *testing.T, mode fenceMode) {
		for _, kind := range []string{"worktree", "clone"} {
			y := newYard(t, mode)
			y.shell(`cd ~/work; echo ignored >.gitignore; mkdir ignored; touch ignored/kept; git add .; git commit -qm more`)
			ended, notices := y.run(fmt.Sprintf(`
def main(ctx):
    copy = ctx.workspace.%s()
    copy.exec("rm spare ignored/kept", check = True)
    commands = ["touch ~/shared/new", "cat spare", "cat ignored/kept", "touch nowhere/new", "cat ~/work/spare"]
    return [copy.exec(command).fence for command in commands]

flow(main)`, kind))
			reports, _ := ended.Value.([]any)
			// Without namespaces, ~/work is still the checkout, and is hidden.
			wanted := []string{`write = \["~/shared"\]`, "^$", "^$", "^$", "^$"}
			if mode.noNamespaces() {
				wanted[4] = `~/work/spare is hidden.*reached back into your checkout.*-p setup=COMMAND$`
			}
			if len(reports) != len(wanted) {
				t.Fatalf("%+v\n%s", ended, notices)
			}
			for i, want := range wanted {
				if !regexp.MustCompile(want).MatchString(fmt.Sprint(reports[i])) {
					t.Errorf("command %d in a %s: want %s in %q", i+1, kind, want, reports[i])
				}
			}
		}
	})
}

// wantAdviceToLift follows each way that the message gives, to the letter.
func (y *yard) wantAdviceToLift(c withheld, flags ...string) {
	t := y.t
	y.shell(c.before)
	y.Setenv("PROBE", c.command)
	run := func(grant []string) (ending, string) {
		return y.run(fmt.Sprintf(failingFlow, strings.Join(grant, ", ")), flags...)
	}
	ended, notices := run(c.grant)
	for _, message := range []string{ended.Reason, notices} {
		if !strings.Contains(message, blame) || !regexp.MustCompile(c.want).MatchString(message) {
			t.Fatalf("want %s in:\n%s\n%+v", c.want, message, ended)
		}
	}
	y.shell(lineUnder(ended.Reason, "first run this"))

	keywords := lineUnder(ended.Reason, "in the flow's grant")
	grant := slices.DeleteFunc(slices.Clone(c.grant), func(old string) bool {
		return strings.Contains(keywords, strings.Fields(old)[0]+" = ")
	})
	if again, _ := run(append(grant, keywords)); again.How != "done" {
		t.Errorf("with %s in the grant: %+v", keywords, again)
	}
	if line := lineUnder(ended.Reason, "settings.yaml"); line != "" {
		must(t, os.WriteFile(filepath.Join(y.Home, ".hmz/settings.yaml"), []byte(line), 0o600))
		if again, _ := run(c.grant); again.How != "done" {
			t.Errorf("with %s in the settings: %+v", line, again)
		}
	}
}

// lineUnder returns the line of advice below the sentence that has some words, or "".
func lineUnder(message, words string) string {
	match := regexp.MustCompile(regexp.QuoteMeta(words) + `.*:\n  (.*)`).FindStringSubmatch(message)
	if match == nil {
		return ""
	}
	return match[1]
}

// Each of these fails outside the fence too, or for a reason that lies elsewhere.
var ordinaryFailures = []string{
	`cat ~/nothing`, `cat ~/.aws/nothing`, `cat /etc/nothing/at/all`, `ls $OUT/nothing`, `cd /nowhere`, `pytset`, `/usr/bin/pytset`,
	`echo x >nowhere/file`, `echo x >$OUT/nowhere/file`, `./file`, `$OUT/script`, `mkdir $OUT`, `mkdir $OUT/file/deeper`,
	`python3 -S -c 'import nothing'`, `python3 -S -c 'open("/usr/share/nothing")'`, `node -e 'require("/usr/lib/nothing")'`,
	`python3 -S $OUT/raises.py`, `echo "read $OUT/file and $HOME/.ssh/id_ed25519"; false`,
	`echo "AssertionError: expected 'Permission denied', got None ($OUT/raises.py:3)"; false`,
	`echo "ssh: git@example.test: Permission denied (publickey)."; false`,
	`echo "error: 'soup' not found in $OUT/file"; false`,
	`: ${NEVER_SET:?is not set}`, `echo "HOME is not set to what I like"; false`,
	`curl -fsS http://127.0.0.1:1/`, `echo "expected 200, got 403 Forbidden"; false`,
}

func TestAnOrdinaryFailureIsNotBlamedOnTheFence(t *testing.T) {
	forEachUser(t, func(t *testing.T, mode fenceMode) {
		y := newYard(t, mode)
		y.shell(`echo '#!/bin/sh' >$OUT/script; echo 'raise PermissionError("permission denied")' >$OUT/raises.py`)
		commands, err := json.Marshal(ordinaryFailures)
		must(t, err)
		y.Setenv("COMMANDS", string(commands))
		ended, notices := y.run(`
def main(ctx):
    for command in json.decode(ctx.workspace.exec("printenv COMMANDS").stdout):
        ran = ctx.workspace.exec(["sh", "-c", command])
        if ran.status == 0 or ran.fence:
            return "%s: %d %s" % (command, ran.status, ran.excerpt)
    return "none"

flow(main, workspace = env(online = "none"))`)
		if ended.Value != "none" {
			t.Errorf("%+v\n%s", ended, notices)
		}
	})
}

func TestAWithheldVariableIsNamedWithoutItsValue(t *testing.T) {
	t.Parallel()
	const value = "made-up-4f9c1d7e2b"
	y := newYard(t, fenceMode{})
	file := filepath.Join(y.out, "keys.env")
	must(t, os.WriteFile(file, []byte("DEPLOY_TOKEN="+value+"\n"), 0o600))
	for name, c := range map[string]struct{ flow, probe string }{
		"a shell":  {fmt.Sprintf(failingFlow, ""), `set -u; test -n "$DEPLOY_TOKEN"`},
		"Python":   {fmt.Sprintf(failingFlow, ""), `python3 -S -c 'import os; os.environ["DEPLOY_TOKEN"]'`},
		"an agent": {failingTurnFlow(""), `test -n "$DEPLOY_TOKEN" || { echo Please set DEPLOY_TOKEN; false; }`},
	} {
		y.Setenv("PROBE", c.probe)
		flags := []string{"--env-file", file, "-a", "scripted"}
		if name != "an agent" {
			flags = flags[:2]
		}
		ended, notices := y.run(c.flow, flags...)
		_, advice, found := strings.Cut(ended.Reason, "run hmz with: ")
		if !found || strings.Contains(ended.Reason+notices, value) {
			t.Fatalf("%s: %+v\n%s", name, ended, notices)
		}
		if again, _ := y.run(c.flow, append(flags, strings.Fields(advice)...)...); again.How != "done" {
			t.Errorf("%s, with %s: %+v", name, advice, again)
		}
	}
}

func TestASecretInAPathStaysOutOfTheAdvice(t *testing.T) {
	t.Parallel()
	const value = "made-up-4f9c1d7e2b"
	y := newYard(t, fenceMode{})
	y.Setenv("DEPLOY_TOKEN", value)
	y.Setenv("PROBE", `mkdir ~/$DEPLOY_TOKEN`)
	ended, notices := y.run(fmt.Sprintf(failingFlow, ""), "--var", "DEPLOY_TOKEN")
	if !strings.Contains(ended.Reason, blame) || strings.Contains(ended.Reason+notices, value) {
		t.Errorf("%+v\n%s", ended, notices)
	}
	if found := y.shell("grep -rl " + value + " ~/.hmz || true"); found != "" {
		t.Errorf("the secret is in %s", found)
	}
}

// failingTurnFlow has the agent run $PROBE, and if that fails, fail its next turn with the output.
func failingTurnFlow(grant string) string {
	return fmt.Sprintf(`
def main(ctx):
    said = ctx.agents.worker.turn('RUN<<sh -c "$PROBE" && echo fine>>').text
    return said if said == "fine" else ctx.agents.worker.turn("FAIL<<failed: %%s>>" %% said).text

flow(main, agents = {"worker": agent(%s)})`, grant)
}

func TestAFailedTurnSaysWhatTheFenceWithheld(t *testing.T) {
	t.Parallel()
	y := newYard(t, fenceMode{})
	y.Setenv("PROBE", `touch $OUT/new`)
	ended, _ := y.run(failingTurnFlow(""), "-a", "scripted")
	if ended.Error != "failed" || !strings.Contains(ended.Reason, y.out+"/new is read-only") {
		t.Fatalf("%+v", ended)
	}
	if again, _ := y.run(failingTurnFlow(lineUnder(ended.Reason, "in the flow's grant")), "-a", "scripted"); again.Value != "fine" {
		t.Errorf("%+v", again)
	}
}

func TestTheFenceOfAnotherMachineIsExplained(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	target, _ := sshTarget(t, p)
	outside := filepath.Join(folderOutsideTmp(t), "data")
	p.Write("far.star", fmt.Sprintf(`flow(lambda ctx: ctx.envs.there.exec("mkdir -p %s/new", check = True).status, envs = {"there": env()})`, outside))
	args := []string{"-f", "./far.star", "-e", "there=" + target.spec + sandbox.TempDir(t)}

	ended := execute(t, p, 1, args...)
	if !strings.Contains(ended.Reason, outside+" is read-only") {
		t.Fatalf("%+v", ended)
	}
	p.Wait(p.Exec("sh", "-c", lineUnder(ended.Reason, "first run this on"))) // the other machine has this one's files
	must(t, os.WriteFile(filepath.Join(p.Home, ".hmz/settings.yaml"), []byte(lineUnder(ended.Reason, "settings.yaml")), 0o600))
	execute(t, p, 0, args...)
}
