package e2e

import (
	"os"
	"os/exec"
	"testing"
)

func needPrograms(t *testing.T, names ...string) {
	t.Helper()
	giveUp := t.Skipf
	if os.Getenv("CI") == "true" {
		giveUp = t.Fatalf
	}
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			giveUp("%s is not installed: run `make servers`", name)
		}
	}
}
