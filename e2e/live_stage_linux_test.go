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
)

// A deck is a project for runs that outlive their command. None outlives the test.
type deck struct {
	*rig.Project
	t *testing.T
}

func newDeck(t *testing.T) deck {
	t.Helper()
	return adoptDeck(t, newProject(t))
}

func adoptDeck(t *testing.T, p *rig.Project) deck {
	t.Helper()
	d := deck{p, t}
	d.Setenv("HUMANIZE_NAME", "ann")
	d.flow("ask", `return ctx.human.ask("Which?", options = ["red", "blue"])`)
	tmp := d.Getenv("TMPDIR")
	t.Cleanup(func() {
		waitUntil(t, "no run or daemon is left", func() bool {
			left := slices.Concat(detached("host", tmp), detached("daemon", tmp))
			for _, pid := range left {
				_ = syscall.Kill(pid, syscall.SIGTERM)
			}
			return len(left) == 0
		})
	})
	return d
}

// detached returns the hosts or daemons whose TMPDIR is in tmp, and so a test's own.
func detached(verb, tmp string) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		if p, alive := inspect(pid); alive && p.args == "hmz internal "+verb {
			environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
			if slices.ContainsFunc(strings.Split(string(environ), "\x00"), func(v string) bool { return strings.HasPrefix(v+"/", "TMPDIR="+tmp+"/") }) {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

func (d deck) pids(verb string) []int { return detached(verb, d.Getenv("TMPDIR")) }

func (d deck) machine(name string) string {
	return filepath.Join(d.Getenv("TMPDIR"), fmt.Sprint("humanize-", os.Geteuid()), name)
}

// flow writes a flow with the role worker, from the lines of its function.
func (d deck) flow(name string, lines ...string) {
	d.Write(".hmz/flows/"+name+".star", "def main(ctx):\n    "+strings.Join(lines, "\n    ")+"\n\nflow(main, agents = {\"worker\": agent()})\n")
}

// hmz wants an exit code and some words, and returns stdout.
func (d deck) hmz(code int, words string, args ...string) string {
	d.t.Helper()
	got := d.Run(args...)
	if got.Code != code || !strings.Contains(got.Stdout+got.Stderr, words) {
		d.t.Fatalf("hmz %q: want exit %d and %q, got %+v", args, code, words, got)
	}
	return strings.TrimSpace(got.Stdout)
}

func (d deck) detach(flow string, args ...string) (epic string) {
	d.t.Helper()
	return d.hmz(0, "hmz epic log -f", append([]string{"exec", "--detach", "-f", flow, "-a", "scripted"}, args...)...)
}

func (d deck) start(cmd *exec.Cmd) {
	d.t.Helper()
	must(d.t, cmd.Start())
	d.t.Cleanup(func() { _ = cmd.Wait() }) // the test's end has killed it
}

// shows waits until a command prints some words.
func (d deck) shows(words string, args ...string) {
	d.t.Helper()
	waitUntil(d.t, fmt.Sprint(args, " shows ", words), func() bool { return strings.Contains(d.Run(args...).Stdout, words) })
}

func (d deck) asks(epic string) {
	d.t.Helper()
	d.shows("use hmz epic answer", "epic", "show", epic)
}

// value waits for a run's end.
func (d deck) value(epic string) string {
	d.t.Helper()
	d.hmz(0, "total", "epic", "log", "-f", epic)
	return strings.TrimSpace(fmt.Sprint(decode[object](d.t, d.hmz(0, "", "epic", "show", "--json", epic))["value"]))
}

func (d deck) wantValue(epic, want string) {
	d.t.Helper()
	if got := d.value(epic); got != want {
		d.t.Errorf("the flow returned %q, want %q", got, want)
	}
}

func (d deck) fileHas(path, words string) {
	d.t.Helper()
	waitUntil(d.t, path+" has "+words, func() bool {
		text, _ := os.ReadFile(path)
		return strings.Contains(string(text), words)
	})
}
