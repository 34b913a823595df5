package failure

import (
	"fmt"
	"strings"
	"unicode"
)

// maxSaid is how many bytes of a CLI's words [Unasked] quotes.
const maxSaid = 2000

// Unasked is the failure of a turn that a CLI ended as if all were well,
// although it never asked its model. said is what the CLI gave as the answer.
//
// The kind is [Denied], which hmz neither retries nor takes to a fallback: the
// CLI would do the same again, and another CLI would go round the user's hook.
func Unasked(cli, said string) *Error {
	said = strings.TrimSpace(said)
	if len(said) > maxSaid {
		// Cut between words, so that the host can still recognise and mask a secret.
		end := strings.LastIndexFunc(said[:maxSaid], unicode.IsSpace)
		said = said[:end+1] + "…"
	}
	words := "said nothing"
	if said != "" {
		words = fmt.Sprintf("said: “%s”", said)
	}
	return New(Denied, "%[1]s ended the turn without asking its model, and %[2]s; "+
		"if one of %[1]s's hooks blocked the prompt, change the prompt or the hook; "+
		"if %[1]s took the prompt for one of its commands, put a word before the slash", cli, words)
}
