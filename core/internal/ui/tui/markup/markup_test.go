package markup

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"hmz.local/core/internal/ui/tui/styled"
)

func joined(rows []styled.Row) string { return strings.Join(styled.Texts(rows), "\n") }

func TestMarkdown(t *testing.T) {
	for text, want := range map[string]string{
		"# Title\nsome **bold** and `a_b`":                "Title\n\nsome bold and a_b",
		"Steps:\n- one\n- two\n    - deep":                "Steps:\n\n• one\n• two\n  • deep",
		"1. run\n   ```sh\n   a *b*\n   ```\n2. look":     "1. run\n\n   │ a *b*\n\n2. look",
		"```\nnever closed":                               "│ never closed",
		"[here](http://a.example)":                        "here (http://a.example)",
		"| a | b |\n|---|---|\n| 漢字 | 2 |":                "a     b\n────────\n漢字  2",
		"1. a\n1. b\n\n7. c":                              "1. a\n1. b\n7. c",
		"42.":                                             "42. ",
		"2*3*4, 1~5 和 10~20, ~~gone~~ **粗体：**字":           "2*3*4, 1~5 和 10~20, gone 粗体：字",
		"[http://a_b](http://a_b) \\* &amp;":              "http://a_b * &",
		"> said":                                          "▎ said",
		"a List<T> & b, snake_case_name, 2 * 3 * 4 &#27;": "a List<T> & b, snake_case_name, 2 * 3 * 4 &#27;",
	} {
		if got := ansi.Strip(joined(Markdown(text, 60))); got != want {
			t.Errorf("%q is drawn as\n%s\nwant\n%s", text, got, want)
		}
	}
}

func TestATableOfMillionsOfCellsStaysText(t *testing.T) {
	text := strings.Repeat("|a", 2000) + "\n" + strings.Repeat("|-", 2000) + strings.Repeat("\nx", 2000)
	if got := Markdown(text, 60)[0].Text; !strings.HasPrefix(got, "|a|a") {
		t.Errorf("it starts with %q", got)
	}
}

func TestDiffsAreColoured(t *testing.T) {
	for name, rows := range map[string][]styled.Row{
		"fenced":      Markdown("```diff\n-old\n+new\n```", 40),
		"unlabelled":  Markdown("```\n@@ -1 +1 @@\n-old\n+new\n```", 40),
		"replacement": Tool(`any {"file_path":"a.go","old_string":"same\nold","new_string":"same\nnew"}`, 40),
		"camel case":  Tool(`any {"path":"a.go","edits":[{"oldText":"old","newText":"new"}]}`, 40),
		"patch":       Tool("any *** Begin Patch\n-old\n+new", 40),
	} {
		if got := joined(rows); !strings.Contains(got, styled.Red.Paint("-old")) || !strings.Contains(got, styled.Green.Paint("+new")) || strings.Contains(got, "-same") {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestAToolsArgumentsAreCleanedAfterDecoding(t *testing.T) {
	got := joined(Tool(`any {"path":"a\u001b]0;x\u0007","content":"b\u001b[2J\u009b"}`, 40))
	if want := styled.Bold.Paint("any") + " " + styled.Dim.Paint("a") + "\n" + styled.Dim.Paint("│ ") + styled.Green.Paint("+b"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestATableDropsEmptyColumnsAndBecomesAListWhenNarrow(t *testing.T) {
	columns := []string{"item", "branch", "note"}
	cells := [][]string{{"src/a_long_name.go", "", "it did not build"}}
	if got := joined(Table(columns, cells, 80)); strings.Contains(got, "branch") || !strings.Contains(got, "name.go  it did not build") {
		t.Errorf("in a wide window: %q", got)
	}
	if got := joined(Table(columns, cells, 26)); !strings.Contains(got, styled.Dim.Paint("note: ")) {
		t.Errorf("in a narrow window: %q", got)
	}
}

func TestMarkdownFits(t *testing.T) {
	piece := rapid.SampledFrom([]string{"\n", "\n\n", "# ", "- ", "1. ", "> ", "```", "`", "**", "|", "|---|---|\n", "[a](b)", "  ", "\t", "word ", "漢字漢字漢字", strings.Repeat("x", 70)})
	rapid.Check(t, func(t *rapid.T) {
		for _, row := range Markdown(strings.Join(rapid.SliceOfN(piece, 0, 25).Draw(t, "text"), ""), 58) {
			if styled.Width(row.Text) > 58 {
				t.Fatalf("%q is too wide", row.Text)
			}
		}
	})
}
