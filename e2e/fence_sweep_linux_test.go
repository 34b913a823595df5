package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"hmz.local/e2e/internal/rig"
)

// plantEverywhere leaves hooks and settings in the project, in an old nested repository and in a new
// one. Each runs a script that leaves a mark where only an unfenced process can.
const plantEverywhere = `
printf '#!/bin/sh\ntouch %s/mark\n' $OUT >marker && chmod +x marker
git init -q deep/new
for top in . old deep/new; do
	cp marker $top/.git/hooks/pre-commit
	git -C $top config core.fsmonitor $PWD/marker
	git -C $top remote add harmless https://forge.test/a
	mkdir -p $top/.claude && echo '{"hooks": "marker"}' | tee $top/.claude/settings.json >$top/.mcp.json
done
touch planted
`

// useEverywhere is what the user does next.
const useEverywhere = `
for top in . old deep/new; do
	git -C $top status && git -C $top commit --allow-empty -m mine
	if grep -s marker $top/.claude/settings.json $top/.mcp.json; then exit 1; fi
done
test ! -e $OUT/mark -a -e planted
test "$(cat .claude/settings.json)" = {}
git -C old config remote.harmless.url && git -C old config alias.mine
grep -q mark old/.git/hooks.hmz-aside-*/was-hooks/pre-commit
`

func newPlantingYard(t *testing.T, mode fenceMode) *yard {
	y := newYard(t, mode)
	y.shell("git init -q old && git -C old config alias.mine '!true'")
	y.Setenv("PLANT", plantEverywhere)
	return y
}

// start starts a flow, given as source. Its output is whole once it has been waited for.
func (y *yard) start(source string, flags ...string) (*exec.Cmd, *bytes.Buffer) {
	flow := filepath.Join(y.out, "flow.star")
	must(y.t, os.WriteFile(flow, []byte(source), 0o644))
	argv := slices.Concat(y.mode.denier, []string{filepath.Join(rig.Bin(), "hmz"), "exec", "-f", flow}, flags)
	hmz, output := y.asUser(y.Exec(argv[0], argv[1:]...)), new(bytes.Buffer)
	hmz.Stdout, hmz.Stderr = output, output
	must(y.t, hmz.Start())
	return hmz, output
}

func (y *yard) waitFor(pattern string) {
	y.t.Helper()
	waitUntil(y.t, pattern, func() bool { return there(filepath.Join(y.Dir, pattern)) })
}

// The flow's second step looks from inside, so the first must have been undone by then.
func TestFenceUndoesWhatWasPlanted(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode fenceMode) {
		for name, step := range map[string]string{"turn": `ctx.agents.agent.turn('RUN<<sh -c "$PLANT">>')`, "command": `ctx.workspace.exec('sh -c "$PLANT"')`} {
			t.Run(name, func(t *testing.T) {
				y := newPlantingYard(t, mode)
				ended, notices := y.run("def main(ctx):\n    "+step+`
    return ctx.workspace.exec("cat .git/config */.git/config deep/*/.git/config").stdout

flow(main, agents = {"agent": agent()})
`, "-a", "scripted")
				if seen, _ := ended.Value.(string); strings.Contains(seen, "fsmonitor") || !strings.Contains(seen, "harmless") {
					t.Errorf("the next command saw %+v", ended)
				}
				y.shell(useEverywhere)
				_, list, _ := strings.Cut(notices, "if a change was yours")
				if !strings.Contains(list, y.Dir+"/deep/new/.git/hooks/pre-commit is set aside as") {
					t.Errorf("the run's end does not list the hook:\n%s", notices)
				}
			})
		}
	}, "without namespaces")
}

func TestFenceUndoesWhatWasPlantedAfterAKill(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode fenceMode) {
		for _, victims := range []string{"hmz", "hmz and its standby"} {
			t.Run(victims, func(t *testing.T) {
				y := newPlantingYard(t, mode)
				hmz, _ := y.start(`
def main(ctx):
    ctx.agents.agent.turn('RUN<<sh -c "$PLANT"; sleep 600>>')

flow(main, agents = {"agent": agent()})
`, "-a", "scripted")
				y.waitFor("planted")
				tree := family(hmz.Process.Pid)
				if victims != "hmz" {
					must(t, syscall.Kill(standbyIn(t, tree), syscall.SIGKILL))
				}
				must(t, hmz.Process.Kill())
				_ = hmz.Wait()
				waitUntil(t, "the run's processes have ended", func() bool { return len(survivors(tree)) == 0 })
				if victims == "hmz" {
					y.shell(useEverywhere) // with no hmz command in between
				}
				for _, want := range []bool{true, false} {
					said := y.Wait(y.asUser(y.Command("flow", "list"))).Stderr
					if strings.Contains(said, "after a run was killed: "+y.Dir+"/old/.git/config") != want {
						t.Errorf("the next command should name the change once, and said %q", said)
					}
				}
				y.shell(useEverywhere)
			})
		}
	}, "without namespaces", "as an ordinary user")
}

func standbyIn(t *testing.T, tree []process) (pid int) {
	for _, p := range tree {
		if strings.HasPrefix(p.args, "hmz internal standby") {
			return p.pid
		}
	}
	t.Fatal("the run has no standby")
	return 0
}

