package remoteshell

import (
	"io"
	"os"
	"testing"

	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
)

func TestAMirrorShowsUnderAFirstFolderThatIsMissing(t *testing.T) {
	if !fence.Probe().Namespaces && os.Getenv("CI") != "true" {
		t.Skip("no user namespaces")
	}
	dir, stderr := t.TempDir(), machine.Excerpt{Tail: 1 << 10}
	process, err := machine.Local{}.Start(t.Context(), machine.Command{
		Argv: []string{"/bin/sh", "-c", "pwd -P >seen; echo >/dev/null && test -e /proc/self/status && echo fine"}, Env: os.Environ(), Stderr: &stderr,
		Dir: dir, Grafts: []fence.Graft{{From: dir, At: "/nowhere/app"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer process.Close()
	said, _ := io.ReadAll(process)
	<-process.Done()
	if seen, _ := os.ReadFile(dir + "/seen"); string(seen)+string(said) != "/nowhere/app\nfine\n" {
		t.Errorf("got %q and %q: %s", seen, said, stderr.String())
	}
	if _, err := os.Lstat("/nowhere"); err == nil {
		t.Error("it left a trace")
	}
}
