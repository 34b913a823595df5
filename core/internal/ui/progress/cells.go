package progress

import (
	"encoding/json"
	"slices"
)

// Cells returns the rows of the table that [Value] would draw, the titles first, or nil if it would draw text.
func Cells(value json.RawMessage) [][]string {
	rows := gridOf(value)
	if slices.ContainsFunc(rows, hasPoorCell) {
		return nil
	}
	return rows
}
