package e2e

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"

	"hmz.local/e2e/internal/manual"
	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

const tutorialPage = "docs/tutorial.md"

var (
	saveAs = regexp.MustCompile("Save this as `([^`]+)`:$")
	// unseen is what a terminal takes and does not show: a notification, a bell, a return.
	unseen = regexp.MustCompile("\x1b\\]9;[^\a]*\a|\a|\r")
)

// TestTutorial follows the page at a terminal, from an empty home. It saves the
// files, types the commands, and compares each text block with the output before it.
func TestTutorial(t *testing.T) {
	t.Parallel()
	p := rig.New(t)
	p.Dir = p.Home
	p.Setenv("TERM", "dumb") // no colour and no clock
	var output string
	for _, block := range manual.Read(t, tutorialPage).Blocks {
		switch file := saveAs.FindStringSubmatch(block.Lead); {
		case block.Section == "Install": // `make test-install` has it
		case block.Section == "Use a real CLI":
			t.Run("real CLI", func(t *testing.T) { typeForClaude(t, p, block) })
		case file != nil:
			p.Write(file[1], block.Text)
		case block.Language == "sh":
			output = typeBlock(t, p, block)
		case block.Language != "text":
			t.Fatalf("%s is no file, command or output", block.Where)
		case !shownAs(block.Text).MatchString(output):
			t.Errorf("%s shows\n%s\nbut the output was\n%s", block.Where, block.Text, output)
		}
	}
}

// shownAs matches a whole output. An ellipsis stands for part of a line or, alone, for any lines.
func shownAs(text string) *regexp.Regexp {
	pattern := strings.ReplaceAll("\n"+regexp.QuoteMeta(text), "\n…\n", "\n(?s:.*)")
	return regexp.MustCompile(`^` + strings.ReplaceAll(pattern[1:], "…", ".*") + `$`)
}

// typeBlock returns what the terminal shows, and leaves the project in the shell's last folder.
func typeBlock(t *testing.T, p *rig.Project, block manual.Block) string {
	t.Helper()
	folder := filepath.Join(t.TempDir(), "folder")
	shell := p.Exec("bash", "-ec", block.Text+`printf %s "$PWD" >"$0"`, folder)
	terminal, err := pty.Start(shell)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	shown, _ := io.ReadAll(terminal) // Linux ends it with an error
	if err := shell.Wait(); err != nil {
		t.Fatalf("%s: %v\n%s", block.Where, err, shown)
	}
	dir, err := os.ReadFile(folder)
	if err != nil {
		t.Fatal(err)
	}
	p.Dir = string(dir)
	return unseen.ReplaceAllString(string(shown), "")
}

func typeForClaude(t *testing.T, p *rig.Project, block manual.Block) {
	sandbox.Program(t, "claude")
	model, err := testmodel.Start()
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	model.SetScript(func(request testmodel.Request) testmodel.Reply {
		if request.Offers("StructuredOutput") && !request.Said(testmodel.ToolResult, "") {
			return testmodel.Reply{Call: &testmodel.Call{Name: "StructuredOutput", Arguments: []byte(`{"approved":true,"notes":"All is well."}`)}}
		}
		return testmodel.Reply{Text: "Finished."}
	})
	p.Setenv("ANTHROPIC_BASE_URL", model.URL)
	p.Setenv("ANTHROPIC_API_KEY", rig.Canary)
	if output := typeBlock(t, p, block); !strings.Contains(output, "All is well.") || strings.Contains(output, rig.Canary) {
		t.Errorf("want the editor's notes and no key, got:\n%s", output)
	}
}
