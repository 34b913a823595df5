// Package gitconfig reads git's settings files without running git, which would
// obey them, and tells which settings can make git run a program.
package gitconfig

import "strings"

// MaxSize is as much of a file as is worth reading.
const MaxSize = 1 << 20

// A Line is a section's header, a setting or a comment.
type Line struct {
	Text   string
	Header string // of the section that it is in, as it was written
	// Name is section.key in lower case, or "" unless the line is a setting.
	Name       string
	Subsection string
	Value      string
}

// Split returns lines that git reads as it reads text, with one thing in each.
func Split(text string) (lines []Line) {
	var header string
	rest := strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	for rest = strings.TrimLeft(rest, " \t\r\n"); rest != ""; rest = strings.TrimLeft(rest, " \t\r\n") {
		if rest[0] == '[' {
			_, after := unquote(rest, "]")
			header, rest = rest[:len(rest)-len(after)], after
			lines = append(lines, Line{Text: header, Header: header})
			continue
		}
		var line string
		line, rest = cutLine(rest)
		lines = append(lines, parseLine(header, line))
	}
	return lines
}

// Join is the reverse of [Split].
func Join(lines []Line) string {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(line.Text)
		if strings.HasSuffix(line.Text, "\r") {
			text.WriteByte(' ') // git would take the CR for a part of the newline
		}
		text.WriteByte('\n')
	}
	return text.String()
}

func parseLine(header, text string) Line {
	line := Line{Text: text, Header: header}
	_, subsection, _ := strings.Cut(header, `"`)
	line.Subsection = strings.TrimSuffix(subsection, `"]`)
	if text == "" || text[0] == '#' || text[0] == ';' {
		return line
	}
	section := strings.TrimPrefix(header, "[")
	if end := strings.IndexAny(section, " \t\r\".]"); end >= 0 {
		section = section[:end]
	}
	key, value, _ := strings.Cut(text, "=")
	line.Name = strings.ToLower(section + "." + strings.TrimSpace(key))
	line.Value, _ = unquote(strings.TrimSpace(value), "#;")
	return line
}

// cutLine takes a setting or a comment, and joins the lines that a backslash continues.
func cutLine(text string) (line, rest string) {
	var joined []byte
	quoted, comment := false, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n':
			return string(joined), text[i+1:]
		case c == '\\' && !comment:
			if i++; i < len(text) && text[i] != '\n' {
				joined = append(joined, c, text[i])
			}
		default:
			quoted = quoted != (c == '"')
			comment = comment || !quoted && (c == '#' || c == ';')
			joined = append(joined, c)
		}
	}
	return string(joined), ""
}

// unquote reads text up to the first of ends that is outside quotes.
func unquote(text, ends string) (value, rest string) {
	var read []byte
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			read = append(read, text[i])
		case c == '"':
			quoted = !quoted
		case !quoted && strings.IndexByte(ends, c) >= 0:
			return strings.TrimSpace(string(read)), text[i+1:]
		default:
			read = append(read, c)
		}
	}
	return string(read), ""
}
