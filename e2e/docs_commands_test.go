package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"hmz.local/e2e/internal/manual"
	"hmz.local/e2e/internal/rig"
)

var (
	quotedOrComment = regexp.MustCompile(`'[^']*'|"[^"]*"|(?m:(^| )#.*)`)
	hmzLine         = regexp.MustCompile(`(?m)(?:^|[ (])hmz ([^|&;<>)\n]*)`)
	promptedLine    = regexp.MustCompile(`(?m)^\$ .*`)
	listedCommand   = regexp.MustCompile(`(?m)^   ([a-z]+)  `)
	listedOptions   = regexp.MustCompile(`(?m)^   (--.*?)  `)
	optionName      = regexp.MustCompile(`--?[a-z][a-z-]*`)
)

// unlisted are the commands that help leaves out, by their parent.
var unlisted = map[string][]string{"": {"internal"}, "internal": {"report"}}

// TestDocsNameRealCommands holds every hmz line, in a shell block or in prose,
// against hmz's help. It runs none, since many name other machines.
func TestDocsNameRealCommands(t *testing.T) {
	t.Parallel()
	help := helpPages{project: rig.New(t), pages: map[string]helpPage{}}
	for _, wrong := range []string{"hmz epci", "hmz epic shwo", "x=$(hmz exec 'a|b' --detatch)", "hmz epic list \\\n  -z"} {
		if help.faults(wrong) == nil {
			t.Errorf("found no fault in %q", wrong)
		}
	}
	for _, page := range manual.Pages(t) {
		for _, block := range page.Blocks {
			for _, fault := range help.faults(typedIn(block)) {
				t.Errorf("%s: %s", block.Where, fault)
			}
		}
		for _, span := range codeSpan.FindAllString(page.Prose, -1) {
			// `hmz exec:` starts a line of output.
			if span = strings.Trim(span, "`"); strings.HasPrefix(span, "hmz ") && !strings.Contains(span, ": ") && !strings.HasSuffix(span, ":") {
				for _, fault := range help.faults(strings.NewReplacer("[", "", "]", "", `\|`, "|", "\n", " ").Replace(span)) {
					t.Errorf("%s: %s", page.Path, fault)
				}
			}
		}
	}
}

// typedIn returns the shell commands of a block, if it has any.
func typedIn(block manual.Block) string {
	switch block.Language {
	case "sh":
		return block.Text
	case "console":
		return strings.Join(promptedLine.FindAllString(block.Text, -1), "\n")
	}
	return ""
}

// helpPages asks hmz once for the help of each command.
type helpPages struct {
	project *rig.Project
	pages   map[string]helpPage
}

type helpPage struct {
	commands, options []string
	runsProgram       bool // whose own options follow its name
}

func (h helpPages) of(command string) helpPage {
	page, known := h.pages[command]
	if known {
		return page
	}
	text := h.project.Run(append(strings.Fields(command), "--help")...).Stdout
	page.runsProgram = strings.Contains(text, "[ARGUMENT...]")
	_, commands, _ := strings.Cut(text, "\nCOMMANDS:")
	for _, found := range listedCommand.FindAllStringSubmatch(commands, -1) {
		page.commands = append(page.commands, found[1])
	}
	page.commands = append(page.commands, unlisted[strings.TrimSpace(command)]...)
	for _, found := range listedOptions.FindAllStringSubmatch(text, -1) {
		page.options = append(page.options, optionName.FindAllString(found[1], -1)...)
	}
	h.pages[command] = page
	return page
}

func (h helpPages) faults(script string) (faults []string) {
	script = quotedOrComment.ReplaceAllString(strings.ReplaceAll(script, "\\\n", ""), " TEXT")
	for _, line := range hmzLine.FindAllStringSubmatch(script, -1) {
		if fault := h.fault(strings.Fields(line[1])); fault != "" {
			faults = append(faults, fault)
		}
	}
	return faults
}

func (h helpPages) fault(words []string) string {
	command := ""
	for i, word := range words {
		page := h.of(command)
		name, _, _ := strings.Cut(word, "=")
		switch {
		case word == "--":
			return ""
		case strings.HasPrefix(word, "-") && word != "-":
			if !slices.Contains(page.options, name) {
				return fmt.Sprintf("hmz%s has no option %s", command, name)
			}
		case slices.Contains(page.commands, word):
			command += " " + word
		case page.runsProgram:
			if !strings.HasPrefix(words[i-1], "-") {
				return ""
			}
		case page.commands != nil && word != "help" && word != strings.ToUpper(word): // capitals are a placeholder
			return fmt.Sprintf("hmz%s has no command %s", command, word)
		}
	}
	return ""
}
