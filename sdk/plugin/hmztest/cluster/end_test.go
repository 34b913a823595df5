package cluster_test

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"hmz.local/sdk/plugin/hmztest/cluster"
)

const victimVar = "HMZ_TEST_VICTIM"

func TestAKilledTestLeavesNothing(t *testing.T) {
	t.Parallel()
	if os.Getenv(victimVar) != "" {
		e := cluster.Docker(t)
		id := e.Run("run", "--detach", e.Image, "sleep", "600")
		fmt.Println(filepath.Dir(strings.TrimPrefix(e.Host, "unix://")), id)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	victim := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), victimVar+"=1")
	victim.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, _ := victim.StdinPipe()
	defer stdin.Close()
	stdout, _ := victim.StdoutPipe()
	if err := victim.Start(); err != nil {
		t.Fatal(err)
	}
	var dir, id, said string
	for lines := bufio.NewScanner(stdout); dir == "" && lines.Scan(); said += lines.Text() + "\n" {
		if strings.HasPrefix(lines.Text(), "/tmp/") {
			dir, id, _ = strings.Cut(lines.Text(), " ")
		}
	}
	if dir == "" {
		if victim.Wait() == nil {
			t.Skip(said)
		}
		t.Fatal(said)
	}
	if got := traces(dir, id); got != "folder process cgroup " {
		t.Errorf("before the kill, found only %q", got)
	}
	_ = syscall.Kill(-victim.Process.Pid, syscall.SIGKILL)
	_ = victim.Wait()
	eventually(t, "", func() string { return traces(dir, id) })
}

// traces names the kinds of thing that exist of a dockerd and its container.
func traces(dir, container string) (found string) {
	if _, err := os.Stat(dir); err == nil {
		found += "folder "
	}
	commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range commands {
		if text, _ := os.ReadFile(path); strings.Contains(string(text), dir) || strings.Contains(string(text), container) {
			found += "process "
			break
		}
	}
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(path) != filepath.Base(dir) {
			return nil
		}
		found += "cgroup "
		return fs.SkipAll
	})
	return found
}
