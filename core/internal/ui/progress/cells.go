package progress

import "encoding/json"

// Cells returns a value's rows, the titles first, or nil if it is no table. A long cell may have been cut short.
func Cells(value json.RawMessage) [][]string { return gridOf(value) }
