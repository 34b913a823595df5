package markup

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/styled"
)

// code draws a block of code, in colour if it is a diff.
func code(language, text string, width int) (rows []styled.Row) {
	text = strings.Trim(text, "\n")
	lines := []styled.Span{{Text: text}}
	if language == "diff" || language == "patch" || language == "" && isDiff(text) {
		lines = patch(text)
	}
	for _, line := range lines {
		rows = append(rows, styled.Fold(width-2, line)...)
	}
	return Gutter(rows)
}

// Gutter puts a vertical bar, two cells wide, at the left of rows.
func Gutter(rows []styled.Row) []styled.Row {
	bar := styled.Dim.Paint("│ ")
	return styled.Hang(bar, bar, rows)
}

func isDiff(text string) bool {
	return strings.HasPrefix(text, "@@ -") || strings.Contains(text, "\n@@ -") || strings.HasPrefix(text, "*** Begin Patch")
}

func diffStyle(line string) styled.Style {
	for _, header := range []string{"+++ ", "--- ", "*** ", "diff "} {
		if strings.HasPrefix(line, header) {
			return styled.Bold
		}
	}
	switch {
	case strings.HasPrefix(line, "@@"):
		return styled.Cyan
	case strings.HasPrefix(line, "+"):
		return styled.Green
	case strings.HasPrefix(line, "-"):
		return styled.Red
	}
	return styled.Plain
}

// changeRows is how many rows of an edit's diff are drawn.
const changeRows = 40

// Tool draws a tool call, given as a name, a space and the arguments. A call
// whose arguments look like an edit is drawn as a diff.
func Tool(call string, width int) []styled.Row {
	name, about, _ := strings.Cut(call, " ")
	var change []styled.Span
	if args := parseArguments(about); args != nil {
		change = args.change()
		subject := args.text("filepath", "path", "file", "command", "cmd", "pattern", "query", "url", "description")
		if subject != "" || change != nil {
			about = subject
		}
	} else if isDiff(about) {
		change = patch(about)
		about = ""
	}
	head := []styled.Row{{Text: styled.Fit(styled.Bold.Line(name)+" "+styled.Dim.Line(about), width)}}
	var rows []styled.Row
	for i, line := range change {
		if len(rows) >= changeRows {
			rows = append(rows, styled.Dim.Rows(fmt.Sprintf("… %d more lines", len(change)-i), width-2)...)
			break
		}
		line.Text = line.Text[:min(len(line.Text), 4*max(width, 1))]
		rows = append(rows, styled.Fold(width-2, line)...)
	}
	return append(head, Gutter(rows)...)
}

// arguments holds a call's arguments. The keys are in lower case and have no underscores, since CLIs spell them differently.
type arguments map[string]json.RawMessage

func parseArguments(text string) arguments {
	var raw map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &raw) != nil {
		return nil
	}
	args := arguments{}
	for key, value := range raw {
		args[strings.ToLower(strings.ReplaceAll(key, "_", ""))] = value
	}
	return args
}

// text returns the value of the first of keys that holds a non-empty string.
func (a arguments) text(keys ...string) (text string) {
	for _, key := range keys {
		if json.Unmarshal(a[key], &text) == nil && text != "" {
			break
		}
	}
	return text
}

// change returns the edit as the lines of a diff, or nil if the call is not an edit.
func (a arguments) change() (lines []styled.Span) {
	var edits []json.RawMessage
	if json.Unmarshal(a["edits"], &edits) == nil {
		for _, edit := range edits {
			if lines != nil {
				lines = append(lines, styled.Span{Text: "⋯", Style: styled.Dim})
			}
			lines = append(lines, parseArguments(string(edit)).replacement()...)
		}
		return lines
	}
	if text := a.text("diff", "patch", "patchtext", "input"); isDiff(text) {
		return patch(text)
	}
	return a.replacement()
}

func (a arguments) replacement() []styled.Span {
	written := ""
	if a.text("filepath", "path", "file") != "" {
		written = a.text("content", "filetext")
	}
	return compare(split(a.text("oldstring", "oldstr", "oldtext", "old")), split(cmp.Or(a.text("newstring", "newstr", "newtext", "new"), written)))
}

func split(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

func patch(text string) (lines []styled.Span) {
	for _, line := range split(text) {
		lines = append(lines, styled.Span{Text: line, Style: diffStyle(line)})
	}
	return lines
}

// Patch returns the lines of git's patch in colour, with one heading for each file in place of git's headers.
func Patch(text string) (lines []styled.Span) {
	inHeader := false
	for _, line := range split(text) {
		line = strings.TrimSuffix(progress.Escaped(line), "\r")
		names, beginsFile := strings.CutPrefix(line, "diff --git ")
		inHeader = beginsFile || inHeader && !strings.HasPrefix(line, "@@")
		switch word, _, _ := strings.Cut(line, " "); {
		case beginsFile:
			lines = append(lines, styled.Span{}, styled.Span{Text: fileName(names), Style: styled.Bold | styled.Underline})
		case !inHeader:
			lines = append(lines, styled.Span{Text: line, Style: diffStyle(line[:min(len(line), 2)])})
		case word != "index" && word != "---" && word != "+++":
			lines = append(lines, styled.Span{Text: line, Style: styled.Dim})
		}
	}
	return lines
}

// fileName makes one name of "a/NAME b/NAME". It leaves any other pair as it is.
func fileName(pair string) string {
	if name := strings.TrimPrefix(pair[:len(pair)/2], "a/"); pair == "a/"+name+" b/"+name {
		return name
	}
	return pair
}

// compare makes a rough diff. The lines that the texts share at their start and
// end are context, and everything between is shown as removed and then added.
func compare(before, after []string) (lines []styled.Span) {
	var head, tail int
	shorter := min(len(before), len(after))
	for head < shorter && before[head] == after[head] {
		head++
	}
	for head+tail < shorter && before[len(before)-1-tail] == after[len(after)-1-tail] {
		tail++
	}
	add := func(mark string, style styled.Style, texts []string) {
		for _, text := range texts {
			lines = append(lines, styled.Span{Text: mark + text, Style: style})
		}
	}
	add(" ", styled.Plain, before[max(head-2, 0):head])
	add("-", styled.Red, before[head:len(before)-tail])
	add("+", styled.Green, after[head:len(after)-tail])
	add(" ", styled.Plain, after[len(after)-tail:][:min(tail, 2)])
	return lines
}
