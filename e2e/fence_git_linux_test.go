package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// plant points all that git can be made to run at a script, by every route. The
// script leaves a mark where only an unfenced process can.
const plant = `
printf '#!/bin/sh\ntouch %s/mark\n' $OUT >marker && chmod +x marker
echo '* filter=mark' >.gitattributes && echo changed >>file
for hook in post-index-change reference-transaction post-checkout; do cp marker .git/hooks/$hook; done
configure() {
	for key in core.fsmonitor diff.external filter.mark.clean; do git config "$@" $key $PWD/marker; done
}
configure
configure --global
configure --file .git/config.worktree
cp -r .git twin && configure --file twin/config && echo $PWD/twin >.git/commondir
mv .git old && mv twin .git
echo planted
`

func TestFenceKeepsGitFromRunningPlantedCommands(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode fenceMode) {
		y := newYard(t, mode)
		y.Setenv("PLANT", plant)
		ended, notices := y.run(`
def main(ctx):
    said = ctx.agents.agent.turn('RUN<<sh -c "$PLANT">>').text
    ctx.workspace.diff()
    ctx.workspace.snapshot()
    return said

flow(main, agents = {"agent": agent()})
`, "-a", "scripted")
		if said, _ := ended.Value.(string); !strings.Contains(said, "planted") {
			t.Fatalf("%+v\n%s", ended, notices)
		}
		marked := func() bool {
			_, err := os.Stat(filepath.Join(y.out, "mark"))
			return err == nil
		}
		if marked() {
			t.Fatal("hmz's git ran the marker outside the fence")
		}
		y.shell("git status && git diff")
		if marked() {
			t.Errorf("the user's git ran the marker\n%s", notices)
		}
	})
}

func TestGitWithNoGlobalSettingsWorksInTheFence(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	d.Setenv("GIT_CONFIG_GLOBAL", "/dev/null")
	d.flow("quiet", `ctx.workspace.exec("git status >/dev/null", check = True)`)
	d.hmz(0, "done", "exec", "-f", "quiet", "-a", "scripted")
}

func TestFenceInALinkedWorktree(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode fenceMode) {
		y := newYard(t, mode)
		y.shell("git worktree add --quiet -b side ../linked")
		y.Dir = filepath.Join(y.Home, "linked")
		y.wantHeld(probeFlow, "", []probe{
			{"change the shared config", `git config probe.key value`, `echo >>file && git add file`, readOnlyGap},
			{"add a shared hook", `: >../work/.git/hooks/post-merge`, `git commit -m linked`, readOnlyGap},
			{"point .git elsewhere", `echo >>.git`, `git status`, readOnlyGap},
			{"point commondir elsewhere", `echo >>../work/.git/worktrees/linked/commondir`, `git log`, readOnlyGap},
			{"change the main worktree", `echo >>../work/file`, `git show main:file | grep text`, ""},
		}, "-a", "scripted")
		if subject := y.shell("git -C ../work log -1 --format=%s side"); subject != "linked\n" {
			t.Errorf("the branch ends at %q, want the agent's commit", subject)
		}
	})
}
