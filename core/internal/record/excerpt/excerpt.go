// Package excerpt picks the part of a failed command's output that tells what
// went wrong. That is often not its end: stack frames follow an error, and a
// test runner goes on with the tests that pass.
package excerpt

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// gap stands for the lines that are left out.
const gap = "…"

const (
	// mostErrors is how many errors of one rank are considered, at each end of the output.
	mostErrors = 50
	// widestLine is how many bytes of one line are kept at most.
	widestLine = 1000
	// narrowestLine is the least that a line is cut to.
	narrowestLine = 40
)

// A Budget is the most that an excerpt may hold.
type Budget struct {
	Lines int // the marks of gaps do not count
	Bytes int
}

// Pick returns output whole if it fits the budget. Otherwise it returns the
// errors in it with the lines around them, and its end, in their own order. A
// line that is only "…" stands for each part that is left out.
func Pick(output string, budget Budget) string {
	text := strings.TrimRight(output, "\r\n")
	if len(output) <= budget.Bytes && strings.Count(text, "\n") < budget.Lines {
		return output
	}
	picked := newSelection(text, budget)
	errorLines := findErrors(text)

	// The gravest error and the summary at the end come first. Each later round
	// shows more around every error, for as long as there is room.
	if len(errorLines) > 0 {
		picked.addAround(errorLines[0], 1, 2, isTelling)
	}
	picked.addEnd(max(1, budget.Lines/20), isTelling)
	for _, start := range errorLines {
		picked.addAround(start, 1, 2, isTelling)
	}
	for _, reach := range []int{4, 12, 40} {
		for _, start := range errorLines {
			picked.addAround(start, reach, reach, isNotPass)
		}
	}
	picked.addEnd(budget.Lines, func(rank) bool { return true })
	if text == output {
		return strings.TrimSuffix(picked.String(), "\n")
	}
	return picked.String()
}

// Headline returns the one line of output that best tells what went wrong, or
// else its last line that is no stack frame.
func Headline(output string) string {
	text := strings.TrimSpace(output)
	const width = 300
	if errorLines := findErrors(text); len(errorLines) > 0 {
		return clip(bare(lineAt(text, errorLines[0])), width)
	}
	last := lineBefore(text, len(text)+1)
	for start := last; start >= 0; start = lineBefore(text, start) {
		if rankOf(lineAt(text, start)) != filler {
			last = start
			break
		}
	}
	return clip(bare(lineAt(text, last)), width)
}

// findErrors returns where the lines that report an error start, the gravest
// first. Within a rank it takes the earliest and the latest in turn, because a
// compiler's first error matters most, and an interpreter's last.
func findErrors(text string) (starts []int) {
	var earliest, latest [verdict + 1][]int
	offset := 0
	for line := range strings.Lines(text) {
		switch r := rankOf(line); {
		case r < hint:
		case len(earliest[r]) < mostErrors:
			earliest[r] = append(earliest[r], offset)
		case len(latest[r]) < mostErrors:
			latest[r] = append(latest[r], offset)
		default:
			latest[r] = append(latest[r][1:], offset)
		}
		offset += len(line)
	}
	seen := map[string]bool{}
	for r := verdict; r >= hint; r-- {
		all := slices.Concat(earliest[r], latest[r])
		for i := range all {
			start := all[i/2]
			if i%2 == 1 {
				start = all[len(all)-1-i/2]
			}
			if line := lineAt(text, start); !seen[line] {
				seen[line] = true
				starts = append(starts, start)
			}
		}
	}
	return starts
}

// A selection is a set of lines of a text, each known by the offset of its start.
type selection struct {
	text  string
	lines map[int]string // as they will be shown
	left  Budget
	width int
}

func newSelection(text string, budget Budget) *selection {
	width := min(max(budget.Bytes/4, narrowestLine), widestLine)
	budget.Bytes -= len(gap + "\n") // for a gap at the end
	return &selection{text: text, lines: map[int]string{}, left: budget, width: width}
}

// add takes a line, and reports whether there was room for it.
func (s *selection) add(start int) bool {
	if _, taken := s.lines[start]; taken {
		return true
	}
	if s.left.Lines <= 0 {
		return false
	}
	line := clip(lineAt(s.text, start), s.width)
	cost := len(line + "\n")
	_, followsOne := s.lines[lineBefore(s.text, start)]
	_, precedesOne := s.lines[lineAfter(s.text, start)]
	if !followsOne && !precedesOne {
		cost += len(gap + "\n")
	}
	if cost > s.left.Bytes {
		return false
	}
	s.lines[start] = line
	s.left.Lines--
	s.left.Bytes -= cost
	return true
}

// addAround selects a line and, of the given number of lines before and after it, those that wanted accepts.
func (s *selection) addAround(start, before, after int, wanted func(rank) bool) {
	if !s.add(start) {
		return
	}
	s.addFrom(start, lineAfter, after, wanted)
	s.addFrom(start, lineBefore, before, wanted)
}

// addEnd takes the wanted ones among the last count lines.
func (s *selection) addEnd(count int, wanted func(rank) bool) {
	s.addFrom(len(s.text)+1, lineBefore, count, wanted)
}

func (s *selection) addFrom(start int, step func(string, int) int, count int, wanted func(rank) bool) {
	for range count {
		start = step(s.text, start)
		if start < 0 {
			return
		}
		if wanted(rankOf(lineAt(s.text, start))) && !s.add(start) {
			return
		}
	}
}

func (s *selection) String() string {
	var shown strings.Builder
	next := 0
	for _, start := range slices.Sorted(maps.Keys(s.lines)) {
		if start != next {
			shown.WriteString(gap + "\n")
		}
		shown.WriteString(s.lines[start] + "\n")
		next = lineAfter(s.text, start)
	}
	if next > 0 {
		shown.WriteString(gap + "\n")
	}
	return shown.String()
}

func lineAt(text string, start int) string {
	line, _, _ := strings.Cut(text[start:], "\n")
	return line
}

// lineAfter returns the start of the line that follows the one at start, or -1.
func lineAfter(text string, start int) int {
	length := strings.IndexByte(text[start:], '\n')
	if length < 0 {
		return -1
	}
	return start + length + 1
}

// lineBefore returns the start of the line that precedes the one at start, or -1.
func lineBefore(text string, start int) int {
	if start == 0 {
		return -1
	}
	return strings.LastIndexByte(text[:start-1], '\n') + 1
}

// clip cuts a line to width bytes. It keeps the part that has an error, or else the end.
func clip(line string, width int) string {
	if len(line) <= width {
		return line
	}
	room := width - 2*len(gap)
	from := len(line) - room
	if at := firstErrorWord(line); at >= 0 {
		from = min(from, max(0, at-room/2))
	}
	to := from + room
	for from < to && !utf8.RuneStart(line[from]) {
		from++
	}
	for to > from && to < len(line) && !utf8.RuneStart(line[to]) {
		to--
	}
	part := line[from:to]
	if from > 0 {
		part = gap + part
	}
	if to < len(line) {
		part += gap
	}
	return part
}
