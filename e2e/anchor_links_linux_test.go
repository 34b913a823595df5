package e2e

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
)

const anchorTicket = "made-up-ticket-0123456789"

// anchorProject names a broker, so that nothing asks for the default route.
func anchorProject(t *testing.T) *rig.Project {
	t.Parallel()
	p := newProject(t)
	p.Setenv("HUMANIZE_RENDEZVOUS", "127.0.0.1")
	return p
}

func anchorArgs(args ...string) []string { return append([]string{"internal", "anchor"}, args...) }

// firstLine starts a command that lasts as long as the test, and waits for a line of it.
func firstLine(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Signal(syscall.SIGTERM), cmd.Wait() })
	line, err := bufio.NewReader(output).ReadString('\n')
	must(t, err)
	return strings.TrimPrefix(strings.TrimSpace(line), "hmz-anchor: listening on ")
}

func anchorSays(t *testing.T, got rig.Result, code int, words ...string) {
	t.Helper()
	all := got.Stdout + got.Stderr
	for _, word := range words {
		if got.Code != code || !strings.Contains(all, word) || strings.Contains(all, anchorTicket) {
			t.Errorf("got %d, want %d with %q and no ticket:\n%s", got.Code, code, word, all)
		}
	}
}

func TestAnchorOverTCP(t *testing.T) {
	p, far := anchorProject(t), sandbox.TempDir(t)
	p.Setenv("HUMANIZE_TOKEN", anchorTicket)
	p.Setenv("HUMANIZE_TARGET", "tcp://"+firstLine(t, p.Command(anchorArgs("serve", "--export", "/work:"+far, "--listen", "0")...)))
	native := func(script string) []string {
		return anchorArgs("--native", "--workspace", "/work", "sh", "-c", script)
	}

	first := p.Command(native("setsid sleep 1000 & echo $!; wait")...)
	sleeper := firstLine(t, first)
	anchorSays(t, p.Run(native("pwd; env; exit 7")...), 7, far)
	deaf := p.Command(native("exec head -c 1")...)
	deaf.Stdin = strings.NewReader(strings.Repeat("x", 1<<20)) // a broken pipe there must not end the server
	anchorSays(t, p.Wait(deaf), 0, "x")
	anchorSays(t, p.Run(anchorArgs("--check")...), 0, `"virtual": "/work"`)
	anchorSays(t, p.Run(anchorArgs("--native", "true")...), 1, "outside every export")
	anchorSays(t, p.Run(anchorArgs("--token", "wrong", "--check")...), 1, "invalid token")
	if !there("/proc/" + sleeper) {
		t.Fatal("one connection's end took another's process")
	}
	must(t, first.Process.Kill())
	waitUntil(t, "the process has ended with its connection", func() bool { return !there("/proc/" + sleeper) })
}

func TestAnchorWithoutATokenServesOnlyItsUser(t *testing.T) {
	p := anchorProject(t)
	anchorSays(t, p.Run(anchorArgs("serve", "--listen", "0.0.0.0:0")...), 2, "hmz: cannot listen on a non-loopback address without --token\n")
	check := anchorArgs("--check", "--target", "tcp://"+firstLine(t, p.Command(anchorArgs("serve", "--listen", "0")...)))
	anchorSays(t, p.Run(check...), 0, `"platform": "linux/`)
	p.Setenv("TMPDIR", sandbox.TempDir(t)) // as another user has another folder
	anchorSays(t, p.Run(check...), 1, "invalid token")
}

