package web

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

// pageAdvice gives, for words in a piece of advice, what to do on a page instead. The first that fits counts.
var pageAdvice = [][2]string{
	{"add -a ", "choose its CLI under Agents"},
	{"add -e ", "name its machine under Environments"},
	{"add -b ", "set a limit under Budget"},
	{"without -p ", "resume with the value that it had"},
	{"-p ", "fill it in under Params"},
	{"--allow ", "tick its box to allow it"},
	{"--task-file", "write one under Task"},
	{"add --no-branch", "choose the workspace itself under Work"},
	{"--branch=NAME", "choose another name under Work"},
	{"--resume=", "resume that run from its page"},
	{"--key`", "edit the account to give it another"},
	{"--models", "name them under the account's Models"},
	{"--url", "fill in the URL"},
	{"leave out --home", ""},
	{"--home DIR", "remove the account, and add it again with another folder"},
	{"--replace", "remove the account, and add it again"},
}

// inPageWords rewrites a message that was written for the command line. Each line of one is a
// cause and then advice. Advice that names a flag becomes what to do on the page, or is left out.
func inPageWords(message string) string {
	if !hmzFlag().MatchString(message) {
		return message
	}
	message = strings.NewReplacer(": add -", "; add -", ": give it after the options, or with", ";", "\nOr add -", "; add -").Replace(message)
	lines := strings.Split(message, "\n")
	for i, line := range lines {
		clauses := strings.Split(line, "; ")
		kept := []string{strings.Replace(clauses[0], "without --branch", "on no branch of its own", 1)}
		for _, advice := range clauses[1:] {
			if advice = rewriteAdvice(advice); advice != "" {
				kept = append(kept, advice)
			}
		}
		lines[i] = strings.Join(kept, "; ")
	}
	return strings.Join(lines, "\n")
}

// rewriteAdvice rewrites each of the choices that a piece of advice offers.
func rewriteAdvice(advice string) string {
	var kept []string
	for choice := range strings.SplitSeq(advice, ", or ") {
		if hmzFlag().MatchString(choice) {
			at := slices.IndexFunc(pageAdvice, func(pair [2]string) bool { return strings.Contains(choice, pair[0]) })
			choice = ""
			if at >= 0 {
				choice = pageAdvice[at][1]
			}
		}
		if choice != "" && !slices.Contains(kept, choice) {
			kept = append(kept, choice)
		}
	}
	return strings.Join(kept, ", or ")
}
