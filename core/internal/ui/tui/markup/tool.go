package markup

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"hmz.local/core/internal/ui/tui/styled"
)

// changeRows is how much of a change is drawn.
const changeRows = 40

// Tool draws a call, given as a name, a space and arguments. An edit is known by
// the shape of its arguments, and drawn as a diff.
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
		about, change = "", patch(about)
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

// arguments are keyed in lower case and without underscores, as tools differ in that.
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

// text returns the first of these arguments that is a string with something in it.
func (a arguments) text(keys ...string) (text string) {
	for _, key := range keys {
		if json.Unmarshal(a[key], &text) == nil && text != "" {
			break
		}
	}
	return text
}

// change returns the lines of the edit that a describes, if it does.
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

// compare keeps the lines that both ends share as context. An edit is short, so
// the rest reads well enough as removed and then added.
func compare(before, after []string) (lines []styled.Span) {
	head, tail, shorter := 0, 0, min(len(before), len(after))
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
