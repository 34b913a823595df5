package interp

import "encoding/json"

// Bind serves callers that make a Flow with only its own Name set.
func (f *Flow) Bind(params map[string]string) (map[string]any, error) {
	declared := f.Flow
	declared.Name = f.Name
	return declared.Bind(params)
}

// Mended is the old name of ChangedParams.
//
//go:fix inline
func (f *Flow) Mended(before, now map[string]string) map[string]json.RawMessage {
	return f.ChangedParams(before, now)
}
