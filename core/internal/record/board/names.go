package board

import (
	"strings"
	"unicode"
)

// The most characters that a title and a status may have.
const (
	maxTitle  = 48
	maxStatus = 200
)

// oneLine returns text with a single space in place of each run of characters that are blank,
// or that a terminal or a page would obey. It stops once it has more than limit characters.
func oneLine(text string, limit int) []rune {
	var line []rune
	gap := false
	for _, r := range text {
		if isBlank(r) {
			gap = len(line) > 0
			continue
		}
		if gap {
			line = append(line, ' ')
			gap = false
		}
		line = append(line, r)
		if len(line) > limit {
			break
		}
	}
	return line
}

func isBlank(r rune) bool {
	const joiner = '\u200d' // it is part of many emoji, and of some scripts
	return unicode.IsSpace(r) || unicode.IsControl(r) || unicode.Is(unicode.Cf, r) && r != joiner
}

// shorten returns text as one line of at most limit characters.
func shorten(text string, limit int) string {
	line := oneLine(text, limit)
	if len(line) <= limit {
		return string(line)
	}
	return strings.TrimSpace(string(line[:limit-1])) + "…"
}

// titleOf makes a title of any text. A long path loses its middle, since paths differ most at their ends.
func titleOf(text string) string {
	const longestPath, head = 4096, 12
	whole := string(oneLine(text, longestPath))
	whole = strings.Trim(strings.ReplaceAll(" "+whole+" ", Separator, "/"), " ") // so that a name tells its parents
	line := []rune(whole)
	switch {
	case whole == "":
		return "unnamed"
	case len(line) > maxTitle && len(line) <= longestPath && strings.Contains(whole, "/") && !strings.Contains(whole, " "):
		return string(line[:head]) + "…" + string(line[len(line)-(maxTitle-head-1):])
	}
	return shorten(whole, maxTitle)
}
