// Package advice rewords an error's advice for a front end that has no command-line flags.
package advice

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// hmzFlag matches a flag that hmz's own advice can name. Another program's flags are left alone.
var hmzFlag = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("(^|[ `])(-[abefp] |--(accept-changes|add-models|allow|branch|config|context|disallow|fallback|home|key|" +
		"models|no-branch|no-pr|pr|program|redo|replace|resume|set|task-file|url|way)\\b)")
})

// A Table gives, for words in a piece of advice, what to do in a front end instead. The first that fits counts.
type Table [][2]string

// Rewrite rewrites a message that was written for the command line. Each line of one is a
// cause and then advice. Advice that names a flag becomes what the table has for it, or is left out.
func (t Table) Rewrite(message string) string {
	if !hmzFlag().MatchString(message) {
		return message
	}
	message = strings.NewReplacer(": add -", "; add -", ": give it after the options, or with", ";", "\nOr add -", "; add -").Replace(message)
	lines := strings.Split(message, "\n")
	for i, line := range lines {
		clauses := strings.Split(line, "; ")
		kept := []string{strings.Replace(clauses[0], "without --branch", "on no branch of its own", 1)}
		for _, advice := range clauses[1:] {
			if advice = t.rewriteChoices(advice); advice != "" {
				kept = append(kept, advice)
			}
		}
		lines[i] = strings.Join(kept, "; ")
	}
	return strings.Join(lines, "\n")
}

// rewriteChoices rewrites each of the choices that a piece of advice offers.
func (t Table) rewriteChoices(advice string) string {
	var kept []string
	for choice := range strings.SplitSeq(advice, ", or ") {
		if hmzFlag().MatchString(choice) {
			at := slices.IndexFunc(t, func(pair [2]string) bool { return strings.Contains(choice, pair[0]) })
			choice = ""
			if at >= 0 {
				choice = t[at][1]
			}
		}
		if choice != "" && !slices.Contains(kept, choice) {
			kept = append(kept, choice)
		}
	}
	return strings.Join(kept, ", or ")
}
