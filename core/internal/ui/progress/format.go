package progress

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/record/excerpt"
)

// Count abbreviates a number of tokens: 999, 1.2k, 1.25M.
func Count(n int64) string {
	switch {
	case n < 1000:
		return strconv.FormatInt(n, 10)
	case n < 999_950: // from here on it would round to 1000.0k
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	default:
		return fmt.Sprintf("%.2fM", float64(n)/1e6)
	}
}

// Money writes US dollars with as many decimals as matter at that size.
func Money(dollars float64) string {
	switch {
	case dollars >= 99.995:
		return fmt.Sprintf("$%.0f", dollars)
	case dollars >= 0.00995:
		return fmt.Sprintf("$%.2f", dollars)
	default:
		return fmt.Sprintf("$%.4f", dollars)
	}
}

// Elapsed writes a length of time: 74s, 12m05s, 8h02m.
func Elapsed(d time.Duration) string {
	seconds := int64(max(d, 0).Round(time.Second) / time.Second)
	switch {
	case seconds < 120:
		return fmt.Sprintf("%ds", seconds)
	case seconds < 3600:
		return fmt.Sprintf("%dm%02ds", seconds/60, seconds%60)
	default:
		return fmt.Sprintf("%dh%02dm", seconds/3600, seconds/60%60)
	}
}

// Seconds is [Elapsed] for the seconds that events and records hold.
func Seconds(seconds float64) string {
	return Elapsed(time.Duration(seconds * float64(time.Second)))
}

// spending writes what was used. Its input counts cached tokens too, since
// without them a long conversation seems to have read almost nothing.
func spending(usage *event.Usage) string {
	cost := ""
	if usage.Cost != nil {
		cost = Money(*usage.Cost)
	}
	return Dotted("input "+Count(usage.Input+usage.CacheRead+usage.CacheWrite), "output "+Count(usage.Output), cost)
}

// Dotted joins the parts that are not empty.
func Dotted(parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), " · ")
}

// Headroom describes what is left of a subscription, such as "5h 62% left, week 9% left, seen 3m ago". It is "" if nothing is known.
func Headroom(reading quota.Reading, now time.Time) string {
	if len(reading.Windows) == 0 {
		return ""
	}
	var parts []string
	for _, w := range reading.Windows {
		parts = append(parts, w.Name+" "+quota.Percent(1-w.Used)+" left")
	}
	return strings.Join(parts, ", ") + ", seen " + Elapsed(reading.Age(now)) + " ago"
}

// Clean returns text with nothing in it that a terminal would obey, other than
// newlines and tabs.
func Clean(text string) string {
	// Whole sequences go first, so that their parameters do not stay behind as
	// litter. Safety does not rest on that: every control character is dropped next.
	text = excerpt.Unstyled(text)
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n', r == '\t':
			return r
		case r == '\r':
			return '\n'
		case unicode.IsControl(r), overridesDirection(r):
			return -1
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// overridesDirection reports whether r can make text show in another order
// than it has.
func overridesDirection(r rune) bool {
	return r >= '\u202a' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
}

// Line returns text as one clean line of at most limit characters, the last of
// which is "…" if something was cut.
func Line(text string, limit int) string {
	// A tool's arguments may be megabytes long, and only their start is shown.
	window := min(len(text), 64*limit)
	line := []rune(strings.Join(strings.Fields(Clean(text[:window])), " "))
	if len(line) <= limit && window == len(text) {
		return string(line)
	}
	return string(line[:min(len(line), limit-1)]) + "…"
}

// script returns the first count lines of a command, each cut to the width of a line. It ends in "…" if there are more.
func script(text string, count int) string {
	var lines []string
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		if len(lines) == count {
			return strings.Join(lines, "\n") + " …"
		}
		lines = append(lines, Line(line, lineWidth))
	}
	return strings.Join(lines, "\n")
}

// lastLines returns up to count lines from the end of text, and whether there
// were more.
func lastLines(text string, count int) (lines []string, cut bool) {
	text = strings.TrimRight(text, "\r\n")
	if text == "" {
		return nil, false
	}
	start := len(text)
	for ; count > 0 && start >= 0; count-- {
		start = strings.LastIndexByte(text[:start], '\n')
	}
	return strings.Split(text[start+1:], "\n"), start >= 0
}

// Escaped returns one line with whatever a terminal would obey spelt out, as \x1b. Unlike
// [Clean] it hides nothing, and changes no other byte: a tab, a form feed and a CRLF stay.
func Escaped(line string) string {
	body := line
	if rest, ends := strings.CutSuffix(line, "\n"); ends {
		body = strings.TrimSuffix(rest, "\r")
	}
	obeyed := func(r rune) bool { return r != '\t' && r != '\f' && unicode.IsControl(r) || overridesDirection(r) }
	var out strings.Builder
	rest := body
	for i := strings.IndexFunc(rest, obeyed); i >= 0; i = strings.IndexFunc(rest, obeyed) {
		r, size := utf8.DecodeRuneInString(rest[i:])
		out.WriteString(rest[:i] + strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		rest = rest[i+size:]
	}
	return out.String() + rest + line[len(body):]
}

// Alert returns what makes a terminal show a notification (OSC 9) and ring its
// bell, or "" for an event that does not call for one. It moves no cursor.
func Alert(e event.Event) string {
	if !e.Alerts() {
		return ""
	}
	text := e.Text
	switch {
	case e.Kind == event.Asks:
		text = strings.TrimSpace(e.Agent + " asks: " + e.Text)
	case e.Ending != nil:
		text = Dotted(string(e.Ending.How), e.Ending.Reason)
	}
	// The prefix "hmz: " also keeps a terminal from reading the text as one of OSC 9's subcommands.
	return "\x1b]9;hmz: " + Line(text, lineWidth) + "\x1b\\\a"
}

// Colour reports whether to write colours to a stream, by the first of these
// that applies: NO_COLOR, TERM=dumb, FORCE_COLOR, and whether it is a terminal.
func Colour(getenv func(string) string, terminal bool) bool {
	if getenv("NO_COLOR") != "" || getenv("TERM") == "dumb" {
		return false
	}
	force := getenv("FORCE_COLOR")
	return terminal || force != "" && force != "0"
}
