package supervisor

import (
	"os/exec"
	"strings"
	"testing"
)

// A supervisor runs when its package's turn to initialise comes. To wait for net
// would put that after gRPC, TLS and Starlark, at every start of a process.
func TestItDoesNotWaitForNet(t *testing.T) {
	deps, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	for dep := range strings.FieldsSeq(string(deps)) {
		if dep == "net" || strings.HasPrefix(dep, "net/") {
			t.Errorf("it depends on %s", dep)
		}
	}
}
