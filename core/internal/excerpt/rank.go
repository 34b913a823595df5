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
	verdict               // a test runner or a runtime names what failed
)

func isTelling(r rank) bool { return r >= ordinary }
func isNotPass(r rank) bool { return r != pass }

// How the lines of each rank begin, after their indentation.
var (
	passStarts    = []string{"--- PASS", "--- SKIP", "=== RUN", "=== PAUSE", "=== CONT", "ok ", "ok\t", "?   \t", "PASS ", "# Subtest:", "✓", "✔", "√"}
	verdictStarts = []string{"--- FAIL", "E   ", "FAILED ", "not ok ", "panic: ", "✕ ", "✖ ", "× ", "● "}
	errorStarts   = []string{"error", "fatal", "[error]", "npm error", "npm err!", "fail ", "fail:", "exception in thread", "caused by:"}
)

// Words in lower case, anywhere in a line.
var (
	errorWords = []string{
		"error:", "error [", "error ts", "exception:", "err_", "panicked at", "segmentation fault", "command not found", ": not found",
		"read-only file system", "permission denied", "operation not permitted", "no such file or directory", "no space left",
	}
	hintWords = []string{"error", "fail", "cannot ", "can't ", "could not", "unable to", "not found", "expected", "assert", "timed out", "refused"}
)

func rankOf(line string) rank {
	line = strings.TrimSpace(Unstyled(line))
	switch {
	case line == "", IsFrame(line):
		return filler
	case startsWithAny(line, passStarts), strings.HasSuffix(line, " ... ok"), strings.Contains(line, " PASSED"):
		return pass
	case startsWithAny(line, verdictStarts):
		return verdict
	}
	lower := Lower(line)
	switch {
	case strings.Contains(lower, "warning:"), strings.Contains(lower, "warn "):
		return ordinary
	case startsWithAny(lower, errorStarts), containsAny(lower, errorWords), isDiagnostic(line):
		return errorLine
	case containsAny(lower, hintWords):
		return hint
	}
	return ordinary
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
	for _, word := range slices.Concat(errorWords, hintWords) {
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
