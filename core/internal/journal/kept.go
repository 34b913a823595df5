package journal

import (
	"encoding/json"
	"slices"
)

// Kept is [Journal.Kept], for what must be known before the run begins.
func (h *History) Kept(key string, into any) bool {
	for _, r := range slices.Backward(h.keeps) {
		if r.Key == key {
			return json.Unmarshal(r.Value, into) == nil
		}
	}
	return false
}
