package machine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/machine/fence/layout"
)

// A checkout is a folder with a .git, in which scripts run as hmz's own git commands.
type checkout struct {
	*testing.T
	local Local
	top   string
	needs layout.Git
	grant grant.Grant
}

func newCheckout(t *testing.T) *checkout {
	needNamespaces(t)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("HUMANIZE_HOME", t.TempDir())
	t.Setenv("TMPDIR", t.TempDir())
	fences, err := layout.Open()
	must(t, err)
	t.Cleanup(func() { must(t, fences.Close()) })
	c := &checkout{T: t, local: Local{Fences: fences}, top: filepath.Join(t.TempDir(), "top")}
	c.grant = grant.Grant{Local: grant.All, User: grant.Read, System: grant.Read, Online: grant.None}
	c.write(".git/config", ".git/HEAD", ".git/hooks/sample")
	return c
}

func (c *checkout) write(names ...string) {
	for _, name := range names {
		path := filepath.Join(c.top, name)
		must(c.T, os.MkdirAll(filepath.Dir(path), 0o755))
		must(c.T, os.WriteFile(path, nil, 0o644))
	}
}

func (c *checkout) command(script string, vars ...string) Command {
	return Command{
		Argv: []string{"sh", "-c", "exec 2>&1; " + script}, Dir: c.top, Env: append(vars, "PATH=/usr/bin:/bin"),
		Layout: &layout.Request{Grant: c.grant, Workdir: c.top, Git: &c.needs}, Tell: func(Notice) {},
	}
}

// run returns a script's output, and its status unless that is 0.
func (c *checkout) run(script string, vars ...string) string {
	var output strings.Builder
	status, err := Run(c.Context(), c.local, c.command(script, vars...), &output)
	if status != 0 || err != nil {
		fmt.Fprint(&output, status, " ", err)
	}
	return strings.TrimSpace(output.String())
}

func (c *checkout) want(script, output string, vars ...string) {
	c.Helper()
	if got := c.run(script, vars...); got != output {
		c.Errorf("%s: got %q, want %q", script, got, output)
	}
}

func (c *checkout) wantWritable(name string, writable bool) {
	c.Helper()
	c.want("if (: >>"+name+") 2>/dev/null; then echo true; else echo false; fi", fmt.Sprint(writable))
}

// isReused reports whether the last command's helper runs the next one too. Each fence has its own /dev/shm.
func (c *checkout) isReused(between func()) bool {
	c.want(": >/dev/shm/mark", "")
	between()
	return c.run("ls /dev/shm") == "mark"
}

func TestHelperGivesEachCommandItsOwn(t *testing.T) {
	c := newCheckout(t)
	reused := c.isReused(func() {
		c.want("echo $GIT_A $B", "\xff 2", "GIT_A=\xff", "B=2")
		c.want("echo $GIT_A $B; ls /proc/$$/fd", "0\n1\n2")
		c.want("exit 3", "3 <nil>")
		c.want("kill -9 $$", "137 <nil>")
		c.write("ordinary", ".git/index")
		missing := c.command("")
		var said strings.Builder
		missing.Argv, missing.Stderr = []string{"no-such-program"}, &said
		if status, err := Run(t.Context(), c.local, missing, &said); status != 127 || err != nil || !strings.Contains(said.String(), "no-such-program") {
			t.Errorf("got %d, %v, %q", status, err, &said)
		}
	})
	if !reused {
		t.Error("a new fence was built")
	}
	var all sync.WaitGroup
	for i := range 4 { // each waits for all the others
		all.Go(func() {
			c.want(fmt.Sprintf(`: >at%d; until [ "$(echo at?)" = "at0 at1 at2 at3" ]; do sleep 0.01; done; echo $N`, i), fmt.Sprint(i), fmt.Sprint("N=", i))
		})
	}
	all.Wait()
}

func TestHelperKeepsNothingOfACommand(t *testing.T) {
	c := newCheckout(t)
	const others = `for p in /proc/[0-9]*; do case ${p#/proc/} in 1|$$) ;; *) echo $p; esac; done`
	c.want("setsid sleep 100 >/dev/null 2>&1 & exit 4", "4 <nil>")
	c.want(others, "")

	limit := c.run("ulimit -f")
	c.run("prlimit --pid 1 --fsize=512")
	c.want("ulimit -f", limit)
	c.want("cat /proc/1/task/*/environ /proc/1/task/*/fd/* 2>/dev/null | wc -c", "0")

	ctx, cancel := context.WithCancel(t.Context())
	script := `trap ': >stopped; exit' TERM; setsid sleep 100 & echo ready; wait`
	if _, err := Run(ctx, c.local, c.command(script), cancelOnWrite{cancel}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	c.want("ls stopped; "+others, "stopped")
}

func TestHelperIsNotUsedOnceItsFenceIsWrong(t *testing.T) {
	c := newCheckout(t)
	path := func(name string) string { return filepath.Join(c.top, name) }
	c.wantWritable(".git/config", false)
	for range 2 { // the second file may get the first one's number
		c.write(".git/config.lock")
		must(t, os.Rename(path(".git/config.lock"), path(".git/config")))
	}
	c.wantWritable(".git/config", false)

	// The same file is back, but the kernel has dropped its mount.
	must(t, os.Link(path(".git/config"), path("kept")))
	must(t, os.Remove(path(".git/config")))
	must(t, os.Rename(path("kept"), path(".git/config")))
	c.wantWritable(".git/config", false)

	must(t, os.Rename(path(".git/hooks"), path("old")))
	c.write(".git/hooks/new")
	c.wantWritable(".git/hooks/new", false)

	c.write(".hmz/defaults.yaml", "hooks/run")
	c.wantWritable(".hmz/defaults.yaml", false)
	c.wantWritable("hooks/run", true)
	must(t, os.WriteFile(path(".git/config"), []byte("[core]\nhooksPath = hooks\n"), 0o644))
	c.wantWritable("hooks/run", false)

	c.write(".git/worktrees/a/gitdir")
	c.wantWritable(".git/worktrees/a/config.worktree", false)
	if !c.isReused(func() { c.write(".git/worktrees/b/gitdir") }) {
		t.Error("another worktree cost a new fence")
	}
	c.wantWritable(".git/worktrees/b/config.worktree", false)

	home := os.Getenv("HOME")
	must(t, os.WriteFile(home+"/.git-credentials", []byte("key"), 0o600))
	c.want("cat "+home+"/.git-credentials 2>/dev/null", "1 <nil>")

	c.grant.Local = grant.Read
	c.wantWritable("file", false)
	c.needs.Files = true
	c.wantWritable("file", true)
	c.needs.Files = false
	c.wantWritable("file", false)

	if c.isReused(func() { c.local.vacate(filepath.Dir(c.top)) }) {
		t.Error("a helper stayed in a folder that is to be removed")
	}
	must(t, os.RemoveAll(c.top))
	c.write(".git/config", "again")
	c.want("ls", "again")
}

func TestHelperIsSweptAfterEachCommand(t *testing.T) {
	c := newCheckout(t)
	for range 2 {
		c.want("echo elsewhere >.git/commondir", "")
		if _, err := os.Lstat(c.top + "/.git/commondir"); err == nil {
			t.Fatal("the planted file is still there")
		}
	}
	c.write(".git/config.worktree") // the user's, since no command runs
	c.want("ls .git/config.worktree", ".git/config.worktree")
	c.want("ls .git/config.worktree", ".git/config.worktree")
}
