package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
)

// The turns' own diffs miss each of these edits.
func TestTheRunsDiffHasWhatNoTurnsDiffHas(t *testing.T) {
	t.Parallel()
	p := rig.New(t)
	sh := func(script string) string {
		t.Helper()
		result := p.Wait(p.Exec("sh", "-ec", script))
		if result.Code != 0 {
			t.Fatalf("%s: %+v", script, result)
		}
		return result.Stdout
	}
	p.Write("flow.star", `
def main(ctx):
    ctx.agents.agent.turn("RUN<<echo filtered >a.dat; seq 800000 >large; echo 'x  =  1' >code>>")
    ctx.workspace.exec("echo 'x = 1' >code", check = True)
    ctx.agents.agent.turn("RUN<<echo half >killed>> HANG<<600>>")

flow(main, agents = {"agent": agent()})
`)
	sh(`echo '*.dat filter=missing' >.gitattributes; echo old >a.dat; git add .; git -c user.name=t -c user.email=t@localhost commit -qm first
		git config filter.missing.clean no-such-filter; git config filter.missing.required true`)

	run := p.Command("exec", "-f", "./flow.star", "-a", "scripted")
	if err := run.Start(); err != nil {
		t.Fatal(err)
	}
	waitUntil(t, "the last turn has written", func() bool {
		text, _ := os.ReadFile(filepath.Join(p.Dir, "killed"))
		return string(text) == "half\n"
	})
	if live := p.Run("epic", "undo"); live.Code != 2 || !strings.Contains(live.Stderr, "is still running") {
		t.Errorf("an undo of the live run: %+v", live)
	}
	tree := family(run.Process.Pid)
	if err := run.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = run.Wait() // it was killed
	waitUntil(t, "the run's processes have ended", func() bool { return len(survivors(tree)) == 0 })

	want := sh(`export GIT_INDEX_FILE=$HOME/index; git -c filter.missing.required=false -c filter.missing.clean=cat add -A; git diff --cached HEAD`)
	p.Write("mine", "written after the kill, before any hmz has looked\n")
	if got := p.Run("epic", "diff"); got.Code != 0 || got.Stdout != want || len(want) < 4<<20 {
		t.Errorf("the diff has %d bytes, and git's %d: %s\n%.2000s", len(got.Stdout), len(want), got.Stderr, got.Stdout)
	}
	if undone := p.Run("epic", "undo"); undone.Code != 0 {
		t.Errorf("the undo: %+v", undone)
	}
	if got := sh("ls; cat a.dat"); got != "a.dat\nflow.star\nmine\nold\n" {
		t.Errorf("after the undo: %q", got)
	}
}
