package cli

import (
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/ui/progress"
)

// A table is rows of cells, each of which stays on its line and in its column.
type table [][]string

const (
	cellWidth  = 4096 // past any path or message
	proseWidth = 60   // of a task or a description in a listing
)

func (t *table) add(cells ...string) { *t = append(*t, cells) }

// field adds a name and its value, unless there is none.
func (t *table) field(name, value string) {
	if value != "" {
		t.add(name, value)
	}
}

func (t *table) String() string {
	var aligned, text strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range *t {
		for _, cell := range row {
			_, _ = io.WriteString(columns, progress.Line(cell, cellWidth)+"\t") // a Builder cannot fail
		}
		_, _ = io.WriteString(columns, "\n")
	}
	_ = columns.Flush()
	for line := range strings.Lines(aligned.String()) {
		text.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return text.String()
}

// printList prints items under --json, and otherwise rows.
func (a *app) printList(c *cli.Context, items any, rows table) error {
	if c.Bool("json") {
		return a.printJSON(items)
	}
	return a.print(rows.String())
}

// section sets a body in under its title, or gives "" for an empty one.
func section(title, body string) string {
	body = strings.TrimRight(progress.Clean(body), "\n")
	if body == "" {
		return ""
	}
	return "\n" + title + ":\n  " + strings.ReplaceAll(body, "\n", "\n  ") + "\n"
}

// namesOfTrue lists the keys that are true, sorted.
func namesOfTrue(flags map[string]bool) string {
	maps.DeleteFunc(flags, func(_ string, set bool) bool { return !set })
	return strings.Join(slices.Sorted(maps.Keys(flags)), ", ")
}

func yesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}
