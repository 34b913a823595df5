package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"hmz.local/e2e/internal/manual"
	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
)

func TestAtWaitsAtNoCost(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	d.hmz(2, "several things", "exec", "-f", "once", "-a", "scripted", "--at", "9", "hello")
	d.hmz(2, "has passed", "exec", "-f", "once", "-a", "scripted", "--at", "2020-01-01 09:00", "hello")
	d.hmz(2, "no reset of scripted@local is known", "exec", "-f", "once", "-a", "scripted", "--at", "reset", "hello")
	d.hmz(2, "has no effort", "exec", "-f", "once", "-a", "scripted/m:high", "--at", "+9h", "hello")

	detached := d.Run("exec", "-f", "once", "-a", "scripted", "--at", "+9h", "--detach", "RUN<<touch begun>>")
	if detached.Code != 0 || !strings.Contains(detached.Stderr, "the run starts on") {
		t.Fatalf("detaching: %+v", detached)
	}
	waitUntil(t, "it shows its wait, and its budget's clock stands still", func() bool {
		status := passes(t, d.Project, "epic", "show", "--json")
		return strings.Contains(status, `"starts_at"`) && regexp.MustCompile(`"ticking": ?false`).MatchString(status)
	})
	if shown := passes(t, d.Project, "epic", "show"); !regexp.MustCompile(`wait +until `).MatchString(shown) {
		t.Errorf("it does not say that it waits:\n%s", shown)
	}
	d.hmz(2, "still running", "epic", "open")
	passes(t, d.Project, "epic", "stop")
	waitUntil(t, "it has stopped", func() bool { return strings.Contains(passes(t, d.Project, "epic", "list"), "stopped") })
	if _, err := os.Stat(filepath.Join(d.Dir, "begun")); err == nil {
		t.Error("the agent worked before its time")
	}

	resumed := d.Run("exec", "--resume", "--at", "+1s")
	if resumed.Code != 0 || !strings.Contains(resumed.Stderr, "the wait is over") || d.Read("begun") != "" {
		t.Errorf("resuming: %+v", resumed)
	}
}

// recipe returns the block of docs/guides/ci-and-schedules.md that holds text.
func recipe(t *testing.T, text string) string {
	t.Helper()
	for _, block := range manual.Read(t, "docs/guides/ci-and-schedules.md").Blocks {
		if strings.Contains(block.Text, text) {
			return block.Text
		}
	}
	t.Fatalf("no block holds %q", text)
	return ""
}

// nightlyProject is set up as the page says.
func nightlyProject(t *testing.T) deck {
	d := newDeck(t)
	d.Write(".hmz/defaults.yaml", "flows:\n  rlar:\n    agents: {actor: scripted, reviewer: scripted/reviewer.yaml}\n")
	d.Write("reviewer.yaml", "- value: {done: true, notes: Good.}\n")
	shellPasses(t, d.Project, `git add .; git commit -qm start; mkdir -p ~/.local ~/bin; ln -s "$PWD" ~/project; ln -s `+rig.Bin()+` ~/.local/bin`)
	d.writeHome("bin/nightly", recipe(t, "flock"))
	d.writeHome("nightly.md", "RUN<<echo made > work.txt>>")
	return d
}

// scheduled returns a command with what cron gives it, and the variables that keep a test to its own folders.
func scheduled(d deck, line string) *exec.Cmd {
	cmd := d.Exec("/bin/sh", "-c", line)
	cmd.Dir = d.Home
	cmd.Env = []string{"HOME=" + d.Home, "LOGNAME=ann", "SHELL=/bin/sh", "PATH=/usr/bin:/bin"}
	for _, variable := range d.Env {
		if strings.HasPrefix(variable, "TMPDIR=") || strings.HasPrefix(variable, "HUMANIZE_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	return cmd
}

func wantNightsWork(d deck) {
	d.t.Helper()
	shellPasses(d.t, d.Project, `test ! -e work.txt; test "$(git show "$(git branch --list 'hmz/*' --format '%(refname)')":work.txt)" = made`)
}

func TestTheCronRecipe(t *testing.T) {
	t.Parallel()
	d := nightlyProject(t)
	line := strings.SplitN(strings.TrimSpace(recipe(t, "* *")), " ", 6)[5]
	// By crontab(5), the command ends at the first bare %, and a backslash before one is dropped.
	line, _, _ = strings.Cut(strings.ReplaceAll(line, `\%`, "\x00"), "%")
	line = strings.ReplaceAll(line, "\x00", "%")
	log := func() string { return d.Wait(d.Exec("sh", "-c", "cat ~/nightly-????-??-??.log")).Stdout }

	d.writeHome("nightly.md", "RUN<<echo made > work.txt>> RUN<<echo begun; sleep 600>>")
	first := scheduled(d, line)
	must(t, first.Start())
	waitUntil(t, "the first run works", func() bool { return strings.Contains(log(), "sleep 600") })
	if second := d.Wait(scheduled(d, line)); second.Code != 0 || !strings.Contains(log(), "is skipped") {
		t.Errorf("a second run: %+v\n%s", second, log())
	}
	passes(t, d.Project, "epic", "stop")
	_ = first.Wait() // it was stopped
	if epics := passes(t, d.Project, "epic", "list", "--json"); strings.Count(epics, `"began_at"`) != 1 {
		t.Errorf("want one run, got %s", epics)
	}

	d.writeHome("nightly.md", "SAY<<the next night>>")
	if next := d.Wait(scheduled(d, line)); next.Code != 0 || !strings.Contains(log(), "the next night") {
		t.Errorf("the next run: %+v\n%s", next, log())
	}
}

func TestTheSystemdRecipe(t *testing.T) {
	t.Parallel()
	d := nightlyProject(t)
	service := recipe(t, "[Service]")
	command := regexp.MustCompile(`(?m)^ExecStart=(.*)`).FindStringSubmatch(service)[1]
	if run := d.Wait(scheduled(d, strings.ReplaceAll(command, "%h", d.Home))); run.Code != 0 {
		t.Fatalf("%s: %+v", command, run)
	}
	wantNightsWork(d)

	analyze, err := exec.LookPath("systemd-analyze")
	if err != nil {
		t.Log("the units are not verified, since systemd-analyze is not installed")
		return
	}
	units := sandbox.TempDir(t)
	must(t, os.WriteFile(filepath.Join(units, "nightly.service"), []byte(service), 0o644))
	must(t, os.WriteFile(filepath.Join(units, "nightly.timer"), []byte(recipe(t, "[Timer]")), 0o644))
	d.Setenv("XDG_RUNTIME_DIR", sandbox.TempDir(t))
	// An unknown key is only a warning.
	verified := d.Wait(d.Exec(analyze, "--user", "verify", filepath.Join(units, "nightly.service"), filepath.Join(units, "nightly.timer")))
	if verified.Code != 0 || strings.Contains(verified.Stderr, "nightly") {
		t.Errorf("systemd-analyze: %+v", verified)
	}
}
