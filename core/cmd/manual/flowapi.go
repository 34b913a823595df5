package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"hmz.local/core/internal/flow/stubs"
)

func init() {
	sections["flow-api"] = func() string { return flowAPI(stubs.Entries()) }
}

// apiHeadings are the page's headings, by the first entry of the stubs under each.
var apiHeadings = map[string]string{
	"flow": "Declarations", "Context": "The context", "Agent": "Agents and sessions", "Environment": "Environments",
	"Human": "The person", "Forge": "The forge", "attempt": "Errors", "each": "Parallel work and the board",
	"call": "Other functions", "_Json": "Modules",
}

var (
	// apiOmitted are well known from Python, or are on the page about tests.
	apiOmitted = []string{"_Agents", "_Envs", "Pattern", "Match", "run", "reply"}
	// apiNamesOnly are the modules whose members are well known from Python.
	apiNamesOnly = []string{"_Re", "_Math"}
	// apiInFull get their whole docstring, since flows often depend on their details. The others get its first paragraph.
	apiInFull = []string{
		"flow", "agent", "env", "_Param", "session", "turn", "derive", "tool", "fork", "steer", "exec", "verify", "glob", "clone",
		"worktree", "remove", "snapshot", "rewind", "apply", "Branch", "commit", "land", "ask", "Quota", "attempt", "unfinished", "call", "load",
	}

	stubDocstring  = regexp.MustCompile(`(?s)"""(.*?)"""`)
	stubSignature  = regexp.MustCompile(`(?s)def \w+\((.*?)\) -> `)
	stubSubscript  = regexp.MustCompile(`\b\[[^\[\]]*\]|\[\[\w*\], [^\[\]]*\]`)
	stubBaseClass  = regexp.MustCompile(`^class \w+\((\w+)\)`)
	markdownMarkup = strings.NewReplacer(`*`, `\*`, `\`, `\\`, `<`, `\<`, `$`, `\$`)
)

// flowAPI writes the stubs as Markdown, without their types.
func flowAPI(entries []stubs.Entry) string {
	var blocks []string
	for _, entry := range entries {
		if heading := apiHeadings[entry.Name]; heading != "" {
			blocks = append(blocks, "## "+heading)
		}
		switch {
		case slices.Contains(apiOmitted, entry.Name):
		case strings.HasPrefix(entry.Text, "class "):
			blocks = append(blocks, apiClass(entry))
		case strings.HasPrefix(entry.Text, "def "):
			blocks = append(blocks, apiLine(entry))
		}
	}
	return strings.Join(blocks, "\n\n") + "\n"
}

// apiClass names a class's bare fields in a sentence, and lists its other members.
func apiClass(class stubs.Entry) string {
	var fields, lines []string
	head := class.Text
	for _, member := range class.Members {
		head, _, _ = strings.Cut(head, strings.TrimRight(member.Text, "\n"))
		isBare := !strings.Contains(member.Text, "def ") && stubSummary(member.Name, member.Text) == ""
		if isBare || slices.Contains(apiNamesOnly, class.Name) {
			fields = append(fields, "`"+member.Name+"`")
		} else {
			lines = append(lines, "\n- "+strings.ReplaceAll(apiLine(member), "\n\n", "\n\n  "))
		}
	}
	name := class.Name
	if module, isModule := strings.CutPrefix(name, "_"); isModule {
		name = strings.ToLower(module)
	}
	if base := stubBaseClass.FindStringSubmatch(class.Text); base != nil {
		fields = append(fields, "all that "+base[1]+" has")
	}
	text, subject := "**"+name+"**", ""
	if summary := stubSummary(class.Name, head); summary != "" {
		text, subject = text+": "+summary, " It"
	}
	if len(fields) > 0 {
		text += subject + " has " + strings.Join(fields, ", ") + "."
	}
	if len(lines) > 0 {
		text += "\n" + strings.Join(lines, "")
	}
	return text
}

// apiLine describes a function or a field.
func apiLine(entry stubs.Entry) string {
	line := "`" + entry.Name + "`"
	if found := stubSignature.FindStringSubmatch(entry.Text); found != nil {
		line = fmt.Sprintf("`%s(%s)`", entry.Name, strings.Join(stubArguments(found[1]), ", "))
	}
	if summary := stubSummary(entry.Name, entry.Text); summary != "" {
		line += ": " + summary
	}
	return line
}

// stubArguments returns the names in a signature. One that may be left out ends in "=".
func stubArguments(signature string) (names []string) {
	for stubSubscript.MatchString(signature) { // from the inside out, since they nest and hold commas
		signature = stubSubscript.ReplaceAllString(signature, "")
	}
	for argument := range strings.SplitSeq(signature, ",") {
		name, annotation, isTyped := strings.Cut(strings.TrimSpace(argument), ": ")
		if !isTyped { // self, * or /
			continue
		}
		if strings.Contains(annotation, " = ") {
			name += "="
		}
		names = append(names, name)
	}
	return names
}

// stubSummary returns as much of the first docstring in text as the page shows, with each paragraph on one line.
func stubSummary(name, text string) string {
	found := stubDocstring.FindStringSubmatch(text)
	if found == nil {
		return ""
	}
	paragraphs := strings.Split(found[1], "\n\n")
	if !slices.Contains(apiInFull, name) {
		paragraphs = paragraphs[:1]
	}
	for i, paragraph := range paragraphs {
		paragraphs[i] = strings.Join(strings.Fields(paragraph), " ")
	}
	return markdownMarkup.Replace(strings.Join(paragraphs, "\n\n"))
}
