package flowverse

import (
	"hmz.local/core/internal/flow/interp"
	contract "hmz.local/sdk/plugin/runner"
)

// starlark is the language of the flows that need no runner.
const starlark = "Starlark"

// LanguageOf returns the language that a flow is written in.
func LanguageOf(f *interp.Flow) string {
	if f.Runner == nil {
		return starlark
	}
	return f.Runner.Language
}

// A Resume is a way in which a flow goes on after an interruption.
type Resume struct {
	Name  string // replay, restart or none
	Words string // for a person
}

// ResumeOf returns how a flow is resumed.
func ResumeOf(f *interp.Flow) Resume {
	switch {
	case !f.Restarts():
		return Resume{contract.Replay, "it goes on where it was, and repeats no finished step"}
	case f.KeepsState:
		return Resume{contract.Restart, "it starts again from the top, with the state that it saved"}
	}
	return Resume{"none", "it saves no state, so it can only be started anew"}
}
