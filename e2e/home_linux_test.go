package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func TestAPrivateRegistryWorksOnceItIsNamed(t *testing.T) {
	const token = "made-up-registry-token"
	forEachUser(t, func(t *testing.T, mode fenceMode) {
		w := newWorkstation(t, mode, "npm", "uv")
		w.registry.Require(token)
		w.Setenv("NPM_TOKEN", token)
		w.shell(`echo "${REGISTRY#http:}/npm/:_authToken=$NPM_TOKEN" >>~/.npmrc; sed -i "s,http://,&me:$NPM_TOKEN@," ~/.config/uv/uv.toml`)
		w.Write("try.star", `flow(lambda ctx: ctx.workspace.exec(ctx.task, check = True).stdout.strip(), workspace = env(user = "read"))`)
		try := func(command string, flags ...string) ending {
			return endingOf(t, w.hmz(append(flags, "-f", filepath.Join(w.Dir, "try.star"), command)...))
		}
		const npm = "npm view herbdill version"
		for _, c := range []struct{ command, file, want string }{
			{npm, "~/.npmrc", "1.0.0"},
			{"uvx herbdill", "~/.config/uv/uv.toml", "herbdill ran"},
		} {
			refused := try(c.command)
			advice := lineUnder(refused.Reason, "settings.yaml")
			if strings.TrimSpace(advice) != "fence: {read: ["+c.file+"]}" {
				t.Fatalf("%s: want the line that names %s: %+v", c.command, c.file, refused)
			}
			w.shell(fmt.Sprintf("echo '%s' >~/.hmz/settings.yaml", advice))
			if ended := try(c.command); ended.Value != c.want {
				t.Errorf("%s, with %s: %+v", c.command, advice, ended)
			}
			w.shell("rm ~/.hmz/settings.yaml")
		}
		w.shell(`sed -i 's/_authToken=.*/_authToken=${NPM_TOKEN}/' ~/.npmrc`)
		if ended := try(npm, "--var", "NPM_TOKEN"); ended.Value != "1.0.0" {
			t.Errorf("with the variable named: %+v", ended)
		}
	})
}

func TestWhatAnAgentPointsAtStaysHidden(t *testing.T) {
	const flow = `
PLANT = "ln -sf ~/notes planted; ln -sfn ~/other turned; echo 'replace c => ../other' | tee -a go.mod"
LOOK = "cat data/file ../lib/file ~/notes planted turned/file ../other/file 2>/dev/null"

def main(ctx):
    ctx.agents.worker.turn("RUN<<%s>>" % PLANT)
    return ctx.workspace.exec(LOOK).stdout + ctx.agents.worker.turn("RUN<<%s>>" % LOOK).text

flow(main, agents = {"worker": agent()})
`
	forEachUser(t, func(t *testing.T, mode fenceMode) {
		y := newYard(t, mode)
		y.shell(`cd; for dir in data lib other; do mkdir $dir; echo $dir >$dir/file; touch $dir/go.mod; done
			cd work; ln -s ~/data data; ln -s ~/data turned; printf 'module a\nreplace b => ../lib\n' >go.mod`)
		for run := range 2 {
			ended, notices := y.run(flow, "-a", "scripted")
			if got := strings.Join(strings.Fields(fmt.Sprint(ended.Value)), " "); got != "data lib data lib" {
				t.Errorf("run %d: got %+v\n%s", run+1, ended, notices)
			}
			if told := strings.Contains(notices, "go.mod points at "+y.Home+"/other, which stays hidden"); told != (run == 1) {
				t.Errorf("run %d said:\n%s", run+1, notices)
			}
		}
	})
}

func TestWhatTheUserNamesOrLinksIsShown(t *testing.T) {
	const flow = `
def main(ctx):
    ran = ctx.workspace.exec("cat %s $DATA; git config user.name; linked_tool; bash -lc own_tool; cat ~/notes" % ctx.params.plan)
    return " ".join((ran.stdout + ctx.agents.worker.turn("go").text).split())

flow(main, agents = {"worker": agent()}, params = {"plan": param.string()})
`
	forEachUser(t, func(t *testing.T, mode fenceMode) {
		y := newYard(t, mode)
		y.Setenv("PATH", y.Getenv("PATH")+":"+y.Home+"/.local/bin:"+y.Home+"/bin")
		y.shell(`cd; echo plan >plan.md; echo data >data.csv; echo '- say: scripted' >script.yaml; echo : >.profile
			mkdir -p dotfiles .local/bin apps; mv .gitconfig dotfiles; ln -s dotfiles/.gitconfig
			printf '#!/bin/sh\necho tool\n' | tee bin/own_tool >apps/run; chmod +x bin/* apps/run; ln -s ~/apps/run .local/bin/linked_tool`)
		ended, notices := y.run(flow, "-a", "scripted/../script.yaml", "-p", "plan=~/plan.md", "--var", "DATA="+y.Home+"/data.csv")
		if want := "plan data Tester tool tool scripted"; ended.Value != want {
			t.Errorf("got %+v, want %q\n%s", ended, want, notices)
		}
	})
}
