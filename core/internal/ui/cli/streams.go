package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"al.essio.dev/pkg/shellescape"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"hmz.local/core/internal/ui/progress"
)

// Streams are a command's links to whoever started it.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
	Getenv   func(string) string
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// isSameFile reports whether two streams lead to one file or pipe, as after 2>&1.
func isSameFile(a, b io.Writer) bool {
	stat := func(stream io.Writer) os.FileInfo {
		file, ok := stream.(*os.File)
		if !ok {
			return nil
		}
		info, _ := file.Stat() // os.SameFile is false for nil
		return info
	}
	return os.SameFile(stat(a), stat(b))
}

// tell writes a clean line for a person.
func (s Streams) tell(format string, args ...any) {
	_, _ = fmt.Fprintln(s.Err, progress.Clean(fmt.Sprintf(format, args...))) // a failure of stderr cannot be reported
}

// print writes a command's result, cleaned.
func (s Streams) print(text string) error {
	_, err := io.WriteString(s.Out, progress.Clean(text))
	return err
}

func (s Streams) printJSON(value any) error {
	encoder := json.NewEncoder(s.jsonOut())
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// jsonOut is stdout, for JSON.
func (s Streams) jsonOut() io.Writer { return guarded(s.Out, escapeControls) }

// guarded returns w, through filter if it is a terminal.
func guarded(w io.Writer, filter func(string) string) io.Writer {
	if !isTerminal(w) {
		return w
	}
	return writerFunc(func(text []byte) (int, error) {
		if _, err := io.WriteString(w, filter(string(text))); err != nil {
			return 0, err
		}
		return len(text), nil
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// escapeControls spells out the characters that JSON allows in a string and a
// terminal obeys. The text's meaning stays the same.
func escapeControls(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// shellWord quotes text for a shell, but leaves a word in any alphabet as it is.
func shellWord(text string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("@%+=:,./_-", r)
	}
	if text != "" && !strings.ContainsFunc(text, special) {
		return text
	}
	return shellescape.Quote(text)
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// each converts a list. It never gives nil, which JSON would spell as null.
func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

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
