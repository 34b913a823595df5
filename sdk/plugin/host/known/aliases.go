package known

import "slices"

// aliases are variables that CLIs take for one another.
var aliases = [][2]string{
	{"CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN"},
	{"GEMINI_API_KEY", "GOOGLE_API_KEY"},
	{"MOONSHOT_API_KEY", "KIMI_API_KEY"},
	{"OPENAI_BASE_URL", "OPENAI_API_BASE"},
	{"XAI_API_KEY", "GROK_CODE_XAI_API_KEY"},
}

// WithAliases returns the names, sorted, with every variable that a CLI may take for one of them.
func WithAliases(names []string) []string {
	all := slices.Clone(names)
	for _, pair := range aliases {
		if slices.Contains(names, pair[0]) || slices.Contains(names, pair[1]) {
			all = append(all, pair[:]...)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}
