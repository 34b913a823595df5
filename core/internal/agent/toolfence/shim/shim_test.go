package shim

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/core/internal/agent/toolfence/shim/forward"
)

// start runs a server, in no fence, and returns a function that makes a call of a shim.
func start(tb testing.TB, setup forward.Setup, serverVars ...string) func(argv ...string) *exec.Cmd {
	tb.Helper()
	setup.Folder, setup.Bin = tb.TempDir(), "/shims"
	file := filepath.Join(tb.TempDir(), "setup")
	if err := os.WriteFile(file, forward.Encode(&setup), 0o600); err != nil {
		tb.Fatal(err)
	}
	self, err := os.Executable()
	if err != nil {
		tb.Fatal(err)
	}
	server := exec.CommandContext(tb.Context(), self, "internal", ServeVerb, file)
	server.Env = append([]string{"PATH=/usr/bin:/bin"}, serverVars...)
	if err := server.Start(); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = server.Wait() }) // the context ends it
	return func(argv ...string) *exec.Cmd {
		call := exec.CommandContext(tb.Context(), self, append([]string{forward.Word(file)}, argv...)...)
		call.Env = []string{"PATH=/shims:/usr/bin:/bin"}
		return call
	}
}

func TestACommandKeepsItsStreamsAndStatus(t *testing.T) {
	call := start(t, forward.Setup{Withheld: []string{"KEY"}, Pinned: []string{"PROXY"}}, "PROXY=servers")
	cmd := call("sh", "-c", `cat; echo "$1 ${KEY-none} $PROXY $PLAIN $PATH $PWD"; echo complaint >&2; exit 3`, "sh", "\xff")
	cmd.Dir, _ = filepath.EvalSymlinks(t.TempDir())
	cmd.Env = append(cmd.Env, "KEY=secret", "PROXY=clis", "PLAIN=kept")
	cmd.Stdin = strings.NewReader("input\n")
	output, _ := cmd.CombinedOutput()
	want := "input\n\xff none servers kept /usr/bin:/bin " + cmd.Dir + "\ncomplaint\n"
	if string(output) != want || cmd.ProcessState.ExitCode() != 3 {
		t.Errorf("got %q and %v, want %q and 3", output, cmd.ProcessState, want)
	}

	missing := call("no-such-program")
	if output, _ := missing.CombinedOutput(); missing.ProcessState.ExitCode() != statusNotFound {
		t.Errorf("a missing program gave %v: %s", missing.ProcessState, output)
	}
}

func TestACommandEndsWithItsShim(t *testing.T) {
	cmd := start(t, forward.Setup{})(forward.Script, "set -m; sleep 600 & echo started; wait")
	output, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	cmd.Stdout = input
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	input.Close()
	if _, err := output.Read(make([]byte, 8)); err != nil {
		t.Fatal(err)
	}
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	if _, err := io.ReadAll(output); err != nil { // which ends once the job has
		t.Fatal(err)
	}
}

// BenchmarkCommand shows what a shim adds to a command.
func BenchmarkCommand(b *testing.B) {
	call := start(b, forward.Setup{})
	for name, command := range map[string]func() *exec.Cmd{
		"direct": func() *exec.Cmd { return exec.CommandContext(b.Context(), "bash", "--norc", "-c", ":") },
		"shim":   func() *exec.Cmd { return call(forward.Script, ":") },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := command().Run(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestAShimPassesTheSameWordsWhateverItsPaths(t *testing.T) {
	for _, folder := range []string{"a", "with space", strings.Repeat("long", 40)} {
		dir, err := os.MkdirTemp("/tmp", folder) //nolint:usetesting // the test's own folder is too long for a #! line
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { os.RemoveAll(dir) })
		shim, setup := filepath.Join(dir, "git"), filepath.Join(dir, "setup")
		if err := os.WriteFile(shim, File("/bin/echo", setup), 0o700); err != nil {
			t.Fatal(err)
		}
		output, err := exec.CommandContext(t.Context(), shim, "two  words").Output()
		if want := forward.Word(setup) + " " + shim + " two  words\n"; string(output) != want {
			t.Errorf("got %q and %v, want %q", output, err, want)
		}
	}
}
