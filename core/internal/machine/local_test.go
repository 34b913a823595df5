package machine

import (
	"io"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestTheLocalMachineAnswersAsARemoteOneWould(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HUMANIZE_HOME", home)
	var on Machine = Local{}
	facts, err := on.Facts(t.Context())
	if self, _ := os.Executable(); err != nil || facts.Self != self || facts.Name != "" || !slices.Contains(facts.Env, "HUMANIZE_HOME="+home) {
		t.Errorf("got the program %q and the name %q, with %v", facts.Self, facts.Name, err)
	}
	if !on.IsLocal() || on.Drops() != 0 {
		t.Error("it passes for a machine with a link")
	}
	if address, err := on.Forward(t.Context(), "127.0.0.1:9"); address != "127.0.0.1:9" || err != nil {
		t.Errorf("an address is forwarded as %q, with %v", address, err)
	}
	if path, _, err := on.Find(t.Context(), "sh", "bin:"+home+":/bin"); path != "/bin/sh" || err != nil {
		t.Errorf("sh is found at %q, with %v", path, err)
	}
}

func TestAttachDoesNotWaitForItsInputToEnd(t *testing.T) {
	terminal, keys := io.Pipe()
	defer keys.Close()
	var output strings.Builder
	status, err := Attach(t.Context(), Local{}, Command{Argv: []string{"/bin/sh", "-c", "echo said; exit 3"}, Dir: "/"}, terminal, &output)
	if status != 3 || err != nil || output.String() != "said\n" {
		t.Errorf("got %d, %v and %q", status, err, output.String())
	}
}
