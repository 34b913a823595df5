package acp

import "testing"

func TestAPromptIsNeverACommand(t *testing.T) {
	for _, test := range []struct {
		quirks       Quirks
		prompt, want string
	}{
		{Quirks{}, "/help", "/help"},
		{Quirks{SlashCommands: true}, "/help", " /help"},
		{Quirks{TrimmedCommands: true}, "\n /help", "\u200b\n /help"},
		{Quirks{TrimmedCommands: true}, "$help is unset", "\u200b$help is unset"},
		{Quirks{TrimmedCommands: true}, "mend /help", "mend /help"},
	} {
		if got := test.quirks.asText(test.prompt); got != test.want {
			t.Errorf("%q became %q, want %q", test.prompt, got, test.want)
		}
	}
}
