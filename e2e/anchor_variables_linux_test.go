package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hmz.local/sdk/plugin/sandbox"
)

func TestAnchorTellsAnAgentWhereItIs(t *testing.T) {
	p, far := anchorProject(t), sandbox.TempDir(t)
	p.Setenv("HUMANIZE_TARGET", "local:"+far)
	version := strings.Fields(p.Run("--version").Stdout)[1]
	for _, mode := range []string{"--native", "--force"} {
		ran := p.Run(anchorArgs(mode, "env")...)
		ran.Stdout = "\n" + ran.Stdout // any variable may come first
		anchorSays(t, ran, 0, "HUMANIZE="+version, "HUMANIZE_TARGET=local", "HUMANIZE_WORKSPACE="+far+"\n", "\nPWD="+far+"\n")
	}
}

func TestAnchorKeepsThisMachinesVariablesFromCommands(t *testing.T) {
	p := anchorProject(t)
	names := "DISPLAY HOME HOSTNAME HOSTTYPE LOGNAME MACHTYPE MAIL OLDPWD OSTYPE SECURITYSESSIONID TEMP TMP USER WAYLAND_DISPLAY " +
		"AppleX DYLD_X HUMANIZE_X LD_X SSH_X XDG_X XPC_X __CFX PLAIN"
	ran := p.Run(anchorArgs("--target", "local:"+sandbox.TempDir(t), "sh", "-c", `for name in `+names+`; do export $name=/of-the-agent; done; "$SHELL" -c env`)...)
	if anchorSays(t, ran, 0, "PLAIN=/of-the-agent"); strings.Count(ran.Stdout, "/of-the-agent") != 1 {
		t.Errorf("more than PLAIN crossed:\n%s", ran.Stdout)
	}
}

func TestAnchorPlacesItsMirrorByVariables(t *testing.T) {
	p, mirror := anchorProject(t), sandbox.TempDir(t)
	p.Setenv("HUMANIZE_TARGET", "local:"+sandbox.TempDir(t))
	p.Setenv("HUMANIZE_SHADOW", mirror)
	for value, records := range map[string]string{"": "/.cache/humanize/shadows", "~/records": "/records"} {
		p.Setenv("HUMANIZE_SHADOWS", value)
		anchorSays(t, p.Run(anchorArgs("echo", "ran")...), 0, "ran")
		record, err := os.ReadFile(fmt.Sprintf("%s%s/%.8x.json", p.Home, records, sha256.Sum256([]byte(mirror))))
		if !strings.HasPrefix(string(record), `{"shadow":"`+mirror+`","target":"local`) {
			t.Errorf("with HUMANIZE_SHADOWS=%s the record is %q (%v)", value, record, err)
		}
	}
	p.Setenv("HUMANIZE_HARNESS", "same")
	anchorSays(t, p.Run(anchorArgs("true")...), 2, "can only be local")
}

func TestAnchorReadsItsLogLevelInAnyCase(t *testing.T) {
	p := anchorProject(t)
	for _, level := range []string{"", " DEBUG ", "Info", "warning", "error"} {
		p.Setenv("HUMANIZE_LOG", level)
		if ran := p.Run(anchorArgs("--check")...); ran.Code != 0 || strings.Contains(ran.Stderr, "ignoring") {
			t.Errorf("HUMANIZE_LOG=%q gave %d and %q", level, ran.Code, ran.Stderr)
		}
	}
}

// The login shell there chooses the home: a relative one lies under $HOME.
func TestARemoteHomeFollowsTheLoginShell(t *testing.T) {
	p := anchorProject(t)
	to, server := sshTarget(t, p)
	p.Write("far.star", `flow(lambda ctx: print(ctx.envs.far.scratch().workdir), envs = {"far": env()})`)
	must(t, os.MkdirAll(server.Home+"/.humanize/mark", 0o700))
	must(t, os.MkdirAll(server.Home+"/app", 0o700))
	for _, c := range [][2]string{{"state", "/state/envs/"}, {"", "/.hmz/envs/"}} {
		must(t, os.WriteFile(server.Home+"/.profile", []byte("export HUMANIZE_HOME="+c[0]+"\n"), 0o600))
		anchorSays(t, p.Run("exec", "-f", "./far.star", "-e", "far="+to.spec+"/~/app"), 0, server.Home+c[1])
		if moved := there(server.Home + "/.hmz/mark"); moved != (c[0] == "") {
			t.Errorf("with HUMANIZE_HOME=%s, .humanize was moved: %t", c[0], moved)
		}
	}
}

func TestAMachineKeepsItsCopiesOfHmzForTwoWeeks(t *testing.T) {
	p := anchorProject(t)
	to, server := sshTarget(t, p)
	cache := server.Home + "/.cache/humanize/"
	must(t, os.MkdirAll(cache, 0o700))
	for name, days := range map[string]int{"humanize-idle": 15, "humanize-used": 13} {
		must(t, os.WriteFile(cache+name, nil, 0o700))
		must(t, os.Chtimes(cache+name, time.Time{}, time.Now().AddDate(0, 0, -days)))
	}
	p.Write("far.star", `flow(lambda ctx: print(ctx.envs.far.exec("true").status), envs = {"far": env()})`)
	anchorSays(t, p.Run("exec", "-f", "./far.star", "-e", "far="+to.spec+"/~"), 0)
	left, _ := filepath.Glob(cache + "humanize-*")
	if len(left) != 2 || left[1] != cache+"humanize-used" || len(left[0]) != len(cache+"humanize-")+2*sha256.Size {
		t.Errorf("the cache holds %q", left)
	}
}

func TestACLIOnTheTargetIsToldWhereItIs(t *testing.T) {
	p := anchorProject(t)
	to, server := sshTarget(t, p)
	p.Write("far.star", `flow(lambda ctx: ctx.agents.a.turn("RUN<<env>>", env = ctx.envs.far), agents = {"a": agent()}, envs = {"far": env()})`)
	anchorSays(t, p.Run("exec", "-f", "./far.star", "-a", "scripted", "-e", "far="+to.spec+"/~"), 0,
		"HUMANIZE="+strings.Fields(p.Run("--version").Stdout)[1], "HUMANIZE_TARGET="+to.spec+"\n", "HUMANIZE_WORKSPACE="+server.Home+"\n")
}
