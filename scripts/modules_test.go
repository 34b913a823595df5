package scripts

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
)

// A new adapter gets the SDK's go.mod, and is built outside the workspace. With
// other versions than the workspace's it would run on code that no test has seen,
// and a test that builds one offline would lack modules that nothing has downloaded.
func TestSDKRequiresTheWorkspacesVersions(t *testing.T) {
	var sdk struct {
		Require []struct{ Path, Version string }
	}
	if err := json.Unmarshal(runGo(t, "mod", "edit", "-json", "../sdk/plugin/go.mod"), &sdk); err != nil {
		t.Fatal(err)
	}
	used := map[string]string{}
	listed := runGo(t, "list", "-deps", "-f", "{{with .Module}}{{.Path}} {{.Version}}{{end}}", "hmz.local/sdk/plugin/...")
	for line := range strings.Lines(string(listed)) {
		module, version, _ := strings.Cut(strings.TrimSpace(line), " ")
		used[module] = version
	}
	if len(sdk.Require) == 0 {
		t.Fatal("the SDK's go.mod requires nothing")
	}
	for _, required := range sdk.Require {
		if version := used[required.Path]; version != "" && version != required.Version {
			t.Errorf("the SDK requires %s %s, but the workspace uses %s; run `go work sync`, then `go mod tidy` in each module", required.Path, required.Version, version)
		}
	}
}

func runGo(t *testing.T, args ...string) []byte {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return output
}
