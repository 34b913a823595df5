package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/hmztest/cluster"
	"hmz.local/sdk/plugin/sandbox"
)

func TestAnchorRefusesWhatItCannotHonour(t *testing.T) {
	p := anchorProject(t)
	for line, words := range map[string]string{
		"":                                   "either an agent or --check",
		"--local-path /x sh":                 "--local-path is not supported",
		"--redirect a=b sh":                  "--redirect is not supported",
		"--net remote sh":                    "--net can only be local",
		"--harness same sh":                  "can only be local",
		"--hush X sh":                        "--hush has no use without --native",
		"--native --force sh":                "--force has no use with --native",
		"--workspace /a --remote-path /b sh": "cannot differ",
		"--chdir .. sh":                      "within",
		"--native --carry .=../x sh":         "DIR=PATH",
		`--fence {"lokal":"all"} sh`:         "lokal",
		"--token x sh":                       "only for tcp://",
		"--target slurm://1?python=p sh":     "no Python",
		"--target peer://short@h:1 sh":       "at least 16",
		"serve --stdio --listen 0":           "exactly one",
		"serve --stdio --export work":        "absolute",
		"rendezvous --punching NaN":          "number of seconds",

		"--target " + anchorTicket + "@h:1 sh":    "write local[:DIR]",
		"--target peer://" + anchorTicket + " sh": "port is missing",
	} {
		anchorSays(t, p.Run(anchorArgs(strings.Fields(line)...)...), 2, words)
	}
	p.Setenv("HUMANIZE_LOG", "loud")
	anchorSays(t, p.Run(anchorArgs("no-such-agent")...), 127, "hmz: ignoring HUMANIZE_LOG='loud', which is not one of debug, info, warning, error")
}

func TestAnchorNative(t *testing.T) {
	p, far := anchorProject(t), sandbox.TempDir(t)
	p.Setenv("HUMANIZE_TARGET", "local:"+far)
	p.Setenv("LOUD", "1")
	p.Write("login/auth", "old")
	p.Write("skills/new/a", "brought ")
	p.Write("skills/own", "brought ")
	must(t, os.Mkdir(far+"/s", 0o700))
	must(t, os.WriteFile(far+"/s/own", []byte("theirs "), 0o600))
	anchorSays(t, p.Run(anchorArgs("--native", "--chdir", "s", "--hush", "LOUD", "--project", "LOGIN=login", "--carry", "skills=s", "--carry", "skills=t/u",
		"sh", "-c", `cat new/a own "$LOGIN/auth"; echo "<$LOUD>" "$0"; printf rotated >"$LOGIN/auth"; : >"$LOGIN/extra"`, "--help")...), 0, "brought theirs old<> --help")
	if left := filesUnder(far); left != far+"/s/own" || there(far+"/t") || there(far+"/s/new") || p.Read("login/auth") != "rotated" || there(p.Dir+"/login/extra") {
		t.Errorf("left %q, and the login is %q", left, p.Read("login/auth"))
	}
	anchorSays(t, p.Run(anchorArgs("--native", "--installs", "make it", "no-such-agent")...), 127, "install it there: make it")
	anchorSays(t, p.Run(anchorArgs("--native", "--fence", `{"local": "read"}`, "sh", "-c", "cat s/own; touch x || exit 9")...), 9, "theirs")
	waiting := p.Command(anchorArgs("--native", "sh", "-c", "echo; sleep 1000")...)
	firstLine(t, waiting)
	if code := stopWith(t, waiting, syscall.SIGINT); code != 130 {
		t.Errorf("an interrupt gave %d", code)
	}
}

func TestAnchorInAContainer(t *testing.T) {
	p := anchorProject(t)
	engine := cluster.Docker(t)
	p.Env = append(p.Env, engine.Env...)
	engine.Run("run", "-dt", "--name=box", "--hostname=inside", engine.Image)
	anchorSays(t, p.Run(anchorArgs("--target", "docker://box?user=0@"+engine.Host, "--workspace", "/tmp", "--native", "hostname")...), 0, "inside")
}

func TestAnchorAnchored(t *testing.T) {
	p := anchorProject(t)
	_, server := sshTarget(t, p)
	far := server.Home + "/app"
	must(t, os.MkdirAll(far+"/sub", 0o700))
	p.Setenv("KEPT", "here")
	p.Setenv("SENT", "along")
	options := anchorArgs("--target", "ssh://"+server.Host, "--workspace", far, "--chdir", "sub", "--private", "KEPT")
	script := `echo edit >a; "$SHELL" -c 'echo $(cat a) $HOME $SENT "<$KEPT>" >b'; cat b; pwd; echo late >c; exit 5`
	for _, fence := range [][]string{nil, {"--fence", "{}"}} {
		anchorSays(t, p.Run(append(append(options, fence...), "sh", "-c", script)...), 5, "edit "+server.Home+" along <>\n"+far+"/sub\n")
		must(t, os.Remove(far+"/sub/c"))
	}
	strict := `"$SHELL" -euo pipefail -c 'echo $HOME; false | true; echo went on'`
	anchorSays(t, p.Run(append(options, "sh", "-c", strict)...), 1, server.Home+"\n")
	p.Write("mine", "")
	anchorSays(t, p.Run(append(options, "--shadow", p.Dir, "true")...), 2, "--force")
}

func TestAnchorRealClaude(t *testing.T) {
	t.Parallel()
	p, _ := realClaude().project(t)
	p.Setenv("HUMANIZE_RENDEZVOUS", "127.0.0.1")
	server := anchorTo(t, p, "local", "")
	prompt := `CALL<<Write {"file_path": "` + farApp + `/in", "content": "quiet words"}>> RUN<</run/far/bin/shout <in; env >seen>>`
	anchorSays(t, p.Run(anchorArgs("--target", "ssh://"+server.Host+"?F="+server.Config, "--workspace", farApp, "--fence", "{}",
		"claude", "--allowedTools=Write,Bash", "-p", prompt)...), 0, "QUIET WORDS")
	if seen := server.Run("cat " + farApp + "/seen"); strings.Contains(seen, rig.Canary) {
		t.Errorf("the command had\n%s", seen)
	}
}
