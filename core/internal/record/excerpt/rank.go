package excerpt

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A rank says how much a line tells of a failure.
type rank int

const (
	pass      rank = iota // a test that passed or began
	filler                // a stack frame, or a blank line
	ordinary              // anything else
	hint                  // it has a word such as "failed"
	errorLine             // it has the form of an error message
	refusal               // the system turned something down
	verdict               // a test runner or a runtime names what failed
)

func isTelling(r rank) bool { return r >= ordinary }
func isNotPass(r rank) bool { return r != pass }

// How the lines of each rank begin, after their indentation.
var (
	passStarts    = []string{"--- PASS", "--- SKIP", "=== RUN", "=== PAUSE", "=== CONT", "ok ", "ok\t", "?   \t", "PASS ", "# Subtest:", "✓", "✔", "√"}
	verdictStarts = []string{"--- FAIL", "E   ", "FAILED ", "not ok ", "panic: ", "✕ ", "✖ ", "● "}
	errorStarts   = []string{"error", "fatal", "× ", "fail ", "fail:", "exception in thread", "caused by:"}
	// A tool puts one of errorTags before every line of its report, stack frames and fields included.
	errorTags   = []string{"[ERROR]", "npm error", "npm ERR!"}
	fieldStarts = []string{"code ", "syscall ", "errno ", "path ", "A complete log"}
)

// Words in lower case, anywhere in a line.
var (
	errorWords = []string{
		"error:", "error [", "error ts", "exception:", "err_", "panicked at", "segmentation fault", "command not found", ": not found",
		"no such file or directory",
	}
	refusalWords = []string{"read-only file system", "permission denied", "operation not permitted", "no space left"}
	hintWords    = []string{"error", "fail", "cannot ", "can't ", "could not", "unable to", "not found", "expected", "assert", "timed out", "refused"}
)

func rankOf(line string) rank {
	line, tagged := cutErrorTag(bare(line))
	switch {
	case line == "", IsFrame(line):
		return filler
	case tagged && startsWithAny(line, fieldStarts):
		return ordinary
	case startsWithAny(line, passStarts), strings.HasSuffix(line, " ... ok"), strings.Contains(line, " PASSED"):
		return pass
	case startsWithAny(line, verdictStarts):
		return verdict
	}
	lower := Lower(line)
	switch {
	case IsWarning(lower):
		return ordinary
	case containsAny(lower, refusalWords):
		return refusal
	case tagged, startsWithAny(lower, errorStarts), containsAny(lower, errorWords), isDiagnostic(line):
		return errorLine
	case containsAny(lower, hintWords):
		return hint
	}
	return ordinary
}

// bare returns a line without its indentation and colours. A very long one keeps
// its colours, which are slow to remove.
func bare(line string) string {
	if len(line) <= 4*widestLine {
		line = Unstyled(line)
	}
	return strings.TrimSpace(line)
}

func cutErrorTag(line string) (rest string, tagged bool) {
	for _, tag := range errorTags {
		if rest, found := strings.CutPrefix(line, tag); found {
			return strings.TrimSpace(rest), true
		}
	}
	return line, false
}

// IsWarning reports whether a line in lower case only warns.
func IsWarning(lower string) bool {
	return strings.Contains(lower, "warning:") || strings.Contains(lower, "warn ")
}

// HasOwnError reports whether output has an error other than that the system turned something down.
func HasOwnError(output string) bool {
	for line := range strings.Lines(output) {
		if r := rankOf(line); r == errorLine || r == verdict {
			return true
		}
	}
	return false
}

// IsFrame reports whether a line, less its indentation, belongs to a stack trace.
func IsFrame(line string) bool {
	switch {
	case strings.HasPrefix(line, "at "): // Node, Java and Rust
		return strings.ContainsAny(line, ":(")
	case strings.HasPrefix(line, `File "`): // Python
		return true
	}
	return strings.Contains(line, ".go:") && strings.Contains(line, " +0x")
}

// isDiagnostic reports whether a line begins as a compiler's does, with FILE:LINE:COLUMN: .
func isDiagnostic(line string) bool {
	place, _, found := strings.Cut(line, ": ")
	if !found || strings.Contains(place, " ") {
		return false
	}
	file := strings.TrimRight(place, "0123456789:")
	return strings.Contains(file, ".") && strings.Count(place[len(file):], ":") == 2
}

// firstErrorWord returns where a line first speaks of an error, or -1.
func firstErrorWord(line string) int {
	lower := Lower(line)
	for _, word := range slices.Concat(refusalWords, errorWords, hintWords) {
		if at := strings.Index(lower, word); at >= 0 {
			return at
		}
	}
	return -1
}

func startsWithAny(line string, starts []string) bool {
	return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(line, start) })
}

func containsAny(line string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(line, word) })
}

// Lower puts only A to Z in lower case, so that an offset in the result is one in text too.
func Lower(text string) string {
	lower := []byte(text)
	for i, b := range lower {
		if 'A' <= b && b <= 'Z' {
			lower[i] = b + 'a' - 'A'
		}
	}
	return string(lower)
}

var sequences = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\)|\([0-~])`)
})

// Unstyled removes whole colour, cursor and title sequences. It does not make
// text safe for a terminal: other control characters stay.
func Unstyled(text string) string {
	if !strings.Contains(text, "\x1b") {
		return text
	}
	return sequences().ReplaceAllString(text, "")
}
