package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A CLI must not take the loss of hmz for leave to run the tool that a hook is judging.
func TestAVetoOutlastsAKill(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]realCLI{"claude": realClaude(), "codex": realCodex(t), "kimi": realKimi()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, _ := c.project(t)
			p.Write("judge.star", `
def main(ctx):
    ctx.agents.a.on("pre_tool_use", lambda e: {"block": ctx.workspace.exec("touch judging; sleep 600").status == 0})
    ctx.agents.a.turn("RUN<<touch vetoed>>")

flow(main, agents = {"a": agent()})
`)
			hmz := p.Command("exec", "-f", "./judge.star", "-a", c.spec)
			must(t, hmz.Start())
			waitUntil(t, "the hook runs", func() bool { _, err := os.Stat(filepath.Join(p.Dir, "judging")); return err == nil })
			tree := family(hmz.Process.Pid)
			signalSupervisors := func(signal syscall.Signal) {
				for _, process := range tree {
					if strings.HasPrefix(process.args, "hmz internal ") {
						_ = syscall.Kill(process.pid, signal) // it may have ended
					}
				}
			}
			signalSupervisors(syscall.SIGSTOP) // as on a busy machine, where they are late to end the CLI
			stopWith(t, hmz, syscall.SIGKILL)
			time.Sleep(2 * time.Second) // time to run the tool, if it wrongly would
			signalSupervisors(syscall.SIGCONT)
			waitUntil(t, "the run's processes have ended", func() bool { return len(survivors(tree)) == 0 })
			if _, err := os.Stat(filepath.Join(p.Dir, "vetoed")); err == nil {
				t.Error("the tool ran")
			}
		})
	}
}
