// Package cluster starts real servers for a test: [SSH], [Docker], [Swarm] and
// [Slurm]. Each has namespaces and a folder of its own, and ends with the test,
// even if the test binary is killed. Parallel tests may each start their own.
//
//	func TestMain(m *testing.M) { sandbox.Main(m) }
//
//	func TestFar(t *testing.T) {
//		engine := cluster.Docker(t)
//		cmd := exec.Command(hmz, …)
//		cmd.Env = append(sandbox.Env(t), engine.Env...)
//		…
//	}
//
// Clients run in the test's own namespaces. A server's Env keeps them from the
// default sockets and from the settings of whoever runs the tests. The servers
// see this machine's files, /tmp included, but have their own /run, processes
// and home for root.
//
// They need Linux, root and `make servers`. Without those the test is skipped,
// or fails when CI is "true".
package cluster

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

const (
	systemPath = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"
	patience   = 2 * time.Minute // for a start or a command, on a busy machine
)

// T is the part of testing.TB that a server needs, so that a program which is
// not a test can start one. Fatalf and Skipf must not return.
type T interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

func giveUp(t T, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

func require(t T, programs ...string) {
	t.Helper()
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		giveUp(t, "the real %s runs only as root on Linux", programs[0])
	}
	for _, name := range append(programs, "bash", "unshare", "nsenter", "ip") {
		if find(name) == "" {
			giveUp(t, "the real %s is not installed: run `make servers`", name)
		}
	}
}

// find ignores the caller's PATH, which may lack sbin or lead to a stand-in.
func find(name string) string {
	for _, dir := range filepath.SplitList(systemPath) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path
		}
	}
	return ""
}

// output runs a program with no variables but env, and returns its trimmed stdout.
func output(env []string, path string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = append([]string{"PATH=" + systemPath}, env...)
	cmd.WaitDelay = time.Second
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %q: %w\n%s", filepath.Base(path), args, err, &stderr)
	}
	return strings.TrimSpace(string(stdout)), err
}

func mustOutput(t T, env []string, path string, args ...string) string {
	t.Helper()
	stdout, err := output(env, path, args...)
	check(t, err)
	return stdout
}

func check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("cluster: %v", err)
	}
}
