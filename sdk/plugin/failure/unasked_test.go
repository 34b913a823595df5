package failure

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestUnaskedQuotesWholeWords(t *testing.T) {
	const word = "sécret-0123456789"
	for shift := range len(word) + 1 {
		got := Unasked("some-cli", strings.Repeat("x", shift)+strings.Repeat(" "+word, 1000))
		rest := strings.ReplaceAll(got.Message, word, "")
		if got.Kind != Denied || len(got.Message) > 2*maxSaid || !utf8.ValidString(got.Message) || strings.Contains(rest, " sé") || strings.Contains(rest, " s…") {
			t.Fatalf("with a shift of %d: %s: %s", shift, got.Kind, got.Message)
		}
	}
	if got := Unasked("some-cli", " \n").Message; !strings.Contains(got, "said nothing") {
		t.Errorf("for no words: %s", got)
	}
}
