package flowtest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"hmz.local/core/internal/flow/flowverse"
)

func TestStage(t *testing.T) { runFolder(t, "./stage", 2) }

func TestForge(t *testing.T) { runFolder(t, "./forge", 1) }

func TestBoard(t *testing.T) { runFolder(t, "./board", 1) }

// runFolder runs the test files of a flow in testdata. Every test passes, but for one
// with a line that ends in "### regexp": it must fail so, on that line.
func runFolder(t *testing.T, ref string, wantFiles int) {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	workspace, _ := filepath.Abs("testdata")
	files, err := flowverse.Tests(workspace, ref)
	if err != nil || len(files) != wantFiles {
		t.Fatal(files, err)
	}
	for _, file := range files {
		source, _ := file.Open()
		wants, test := map[string]string{}, ""
		for i, line := range strings.Split(string(source.Text), "\n") {
			if rest, ok := strings.CutPrefix(line, "def test_"); ok {
				test = "test_" + strings.TrimSuffix(rest, "():")
				wants[test] = "^<nil>$"
			} else if _, want, ok := strings.Cut(line, "### "); ok {
				wants[test] = fmt.Sprintf(`(?s)^\S+_test.star:%d:\d+: .*%s`, i+1, want)
			}
		}
		for result := range Run(t.Context(), workspace, file, "") {
			if want, ok := wants[result.Name]; !ok || !regexp.MustCompile(want).MatchString(fmt.Sprint(result.Err)) {
				t.Errorf("%s: got %v, want %s", result.Name, result.Err, want)
			}
			delete(wants, result.Name)
		}
		if len(wants) > 0 {
			t.Errorf("not run: %v", wants)
		}
	}
}

func TestTheDocumentedTestsPassOnTheStarter(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	workspace := t.TempDir()
	page, err := os.ReadFile("../../../../docs/reference/testing-flows.md")
	if err != nil {
		t.Fatal(err)
	}
	path, err := flowverse.New(workspace, "fix")
	if err != nil {
		t.Fatal(err)
	}
	example := regexp.MustCompile("(?s)```python\n(.*?)```").FindSubmatch(page)[1]
	if err := os.WriteFile(strings.Replace(path, "fix.star", "fix_test.star", 1), example, 0o600); err != nil {
		t.Fatal(err)
	}
	files, err := flowverse.Tests(workspace, "")
	if err != nil {
		t.Fatal(err)
	}
	for result := range Run(t.Context(), workspace, files[0], "") {
		if result.Err != nil {
			t.Error(result.Err)
		}
	}
}

func TestTheDocumentedForgeFlowPassesItsTest(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	workspace := t.TempDir()
	for name, page := range map[string]string{"fix.star": "forges.md", "fix_test.star": "testing-flows.md"} {
		text, err := os.ReadFile("../../../../docs/reference/" + page)
		if err != nil {
			t.Fatal(err)
		}
		example := regexp.MustCompile("(?s)```text\n(.*?)```").FindSubmatch(text)[1]
		if err := os.WriteFile(filepath.Join(workspace, name), example, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	files, err := flowverse.Tests(workspace, "./fix.star")
	if err != nil {
		t.Fatal(err)
	}
	results := slices.Collect(Run(t.Context(), workspace, files[0], ""))
	if len(results) != 1 || results[0].Err != nil {
		t.Errorf("got %+v", results)
	}
}