// Two hosts are each wired to a third, which has the broker and may route between them.
func TestAnchorThroughTheRendezvous(t *testing.T) {
	for way, routes := range map[string]int{"relay": 0, "direct": 1} {
		t.Run(way, func(t *testing.T) {
			p := anchorProject(t)
			if made := p.Wait(p.Exec("unshare", "--net", "ip", "link", "add", "type", "veth")); made.Code != 0 && os.Getenv("CI") != "true" {
				t.Skip("it needs root and veth: " + made.Stderr)
			}
			host := func() string { return firstLine(t, p.Exec("unshare", "--net", "sh", "-c", "echo $$; exec sleep 1000")) }
			on := func(host string, argv ...string) *exec.Cmd {
				return p.Exec("nsenter", append([]string{"--net", "--target", host}, argv...)...)
			}
			set := func(host, format string, args ...any) {
				anchorSays(t, p.Wait(on(host, "sh", "-ec", fmt.Sprintf(format, args...))), 0, "")
			}
			middle, near, far := host(), host(), host()
			set(middle, "ip link set lo up; echo %d >/proc/sys/net/ipv4/ip_forward", routes)
			for i, end := range []string{near, far} {
				set(middle, "ip link add v%d type veth peer name v netns %s; ip addr add 10.9.%[1]d.1/24 dev v%[1]d; ip link set v%[1]d up", i, end)
				set(end, "ip addr add 10.9.%d.2/24 dev v; ip link set v up; ip route add 10.9.0.0/16 via 10.9.%[1]d.1", i)
			}
			hmz := func(host string, args ...string) *exec.Cmd {
				return on(host, append([]string{filepath.Join(rig.Bin(), "hmz")}, anchorArgs(args...)...)...)
			}
			p.Setenv("HUMANIZE_RENDEZVOUS", "10.9.0.1")
			p.Setenv("HUMANIZE_RENDEZVOUS_PORT", "7000")
			if at := firstLine(t, hmz(middle, "rendezvous", "--punching", fmt.Sprint(0.3+20*float64(routes)))); at != "10.9.0.1:7000" {
				t.Fatalf("the broker is at %s", at)
			}
			p.Setenv("HUMANIZE_TOKEN", anchorTicket)
			firstLine(t, hmz(far, "serve", "--export", p.Dir, "--peer", "10.9.0.1:7000"))
			for _, target := range []string{"peer://", "peer://" + anchorTicket + "@10.9.0.1:7000"} {
				ran := p.Wait(hmz(near, "--target", target, "--log-level", "info", "--native", "sh", "-c", "ip -br addr; env; head -c 3000000 /dev/zero | tr '\\0' x"))
				if ran.Stdout = strings.Replace(ran.Stdout, strings.Repeat("x", 3000000), "whole", 1); len(ran.Stdout) > 1<<16 {
					t.Fatalf("%d bytes came", len(ran.Stdout))
				}
				anchorSays(t, ran, 0, "10.9.1.2/24", "way="+way, "whole")
			}
		})
	}
}

func TestAnchorInASlurmJob(t *testing.T) {
	p := anchorProject(t)
	scheduler := targetFor(t, p, "slurm")
	must(t, os.WriteFile(filepath.Join(p.Home, ".hmz", "settings.yaml"), []byte("runtimes: {slurm: {test: {via: tcp}}}"), 0o600))
	p.Write("job.star", `
def main(ctx):
    ctx.envs.there.exec("cat /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/cmdline >server; env >variables")

flow(main, envs = {"there": env()})
`)
	execute(t, p, 0, "--no-fence", "-f", "./job.star", "-e", "there="+scheduler.spec+p.Dir)
	if server := p.Read("server"); !strings.HasSuffix(server, "--listen\x00:0\x00--token-stdin\x00") || !strings.Contains(p.Read("variables"), "SLURM_JOB_ID") || scheduler.left() != "" {
		t.Errorf("the server was %q, and left is %q", server, scheduler.left())
	}
	job := strings.TrimSpace(p.Wait(p.Exec("sbatch", "--parsable", "--output=/dev/null", "--wrap=sleep 1000")).Stdout)
	waitUntil(t, "the job runs", func() bool { return strings.Contains(scheduler.left(), " R ") })
	anchorSays(t, p.Run(anchorArgs("--target", "slurm://"+job, "--native", "sh", "-c", "echo job $SLURM_JOB_ID")...), 0, "job "+job)
}
