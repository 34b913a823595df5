package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
)

// TestCompletion presses Tab in the real shells.
func TestCompletion(t *testing.T) {
	t.Parallel()
	for shell, start := range map[string]struct{ command, setup string }{
		"bash": {"bash --norc", `eval "$(hmz completion bash)"`},
		"zsh":  {"zsh -f", `autoload compinit; compinit -uD; eval "$(hmz completion zsh)"`},
		"fish": {"fish --no-config", "set fish_autosuggestion_enabled 0; hmz completion fish | source"},
	} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			needPrograms(t, "tmux", shell)
			p := rig.New(t)
			const flow = "def main(ctx):\n    ctx.workspace.write('ran', 'x')\n\nflow(main)\nflow(main, name = 'second')\n"
			p.Write(".hmz/flows/mine.star", flow)
			p.Write(".hmz/flows/odd$(touch ran).star", flow)
			p.Write("plan.md", "")
			if ran := p.Run("exec", "-f", "mine"); ran.Code != 0 || os.Remove(filepath.Join(p.Dir, "ran")) != nil {
				t.Fatalf("%+v", ran)
			}
			epics, _ := filepath.Glob(filepath.Join(p.Home, ".hmz/epics/*/2*"))
			epic := filepath.Base(epics[0])

			w := &pane{t, p, filepath.Join(sandbox.TempDir(t), "tmux")}
			w.tmux("new-session", "-d", "-x", "200", "-y", "50", "exec "+start.command)
			t.Cleanup(func() {
				if t.Failed() {
					t.Logf("the terminal shows\n%s", w.screen())
				}
				w.tmux("kill-server")
			})
			w.enter(start.setup + "; echo rea''dy")
			w.expect("ready")
			for _, row := range [][2]string{
				{"hmz epi", "hmz epic "},
				{"hmz help epic sh", "hmz help epic show "},
				{"hmz exec 'a task' --no-f", "hmz exec 'a task' --no-fence "},
				{"hmz exec -a a=b@c:d -f rla", "hmz exec -a a=b@c:d -f rlar "},
				{"hmz exec --flow=mine:s", "hmz exec --flow=mine:second "},
				{"hmz exec --resume=2", "hmz exec --resume=" + epic + " "},
				{"hmz epic log --tail 3 2", "hmz epic log --tail 3 " + epic + " "},
				{"hmz exec --task-file pl", "hmz exec --task-file plan.md "},
				{"hmz exec --task-file=pl", "hmz exec --task-file=plan.md "},
				{"hmz flow show .hmz/flows/mi", "hmz flow show .hmz/flows/mine.star "},
				{"hmz flow show od", "hmz flow show od"},
				{"hmz exec -f mine -- --js", "hmz exec -f mine -- --js"},
			} {
				w.press("-l", row[0]+"\t%")
				w.expect(row[1] + "%")
				w.press("C-u")
			}
			if _, err := os.Stat(filepath.Join(p.Dir, "ran")); err == nil || strings.Count(p.Run("epic", "list").Stdout, "mine") != 1 {
				t.Error("completion ran something")
			}
		})
	}
}
