package effect

import "strings"

// Patch edits a file in place. Its Result is false, and nothing is written, if the
// file does not fit the edits.
type Patch struct {
	In
	Path  string `json:"path"`
	Edits Edits  `json:"edits"`

	Result bool `json:"-"`
}

// Op implements [Effect].
func (*Patch) Op() string { return "patch" }

// Edits are in the order of their offsets, and do not overlap.
type Edits []Edit

// An Edit replaces the bytes Old, at an offset, with New.
type Edit struct {
	At  int   `json:"at"`
	Old Bytes `json:"old"`
	New Bytes `json:"new"`
}

// Apply returns the edited content, and whether every edit found its old bytes.
func (edits Edits) Apply(content string) (string, bool) {
	var edited strings.Builder
	done := 0
	for _, edit := range edits {
		if edit.At < done || edit.At > len(content) || !strings.HasPrefix(content[edit.At:], string(edit.Old)) {
			return content, false
		}
		edited.WriteString(content[done:edit.At] + string(edit.New))
		done = edit.At + len(edit.Old)
	}
	return edited.String() + content[done:], true
}
