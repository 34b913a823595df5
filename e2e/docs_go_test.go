package e2e

import (
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/e2e/internal/manual"
	"hmz.local/e2e/internal/rig"
)

// goSurroundings is what the Go examples take for granted.
const goSurroundings = `var (
	ctx      context.Context
	t        *testing.T
	manifest plugin.Manifest
	open     plugin.OpenFunc
)
`

var goImports = []string{
	"context", "fmt", "log", "testing", "time", "hmz.local/core", "hmz.local/sdk/plugin", "hmz.local/sdk/plugin/conformance",
	"hmz.local/sdk/plugin/plugintest", "hmz.local/sdk/plugin/sandbox", "hmz.local/sdk/plugin/testmodel",
}

func TestDocsGoCompiles(t *testing.T) {
	t.Parallel()
	var body strings.Builder
	body.WriteString(goSurroundings)
	for _, page := range manual.Pages(t) {
		for _, block := range page.Blocks {
			if block.Language != "go" {
				continue
			}
			// The directive has the compiler name the page in its errors.
			if strings.HasPrefix(block.Text, "func ") {
				fmt.Fprintf(&body, "//line %s\n\n%s", block.Where, block.Text)
			} else {
				fmt.Fprintf(&body, "//line %s\nfunc _() {\n%s}\n", block.Where, block.Text)
			}
		}
	}
	head := []byte("package examples\n")
	for _, name := range goImports {
		if strings.Contains(body.String(), path.Base(name)+".") {
			head = fmt.Appendf(head, "import %q\n", name)
		}
	}
	p := rig.New(t)
	p.Write("examples.go", string(head)+body.String())
	// With the test's own environment, and so its build cache.
	build := exec.CommandContext(t.Context(), "go", "build", filepath.Join(p.Dir, "examples.go"))
	build.Dir = rig.Checkout()
	if output, err := build.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
