// Package sandbox lets tests run real coding-agent CLIs without reaching the
// network, or the settings and keys of whoever runs the tests.
//
//	func TestMain(m *testing.M) { sandbox.Main(m) }
//
//	func TestTurn(t *testing.T) {
//		cmd := exec.Command(sandbox.Program(t, "some-cli"))
//		cmd.Env = sandbox.Env(t)
//		…
//	}
//
// The CLIs are sought in .tools/bin, in the nearest folder above the package
// that has one. If HMZ_TEST_TOOLS is set, it stands for that .tools folder.
package sandbox

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const (
	systemPath = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"
	allVar     = "HMZ_ALL_CLIS"
)

// Both are set by Run, before any test starts.
var (
	errNotIsolated = errors.New("TestMain does not call sandbox.Main")
	toolsBin       string
)

// Main is the body of a TestMain. It runs the tests in a network namespace that
// has only loopback, under the same uid. Where there can be none, the tests run
// as they are and [Program] refuses.
func Main(m *testing.M) { os.Exit(Run(m)) }

// Run is [Main] for a TestMain that has to clean up: it returns the exit
// status. It starts the test binary again, so what precedes it runs again too.
func Run(m *testing.M) int {
	return isolate(func(refusal error) int {
		errNotIsolated, toolsBin = refusal, findTools()
		// These tests depend on programs whose changes `go test` cannot see.
		// It does not cache the result of a run that leaves no log of inputs.
		flag.Parse()
		_ = flag.Set("test.testlogfile", "")
		return m.Run()
	})
}

// Program returns the path of a real CLI. If the CLI is not installed or the
// test is not isolated, it skips the test, or fails it when CI is "true".
func Program(t testing.TB, name string) string {
	t.Helper()
	giveUp := t.Skipf
	if os.Getenv("CI") == "true" {
		giveUp = t.Fatalf
	}
	if errNotIsolated != nil {
		giveUp("the real %s runs only in a network namespace: %v", name, errNotIsolated)
	}
	path := filepath.Join(toolsBin, name)
	if _, err := exec.LookPath(path); toolsBin == "" || err != nil {
		giveUp("the real %s is not installed: run `make tools`", name)
	}
	return path
}

// Extra is [Program] for a CLI that only `make test-clis` installs. It skips the
// test, even in CI, unless HMZ_ALL_CLIS is "1".
func Extra(t testing.TB, name string) string {
	t.Helper()
	if os.Getenv(allVar) != "1" {
		t.Skipf("the real %s runs only with %s=1, as in `make test-clis`", name, allVar)
	}
	return Program(t, name)
}

// Env returns a whole environment: a fresh HOME and TMPDIR, and a PATH of the
// system's folders, led by the real CLIs' if the test is isolated.
// It turns the price feed and the official flowverse off.
func Env(t testing.TB) []string {
	t.Helper()
	path := systemPath
	if errNotIsolated == nil && toolsBin != "" {
		path = toolsBin + ":" + path
	}
	return []string{"PATH=" + path, "HOME=" + TempDir(t), "TMPDIR=" + TempDir(t), "HUMANIZE_PRICES=off", "HUMANIZE_FLOWVERSE=off"}
}

// TempDir returns a folder that lasts as long as the test. Unlike t.TempDir's,
// its path has no symbolic link, is short enough to hold a unix socket, and
// can be reached by another user.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "t")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		t.Fatal(err)
	}
	return resolved
}

// findTools returns the folder of the real CLIs, or "" if there is none.
func findTools() string {
	if tools := os.Getenv("HMZ_TEST_TOOLS"); tools != "" {
		bin, _ := filepath.Abs(filepath.Join(tools, "bin"))
		return bin
	}
	for dir, _ := os.Getwd(); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		bin := filepath.Join(dir, ".tools", "bin")
		if _, err := os.Stat(bin); err == nil {
			return bin
		}
	}
	return ""
}
