package effect

import "encoding/json"

// These effects serve a flow that a resume starts again from the top.

// LoadState reads all that a call of a flow has saved, in this run or one that it resumes.
type LoadState struct {
	Owner string `json:"owner"` // names the call alike in every run; "" is the run's own flow

	Result State `json:"-"`
}

// Op implements [Effect].
func (*LoadState) Op() string { return "load_state" }

// State is what a call of a flow has saved.
type State struct {
	Resumed bool                       `json:"resumed"` // an earlier run had this call too
	Values  map[string]json.RawMessage `json:"values"`
}

// SetState saves one value of a call's state, or with no Value deletes it. The change is on the disk when the step ends.
type SetState struct {
	Owner string          `json:"owner"`
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value,omitempty"`
}

// Op implements [Effect].
func (*SetState) Op() string { return "set_state" }

// KeepSession lets later sessions, also those of a resumed run, go on from a session that takes no more turns.
type KeepSession struct {
	Session string `json:"session"`
	Role    string `json:"role"`
}

// Op implements [Effect].
func (*KeepSession) Op() string { return "keep_session" }

// FindSession readies a kept session to be a parent. It fails as failure.Lost unless that role has kept it.
type FindSession struct {
	Session string `json:"session"`
	Role    string `json:"role"`
}

// Op implements [Effect].
func (*FindSession) Op() string { return "find_session" }

// Tidies reports whether a flow that must end may still ask for e, to clean up and to save its state.
func Tidies(e Effect) bool {
	switch e := e.(type) {
	case *LoadState, *SetState, *KeepSession, *FindSession, *UsageQuery, *LiveUsage, *Now, *Away, *Print, *Close, *Leave, *Remove, *Wait:
		return true
	case *Derive:
		return e.Kind != Instance // which may wait for a machine, and cost money
	}
	_, onFiles := EnvOf(e)
	return onFiles
}
