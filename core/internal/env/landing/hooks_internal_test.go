package landing

import (
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
)

func TestStripSpaceAgreesWithGit(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 0))
	parts := []string{"word", "# note", " ", "\t", "\r", "\n", "\n", "\n"}
	var message strings.Builder
	for range 5000 {
		message.WriteString(parts[random.IntN(len(parts))])
	}
	strip := exec.CommandContext(t.Context(), "git", "stripspace")
	strip.Stdin = strings.NewReader(message.String())
	want, err := strip.Output()
	if got := stripSpace(message.String()); err != nil || got != strings.TrimSpace(string(want)) {
		t.Errorf("got %q, want %q (%v)", got, want, err)
	}
}
