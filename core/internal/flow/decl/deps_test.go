package decl

import (
	"os/exec"
	"strings"
	"testing"
)

// The host's side of a flow must serve flows in any language.
func TestTheHostsPackagesNeedNoInterpreter(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.Name}} {{join .Deps " "}}`, ".", "../effect", "../journal", "../permit")
	output, err := list.CombinedOutput()
	if err != nil || strings.Count(string(output), "\n") != 4 {
		t.Fatalf("%v\n%s", err, output)
	}
	for line := range strings.Lines(string(output)) {
		if name, deps, _ := strings.Cut(line, " "); strings.Contains(deps, "go.starlark.net") {
			t.Errorf("package %s depends on go.starlark.net", name)
		}
	}
}
