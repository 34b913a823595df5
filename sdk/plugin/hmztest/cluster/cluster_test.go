package cluster_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hmz.local/sdk/plugin/hmztest/cluster"
	"hmz.local/sdk/plugin/sandbox"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func eventually(t *testing.T, want string, get func() string) {
	t.Helper()
	got := get()
	for deadline := time.Now().Add(time.Minute); got != want && time.Now().Before(deadline); got = get() {
		time.Sleep(50 * time.Millisecond)
	}
	equal(t, got, want)
}

func TestSSH(t *testing.T) {
	t.Parallel()
	s := cluster.SSH(t, cluster.SSHOptions{Path: []string{"/a b"}, Chatter: "Welcome\n"})
	client := func(script string) *exec.Cmd {
		cmd := exec.Command("sh", "-c", script)
		cmd.Env = s.Env
		return cmd
	}
	equal(t, s.Run(`echo ~root $HOME $TMPDIR "${PATH%%:*}"`), fmt.Sprintf("Welcome\n%s %[1]s %s /a b", s.Home, s.TempDir))
	equal(t, s.Run(fmt.Sprintf("(: </dev/tcp/127.0.0.1/%d) || echo apart", s.Port)), "Welcome\napart")

	out, _ := client(fmt.Sprintf("scp %s scp://%s/copy 2>&1 && cmp %[1]s %[3]s/copy && echo same", s.Config, s.Address, s.Home)).Output()
	equal(t, string(out), "same\n")

	held := client("exec ssh far sleep 600")
	stdout, _ := held.StdoutPipe()
	if err := held.Start(); err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	equal(t, line, "Welcome\n")
	s.Cut()
	equal(t, fmt.Sprint(held.Wait()), "exit status 255")
	equal(t, s.Run("true"), "Welcome")

	s.Down()
	if out, _ := client("ssh far true").CombinedOutput(); !strings.Contains(string(out), "refused") {
		t.Errorf("while down, ssh said %q", out)
	}
	s.Up()
	equal(t, s.Run("true"), "Welcome")
}

func TestDocker(t *testing.T) {
	t.Parallel()
	e, dir := cluster.Docker(t), sandbox.TempDir(t)
	equal(t, e.Run("run", "--rm", "-v", dir+":/w", "-w", "/w", e.Image, "sh", "-ec", `exec 2>&1
		git init -q -b main; git -c user.name=a -c user.email=a@b commit -q --allow-empty -m one
		git clone -q file:///w /tmp/c; git -C /tmp/c log --format=%s; stat -c %a /tmp; whoami`), "one\n1777\nroot")
	if _, err := os.Stat(filepath.Join(dir, ".git", "hooks")); err != nil {
		t.Error(err)
	}
}

func TestSwarm(t *testing.T) {
	t.Parallel()
	e := cluster.Swarm(t)
	e.Run("service", "create", "--detach", "--name", "s", e.Image, "sleep", "600")
	eventually(t, "1/1", func() string { return e.Run("service", "ls", "--format", "{{.Replicas}}") })
	equal(t, e.Run("exec", e.Run("ps", "-q"), "echo", "hi"), "hi")
}

func TestSlurm(t *testing.T) {
	t.Parallel()
	s := cluster.Slurm(t)
	queue := func() string {
		return strings.Join(strings.Fields(s.Run("squeue", "-h", "-S", "i", "-o", "%i%t")), " ")
	}
	for range 5 {
		s.Run("sbatch", "-o", "/dev/null", "--wrap", "sleep 600")
	}
	eventually(t, "1R 2R 3R 4R 5PD", queue)
	equal(t, s.Run("srun", "--jobid", "2", "--overlap", "printenv", "SLURM_JOB_ID"), "2")
	s.Run("scancel", "1")
	eventually(t, "2R 3R 4R 5R", queue)
}
