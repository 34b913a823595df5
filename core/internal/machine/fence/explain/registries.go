package explain

import (
	"slices"
	"strings"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/toolhome"
	"hmz.local/core/internal/record/excerpt"
)

// signInPhrases are how package managers say that a registry wants a credential, in lower case.
var signInPhrases = []string{
	"e401", "e403", "eneedauth", "fetch_401", "fetch_403", "unauthorized", "403 forbidden", "401 error", "error 401", "status code: 401", "status code: 403", "got 401",
	"authentication required", "invalid authentication", "authentication credentials", "no token found", "user for ", "failed to replace env",
}

// readRefused returns the package managers that a command or its output names, if that tells of a registry's refusal.
func readRefused(output string, command []string) (tools []string) {
	lower := excerpt.Lower(output)
	if !containsAny(lower, signInPhrases) {
		return nil
	}
	// uv says "an index URL", and never its own name.
	lower = strings.ReplaceAll(lower, "an index url", "uv") + " " + excerpt.Lower(strings.Join(command, " "))
	for _, tool := range toolhome.Tools() {
		if _, _, found := findPhrase(lower, []string{tool}); found {
			tools = append(tools, tool)
		}
	}
	return tools
}

// registryFindings returns the files of those tools whose credentials the fence left out.
func (j *judge) registryFindings(tools []string, findings []Finding) []Finding {
	for _, file := range j.policy.Stripped {
		if !slices.ContainsFunc(strings.Fields(file.Tools), func(tool string) bool { return slices.Contains(tools, tool) }) {
			continue
		}
		findings = addFinding(findings, Finding{
			Target: j.show(file.Path), State: "has credentials that are left out", Why: "a registry's are withheld unless you name their file",
			Note: keysNote, Lift: j.liftFor(file.Path, fence.Read, false),
		})
	}
	return findings
}
