package session

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/archive"
	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin"
)

// A Past is where a session's history comes from.
type Past struct {
	Own      archive.Conversation // the session's own; zero until its CLI has named it
	Answered bool                 // a turn of Own ended well, so there is a history to lose
	Parent   archive.Conversation // the one to fork; zero unless the session is a fork
	// Inherited says that Own began in a run that this one continues. If it is lost, the session starts afresh and says so.
	Inherited bool
	// Moved says that the session stands in for Parent, so a transcript will do if its CLI cannot fork.
	Moved bool
}

// cli names the CLI that has the conversation, or is "".
func (p Past) cli() string { return cmp.Or(p.Own.CLI, p.Parent.CLI) }

// firstAmong returns the index of the first agent whose CLI has the conversation, or else 0.
func (p Past) firstAmong(agents []launch.Agent) int {
	return max(0, slices.IndexFunc(agents, func(a launch.Agent) bool { return a.Adapter.Name == p.cli() }))
}

// source returns the conversation that a new process starts from, which may be zero, and whether it forks that.
func (p Past) source() (from archive.Conversation, fork bool) {
	if p.Own.ID != "" {
		return p.Own, false
	}
	return p.Parent, p.Parent.ID != ""
}

// usableAt returns the part of the past that a place's CLI can go on from.
func (p Past) usableAt(at *place) (usable Past) {
	if p.Parent.CLI == at.Adapter.Name && at.can(plugin.CanFork) {
		usable.Parent = p.Parent
	}
	if p.Own.CLI == at.Adapter.Name && at.can(plugin.CanResume) {
		usable.Own = p.Own
		usable.Inherited = p.Inherited
		usable.Answered = p.Answered && p.Own.ID != ""
	} else if p.Own.ID != "" {
		return Past{} // the parent lacks the turns since the fork
	}
	return usable
}

// A history is what a session's present CLI knows of the conversation.
type history struct {
	Past
	// needsTranscript is set until the CLI has been told of turns that are not in its own conversation.
	needsTranscript bool
}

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

// storedTranscript is a [Transcript] as a journal keeps it.
type storedTranscript struct {
	Turns   []string `json:"turns"`
	Omitted int      `json:"omitted,omitempty"`
}

// MarshalJSON implements [json.Marshaler].
func (t Transcript) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedTranscript{t.turns, t.omitted})
}

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Transcript) UnmarshalJSON(data []byte) error {
	var stored storedTranscript
	err := json.Unmarshal(data, &stored)
	*t = Transcript{stored.Turns, stored.Omitted}
	return err
}

func quoted(text string) string {
	ends := machine.Excerpt{Head: maxQuoted / 2, Tail: maxQuoted / 2}
	ends.Add(text)
	return strings.ToValidUTF8(ends.String(), "")
}

// before returns prompt, led by the transcript, for an agent that takes over from another.
func (t Transcript) before(prompt string) string {
	return t.lead("You are taking over from another agent, in the same folder. Its conversation follows, for your information: do not do that work again. It may also have begun on the new prompt.", prompt)
}

// recap is like before, for a CLI that forgets its own turns.
func (t Transcript) recap(prompt string) string {
	return t.lead("Your conversation so far follows, for your information: do not do that work again.", prompt)
}

func (t Transcript) lead(preface, prompt string) string {
	if len(t.turns) == 0 {
		return prompt
	}
	var text strings.Builder
	text.WriteString(preface + "\n\n<transcript>\n")
	for i, turn := range t.turns {
		text.WriteString(turn)
		if i == 0 && t.omitted > 0 {
			fmt.Fprintf(&text, "(%d turns are left out here)\n", t.omitted)
		}
	}
	return text.String() + "</transcript>\n\nThe new prompt:\n\n" + prompt
}
