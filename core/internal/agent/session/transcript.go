package session

import (
	"fmt"
	"slices"
	"strings"

	"hmz.local/core/internal/machine"
)

// A transcript keeps at most maxQuoted bytes of one prompt or answer, and maxTranscript bytes in all.
const (
	maxQuoted     = 16 << 10
	maxTranscript = 96 << 10
)

// A Transcript is a conversation's prompts and answers, for a CLI that takes over from
// another. A long one keeps its first turn and its last ones. A Transcript is immutable.
type Transcript struct {
	turns   []string
	omitted int // how many turns are left out after the first
}

// With returns the transcript with one more turn.
func (t Transcript) With(prompt, answer string) Transcript {
	t.turns = append(slices.Clone(t.turns), "<prompt>\n"+quoted(prompt)+"\n</prompt>\n<answer>\n"+quoted(answer)+"\n</answer>\n")
	size := 0
	for _, turn := range t.turns {
		size += len(turn)
	}
	for ; size > maxTranscript; t.omitted++ {
		size -= len(t.turns[1])
		t.turns = slices.Delete(t.turns, 1, 2)
	}
	return t
}

func quoted(text string) string {
	ends := machine.Excerpt{Head: maxQuoted / 2, Tail: maxQuoted / 2}
	fmt.Fprint(&ends, text)
	return strings.ToValidUTF8(ends.String(), "")
}

// before returns prompt, led by the transcript.
func (t Transcript) before(prompt string) string {
	if len(t.turns) == 0 {
		return prompt
	}
	var text strings.Builder
	text.WriteString("You are taking over from another agent, in the same folder. Its conversation follows, for your information: do not do that work again. It may also have begun on the new prompt.\n\n<transcript>\n")
	for i, turn := range t.turns {
		text.WriteString(turn)
		if i == 0 && t.omitted > 0 {
			fmt.Fprintf(&text, "(%d turns are left out here)\n", t.omitted)
		}
	}
	return text.String() + "</transcript>\n\nThe new prompt:\n\n" + prompt
}
