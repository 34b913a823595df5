package trace

import (
	"encoding/json"
	"strings"
	"time"
	"unicode/utf8"

	"hmz.local/core/internal/record/event"
)

// The most that a trace keeps of a text, a list and a name.
const (
	maxText = 4096
	maxList = 32
	maxName = 96
)

// The categories of slices.
const (
	catFlow    = "flow"
	catBranch  = "branch"
	catCall    = "call"
	catStep    = "step" // an effect with no category of its own, or a turn as its branch sees it
	catCommand = "command"
	catWait    = "wait"
	catSession = "session"
	catTurn    = "turn"
	catLLM     = "llm"
	catTool    = "tool"
	catMessage = "message"
	catEvent   = "event"
	catProcess = "process"
)

// A slice is one bar of the timeline. It is also its own JSON.
type slice struct {
	Phase string `json:"ph"`
	track
	Cat   string `json:"cat"`
	Name  string `json:"name"`
	Start int64  `json:"ts"` // Unix microseconds
	Dur   int64  `json:"dur"`
	Args  args   `json:"args"`
}

type track struct {
	PID int `json:"pid"`
	TID int `json:"tid"`
}

type args struct {
	At      string  `json:"at"`
	Session string  `json:"session,omitempty"`
	Agent   *string `json:"agent,omitempty"` // "" on a command
	Step    int     `json:"step,omitempty"`
	Branch  string  `json:"branch,omitempty"`
	Item    string  `json:"item,omitempty"`
	Where   string  `json:"where,omitempty"`
	Source  string  `json:"source,omitempty"`
	Account string  `json:"account,omitempty"`
	Model   string  `json:"model,omitempty"`
	Prompt  string  `json:"prompt,omitempty"`
	Tool    string  `json:"tool,omitempty"`
	Input   string  `json:"input,omitempty"`
	Output  string  `json:"output,omitempty"`
	Text    string  `json:"text,omitempty"`
	Status  *int    `json:"status,omitempty"`
	Error   string  `json:"error,omitempty"`
	// Unfinished marks a slice whose end is only the last that is known of the run.
	Unfinished bool         `json:"unfinished,omitempty"`
	Usage      *event.Usage `json:"usage,omitempty"`

	PID  int         `json:"pid,omitempty"`
	PPID int         `json:"ppid,omitempty"`
	Argv []string    `json:"argv,omitempty"`
	CPU  json.Number `json:"cpu,omitempty"`
}

func newSlice(cat, name string, at time.Time, a args) *slice {
	return &slice{Phase: "X", Cat: cat, Name: label(name), Start: at.UnixMicro(), Dur: 1, Args: a}
}

func (s *slice) finish(at time.Time) *slice {
	s.Dur = max(1, at.UnixMicro()-s.Start)
	s.Args.Unfinished = false
	return s
}

func (s *slice) end() int64 { return s.Start + s.Dur }

// cover widens s until other lies within it.
func (s *slice) cover(other *slice) {
	end := max(s.end(), other.end())
	s.Start = min(s.Start, other.Start)
	s.Dur = end - s.Start
}

// rank is lower for a slice that may hold others, and leaf for one that holds none.
func (s *slice) rank() int {
	switch s.Cat {
	case catFlow, catBranch, catSession:
		return 0
	case catCall, catTurn, catStep:
		return 1
	}
	return leaf
}

const leaf = 2

func label(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return cut(line, maxName)
}

func clip(text string) string { return cut(text, maxText) }

// cut copies what it keeps of a long text, so that the rest can be freed.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	end := limit - len("…")
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + "…"
}

func stamp(micros int64) string {
	return time.UnixMicro(micros).UTC().Format("2006-01-02T15:04:05.000Z")
}