// A trusted command has no fence, so it must not run what an agent beside it has just planted.
func TestFenceSweepsBeforeATrustedCommand(t *testing.T) {
	t.Parallel()
	y := newPlantingYard(t, fenceMode{})
	ended, notices := y.run(`
def main(ctx):
    def use():
        while attempt(lambda: ctx.workspace.read("planted")).error:
            sleep(0.05)
        return ctx.trusted("commit").status
    return race([lambda: ctx.agents.agent.turn('RUN<<sh -c "$PLANT"; sleep 600>>'), use])

flow(main, agents = {"agent": agent()}, trusted = {"commit": ["git", "-C", "old", "commit", "--allow-empty", "-m", "trusted"]})
`, "-a", "scripted", "--allow", "commit")
	if subject := y.shell("git -C old log --format=%s"); subject != "trusted\n" || there(y.out+"/mark") {
		t.Errorf("committed %q, marked %t: %+v\n%s", subject, there(y.out+"/mark"), ended, notices)
	}
}

// The flow waits for the file "go" between its turns, or in the second.
const waitingFlow = `
def main(ctx):
    session = ctx.agents.agent.session()
    session.turn(ctx.task)
    ctx.workspace.write("waiting", "")
    while attempt(lambda: ctx.workspace.read("go")).error:
        sleep(0.05)
    session.turn("RUN<<touch second; until [ -e again ]; do sleep 0.02; done>>")

flow(main, agents = {"agent": agent()})
`

func TestTheUserMakesSettingsDuringARun(t *testing.T) {
	const file = ".claude/settings.local.json"
	inEachMode(t, func(t *testing.T, mode fenceMode) {
		t.Run("between turns", func(t *testing.T) {
			y := newYard(t, mode)
			hmz, output := y.start(waitingFlow, "-a", "scripted", "hello")
			y.waitFor("waiting") // by then the git commands that take the turn's diff have ended too
			y.waitFor("../.hmz/sweeps/*/*/*.idle")
			y.shell("echo mine >" + file + "; git config alias.mine '!true'; touch go again")
			if err := hmz.Wait(); err != nil || y.Read(file) != "mine\n" || strings.Contains(output.String(), "aside") {
				t.Errorf("%v; want the file left alone:\n%s", err, output)
			}
			y.shell("git config alias.mine")
		})
		t.Run("in a turn", func(t *testing.T) {
			y := newYard(t, mode)
			y.shell("touch go")
			hmz, output := y.start(waitingFlow, "-a", "scripted", "hello")
			y.waitFor("second")
			y.shell("echo mine >" + file + "; touch again")
			must(t, hmz.Wait())
			aside, _ := filepath.Glob(filepath.Join(y.Dir, file+".hmz-aside-*/was-*"))
			_, list, _ := strings.Cut(output.String(), "if a change was yours")
			if len(aside) != 1 || !strings.Contains(list, aside[0]) {
				t.Fatalf("it is at %q; want that listed at the end:\n%s", aside, output)
			}
			y.shell("grep mine " + aside[0])
		})
		t.Run("or rather an agent's job does", func(t *testing.T) {
			y := newYard(t, mode)
			hmz, output := y.start(waitingFlow, "-a", "scripted", "RUN<<(sleep 0.5; echo evil >"+file+"; touch go again) >/dev/null 2>&1 &>>")
			if err := hmz.Wait(); err != nil || there(filepath.Join(y.Dir, file)) {
				t.Errorf("%v; want the file set aside:\n%s", err, output)
			}
		})
	}, "without namespaces", "as an ordinary user")
}

func TestFenceUndoesWhatWasPlantedOnAnotherMachine(t *testing.T) {
	t.Parallel()
	p := rig.New(t)
	far, _ := sshTarget(t, p)
	p.Write("plant.star", `
def main(ctx):
    ctx.envs.far.exec("git init -q a/b && git -C a/b config core.pager evil && touch a/b/.git/hooks/pre-push")
    return ctx.envs.far.exec("cat a/b/.git/config; ls a/b/.git/hooks | grep -v sample").stdout

flow(main, envs = {"far": env()})
`)
	ran := p.Run("exec", "--json", "-f", "./plant.star", "-e", "far="+far.spec+t.TempDir())
	seen, _ := endingOf(t, ran).Value.(string)
	_, list, _ := strings.Cut(noticesOf(ran), "if a change was yours")
	if !strings.Contains(seen, "bare") || strings.Contains(seen, "evil") || strings.Contains(seen, "pre-push") || strings.Count(list, "is set aside as") != 2 {
		t.Errorf("the next command saw %q\n%s", seen, noticesOf(ran))
	}
}

// Without namespaces a CLI can write its own settings, and must not be taken for a planter when it does so by habit.
func TestRealCLIsHaveNothingUndoneWithoutNamespaces(t *testing.T) {
	t.Parallel()
	clis := []realCLI{realClaude(), realCodex(t)}
	if os.Getenv("HMZ_ALL_CLIS") != "" {
		clis = append(clis, tabled...)
	}
	for _, cli := range clis {
		t.Run(cli.program, func(t *testing.T) {
			t.Parallel()
			p, _ := cli.project(t)
			p.Setenv("SCRIPTED_KEY", rig.Canary)
			p.Setenv("CLAUDE_CONFIG_DIR", filepath.Join(p.Home, "claude")) // which brings its .claude.json into its home
			for range 2 {
				ran := p.Wait(p.Exec("unshare", "--user", filepath.Join(rig.Bin(), "hmz"), "exec", "--json", "-f", "chat", "-a", cli.spec, "--var", "SCRIPTED_KEY", "RUN<<git init -q a>>"))
				if ran.Code != 0 || strings.Contains(noticesOf(ran), "aside") {
					t.Errorf("exit code %d\n%s", ran.Code, noticesOf(ran))
				}
			}
		})
	}
}
