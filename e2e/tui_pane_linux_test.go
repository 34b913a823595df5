package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
)

// A pane is bare hmz in a tmux of its own.
type pane struct {
	t      *testing.T
	p      *rig.Project
	socket string
}

func openPane(t *testing.T, p *rig.Project, width, height int) *pane {
	t.Helper()
	if _, err := exec.LookPath("tmux"); err != nil {
		giveUp := t.Skip
		if os.Getenv("CI") == "true" {
			giveUp = t.Fatal
		}
		giveUp("tmux is not installed: run `make servers`")
	}
	w := &pane{t, p, filepath.Join(sandbox.TempDir(t), "tmux")}
	w.tmux("new-session", "-d", "-x", fmt.Sprint(width), "-y", fmt.Sprint(height), "sh", "-c", `hmz; echo "hmz left with $?"; exec cat`)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the terminal shows\n%s", w.screen())
		}
		w.tmux("kill-server")
	})
	return w
}

func (w *pane) tmux(args ...string) string {
	w.t.Helper()
	// Not the project's Exec, which no longer works once the test is cleaning up.
	cmd := exec.Command("tmux", slices.Concat([]string{"-u", "-f", os.DevNull, "-S", w.socket}, args)...)
	cmd.Dir, cmd.Env = w.p.Dir, w.p.Env
	output, err := cmd.CombinedOutput()
	if err != nil || strings.Contains(string(output), rig.Canary) {
		w.t.Fatalf("tmux %v failed (%v) or shows the key: %s", args, err, output)
	}
	return string(output)
}

func (w *pane) screen() string { return w.tmux("capture-pane", "-p") }

func (w *pane) expect(texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		waitUntil(w.t, "the terminal shows "+text, func() bool { return strings.Contains(w.screen(), text) })
	}
}

func (w *pane) press(keys ...string) { w.tmux(append([]string{"send-keys"}, keys...)...) }

func (w *pane) enter(line string) {
	w.press("-l", "--", line)
	w.press("Enter")
}

// ownProcesses returns those that have the project's home, other than its terminals.
func ownProcesses(p *rig.Project) (found []process) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		own := slices.Contains(strings.Split(string(environ), "\x00"), "HOME="+p.Home)
		if one, alive := inspect(pid); own && alive && !strings.HasPrefix(one.args, "tmux") && one.args != "cat" {
			found = append(found, one)
		}
	}
	return found
}

// leavesNothing fails a test whose runs or daemon outlast it, and then ends them.
func leavesNothing(t *testing.T, p *rig.Project) {
	t.Cleanup(func() {
		defer func() {
			for _, left := range ownProcesses(p) {
				t.Log("left behind:", left.args)
				_ = syscall.Kill(left.pid, syscall.SIGKILL)
			}
		}()
		if !t.Failed() {
			waitUntil(t, "no run or daemon is left", func() bool { return len(ownProcesses(p)) == 0 })
		}
	})
}
