package cli

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

var (
	exampleLine = regexp.MustCompile(`(?m)^  (?:eval "\$\(|cd \S+ && )?(hmz(?: .*)?)$`)
	shellToken  = regexp.MustCompile(`(?:[^\s"')]|"[^"]*"|'[^']*')+|\)`)
)

// examplesIn returns the arguments of each hmz command in a description's examples.
func examplesIn(description string) (examples [][]string) {
	for _, line := range exampleLine.FindAllStringSubmatch(description, -1) {
		for command := range strings.SplitSeq(line[1], " && ") {
			var words []string
			for _, word := range shellToken.FindAllString(command, -1)[1:] {
				if slices.Contains([]string{"#", "<", ">", "|", ")"}, word) {
					break
				}
				words = append(words, word)
			}
			examples = append(examples, words)
		}
	}
	return examples
}

func TestEveryCommandHasARealExample(t *testing.T) {
	root := Tree()
	for _, wrong := range []string{"  hmz epic shwo", `  eval "$(hmz epic list -z)"`, "  hmz epic list --limit  # none"} {
		if arrange(root, examplesIn(wrong)[0]).misuse == nil {
			t.Errorf("found no fault in %q", wrong)
		}
	}
	var check func(command *cli.Command, name string)
	check = func(command *cli.Command, name string) {
		shown := false
		for _, words := range examplesIn(command.Description) {
			call := arrange(root, words)
			if call.misuse != nil {
				t.Errorf("%s: the example %q: %v", name, words, call.misuse)
			}
			shown = shown || strings.HasPrefix(call.name+" ", name+" ")
		}
		if !shown {
			t.Errorf("the help of %s has no example of it; add one to examplesOf", name)
		}
		for _, sub := range command.Subcommands {
			check(sub, name+" "+sub.Name)
		}
	}
	check(root, root.Name)
}
