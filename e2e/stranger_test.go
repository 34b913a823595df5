package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/conformance"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

// TestStrangersAdapter builds an adapter outside the checkout, from nothing but
// what `hmz plugin new` writes, and has the same hmz test it and run on it.
func TestStrangersAdapter(t *testing.T) {
	t.Parallel()
	p := rig.New(t)
	if made := p.Run("plugin", "new", "my-cli"); made.Code != 0 || made.Stdout != "hmz-plugin-my-cli\n" {
		t.Fatalf("plugin new: %+v", made)
	}
	// A clone lacks the link to the SDK.
	module := filepath.Join(p.Dir, "hmz-plugin-my-cli")
	if err := os.Remove(filepath.Join(module, ".sdk")); err != nil {
		t.Fatal(err)
	}
	link := p.Command("plugin", "sdk")
	link.Dir = module
	if linked := p.Wait(link); linked.Code != 0 {
		t.Fatalf("plugin sdk: %+v", linked)
	}
	bin := sandbox.TempDir(t)
	for _, verb := range []string{"test", "install"} {
		// The tester's own environment, for the sake of Go's caches.
		goTool := exec.CommandContext(t.Context(), "go", verb, "-trimpath", "-buildvcs=false")
		goTool.Dir = module
		goTool.Env = append(os.Environ(), "GOBIN="+bin, "GOWORK=off", "GOPROXY=off", "CGO_ENABLED=0")
		if done := p.Wait(goTool); done.Code != 0 {
			t.Fatalf("go %s:\n%s%s", verb, done.Stdout, done.Stderr)
		}
	}
	p.Setenv("PATH", bin+":"+p.Getenv("PATH"))

	model, err := testmodel.Start()
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	p.Setenv("STANDIN_URL", model.URL)
	ran := p.Run("exec", "-f", "chat", "-a", "my-cli", "RUN<<echo made > f.txt>> SAY<<all done>>")
	if ran.Code != 0 || !strings.Contains(ran.Stdout, "all done") || p.Read("f.txt") != "made\n" {
		t.Fatalf("exec: %+v", ran)
	}

	// The user's own model must see nothing of a test, nor their home.
	asked, kept := len(model.Requests()), standinSessions(t, p)
	tested := p.Run("plugin", "test", "my-cli", "--json")
	var report struct {
		Passed bool
		Checks []conformance.Result
	}
	if err := json.Unmarshal([]byte(tested.Stdout), &report); err != nil || tested.Code != 0 || !report.Passed || report.Checks[0].Outcome != conformance.Passed {
		t.Errorf("plugin test: %v, %+v", err, tested)
	}
	if len(model.Requests()) != asked || standinSessions(t, p) != kept {
		t.Error("plugin test reached the user's model or home")
	}
}

func standinSessions(t *testing.T, p *rig.Project) int {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join(p.Home, ".hmz-standin"))
	if err != nil {
		t.Fatal(err)
	}
	return len(entries)
}
