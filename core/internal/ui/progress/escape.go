package progress

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escaped returns one line with whatever a terminal would obey spelt out, as \x1b. Unlike
// [Clean] it hides nothing, and changes no other byte: a tab, a form feed and a CRLF stay.
func Escaped(line string) string {
	body := line
	if rest, ends := strings.CutSuffix(line, "\n"); ends {
		body = strings.TrimSuffix(rest, "\r")
	}
	obeyed := func(r rune) bool { return r != '\t' && r != '\f' && unicode.IsControl(r) || overridesDirection(r) }
	var out strings.Builder
	for rest := body; ; {
		i := strings.IndexFunc(rest, obeyed)
		if i < 0 && out.Len() == 0 {
			return line
		} else if i < 0 {
			return out.String() + rest + line[len(body):]
		}
		r, size := utf8.DecodeRuneInString(rest[i:])
		out.WriteString(rest[:i] + strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		rest = rest[i+size:]
	}
}
